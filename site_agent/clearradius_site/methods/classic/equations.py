"""Equations (2) to (5), the rounding of partitions, and the model that they leave a site with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods import clear_radius, kernels
from clearradius_site.methods.interface import (
    Inbound,
    Matrix,
    Outbound,
    Peers,
    SiteContext,
    Steps,
    peers_of,
)
from clearradius_site.methods.messages import Memberships, Partition
from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.summary.summary import View

Weighted = Sequence[tuple[float, Matrix]]


def next_prototypes(
    points: Matrix, memberships: Matrix, peers: Weighted, present: NDArray[np.bool_]
) -> Matrix:
    """Equation (2). A peer's zero row means that it lacks the record, so it adds no penalty."""
    weights = memberships**2
    for alpha, theirs in peers:
        weights += alpha * theirs.sum(axis=1, keepdims=True) * (memberships - theirs) ** 2
    weights[~present] = 0
    sums = np.zeros((weights.shape[1], points.shape[1] + 1))
    kernels.add_weighted(clear_radius.columns(points), clear_radius.columns(weights), sums)
    return prototypes_from(sums)


def prototypes_from(sums: Matrix) -> Matrix:
    prototypes: Matrix = sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)
    return prototypes


def next_memberships(squared: Matrix, peers: Weighted, present: NDArray[np.bool_]) -> Matrix:
    """Equations (3) to (5). With ψ = Σ_k φ, dividing by 1 + ψ is making each row sum to 1."""
    memberships = clear_radius.inverse_shares(squared)
    memberships[~present] = 1e-12  # the peers decide; with none, the row is flat
    for alpha, theirs in peers:
        memberships += alpha * theirs
    memberships /= memberships.sum(axis=1, keepdims=True)
    return memberships


def parts_in_a_row(clusters: int) -> int:
    """What the whole numbers of a rounded row sum to."""
    return max(8, 2 * clusters)


def to_message(memberships: Matrix, present: NDArray[np.bool_], exact: bool) -> Memberships:
    """Unless the job is exact, each row is rounded to whole parts by largest remainder."""
    if exact:
        return Memberships(cells=memberships * present[:, None])
    parts = parts_in_a_row(memberships.shape[1])
    remainders, whole = np.modf(np.ascontiguousarray(memberships) * parts)
    ranks = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    whole += ranks < parts - whole.sum(axis=1, keepdims=True)
    whole[~present] = 0
    return Memberships(cells=whole.astype(np.min_scalar_type(parts)))


def from_message(partition: Partition) -> Matrix:
    cells = partition.cells
    return cells if cells.dtype.kind == "f" else cells / parts_in_a_row(cells.shape[1])


def weighted(peers: Peers) -> Weighted:
    return [(alpha, from_message(partition)) for alpha, partition in peers]


def received(site: SiteContext, inbound: Inbound, own: Memberships) -> dict[str, Memberships]:
    """The partitions of the sites that this one listens to."""
    return {peer: inbound.matrix(Memberships, peer, own.cells.shape) for peer in site.weights}


@dataclass(frozen=True)
class ClassicModel:
    prototypes: Matrix

    def coordinates(self, points: Matrix) -> Matrix:
        return points

    def exchange(
        self, site: SiteContext, previous: Mapping[str, Partition]
    ) -> Steps[Mapping[str, Partition]]:
        present, peers = site.present, site.peers(previous)

        def load(span: slice) -> tuple[Matrix, NDArray[np.bool_], Peers, bool]:
            return site.points(span), present[span], peers_of(peers, span), site.exact

        blocks = spans(len(present), max(self.prototypes.shape)) or [slice(0)]
        own = Memberships(cells=np.concatenate(list(map_blocks(self._cells, blocks, load))))
        inbound = yield Outbound(*[own] * site.is_heard, all_records=True)
        return received(site, inbound, own)

    def _cells(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers, exact: bool
    ) -> Matrix:
        return to_message(self.memberships(points, present, peers)[0], present, exact).cells

    def as_memberships(self, partition: Partition) -> Matrix:
        memberships = from_message(partition)
        known = memberships.any(axis=1, keepdims=True)
        return np.where(known, memberships, 1 / memberships.shape[1])

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        squared = clear_radius.squared_distances(points, self.prototypes)
        return next_memberships(squared, weighted(peers), present), np.sqrt(squared)

    def refined(self, memberships: Matrix, distances: Matrix, radii: Matrix) -> Matrix:
        return clear_radius.beyond_radii(memberships, distances, radii)

    def polished(self, points: Matrix, view: View, peers: Peers) -> Self:
        """The published method has no such step."""
        return self
