"""Equations (2) to (5), the rounding of partitions, and the model that they leave a site with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, code_type
from clearradius_site.methods import clear_radius, kernels
from clearradius_site.methods.interface import Heard, Matrix, Peers, Say, Seat, Talk, rows_of
from clearradius_site.numerics.blocks import map_blocks, spans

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


def as_note(memberships: Matrix, present: NDArray[np.bool_], exact: bool) -> Note:
    """Unless exact, a row is whole parts that sum to max(8, 2c), by largest remainder."""
    if exact:
        return Note(memberships * present[:, None])
    parts = max(8, 2 * memberships.shape[1])
    remainders, whole = np.modf(np.ascontiguousarray(memberships) * parts)
    ranks = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    whole += ranks < parts - whole.sum(axis=1, keepdims=True)
    whole[~present] = 0
    return Note(whole.astype(code_type(parts + 1)), levels=parts + 1)


def from_note(note: Note) -> Matrix:
    return note.matrix / (note.levels - 1) if note.levels else note.matrix


def heard(peers: Peers) -> Weighted:
    return [(alpha, from_note(note)) for alpha, note in peers]


@dataclass(frozen=True)
class ClassicModel:
    prototypes: Matrix

    def coordinates(self, points: Matrix) -> Matrix:
        return points

    def exchange(self, seat: Seat, heard: Mapping[str, Note]) -> Talk[Heard]:
        present, peers = seat.present, seat.weighted(heard)

        def load(span: slice) -> tuple[Matrix, NDArray[np.bool_], Peers, bool]:
            return seat.points(span), present[span], rows_of(peers, span), seat.exact

        blocks = spans(len(present), max(self.prototypes.shape)) or [slice(0)]
        notes = list(map_blocks(self._block_note, blocks, load))
        partition = Note(np.concatenate([note.matrix for note in notes]), notes[0].levels)
        del notes
        return (yield Say(partition, everyone=True))

    def _block_note(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers, exact: bool
    ) -> Note:
        return as_note(self.memberships(points, present, peers)[0], present, exact)

    def shares(self, partition: Note) -> Matrix:
        shares = from_note(partition)
        return np.where(shares.any(axis=1, keepdims=True), shares, 1 / shares.shape[1])

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        squared = clear_radius.squared_distances(points, self.prototypes)
        return next_memberships(squared, heard(peers), present), np.sqrt(squared)

    def refined(
        self, memberships: Matrix, distances: Matrix, radii: Matrix, peers: Peers
    ) -> Matrix:
        return clear_radius.beyond_radii(memberships, distances, radii)
