"""One site's part of the mixture, as it is kept for the result and for later records."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods import clear_radius
from clearradius_site.methods.interface import (
    Inbound,
    Matrix,
    Outbound,
    Peers,
    SiteContext,
    Steps,
)
from clearradius_site.methods.joint.discretion import discreet
from clearradius_site.methods.joint.evidence import combined, from_message, to_message
from clearradius_site.methods.joint.mixture import SitePoints, Stack, cluster_spreads, m_step
from clearradius_site.methods.messages import Evidence, Partition
from clearradius_site.summary.components import Components
from clearradius_site.summary.space import Space
from clearradius_site.summary.summary import View

_POLISHING_ROUNDS = 5


def group_points(site: SiteContext, width: int) -> SitePoints:
    """Each record's group mean in at most `width` leading components."""
    points = site.view.means[:, :width].take(site.groups, axis=0)
    return _in_space(site.view.space, points, site.present, site.view.scatter[:width, :width])


def _in_space(
    space: Space, points: Matrix, present: NDArray[np.bool_], scatter: Matrix
) -> SitePoints:
    width = points.shape[1]
    are_counts = isinstance(space, Components) and bool(space.usual_counts.any())
    return SitePoints(points, present, scatter, space.ties[:width, :width], are_counts=are_counts)


@dataclass(frozen=True)
class JointModel:
    prototypes: Matrix
    whitening: Matrix
    """This maps the space's leading components to coordinates in which the covariance is 1."""
    weights: Matrix
    """Each cluster's share of the records."""
    spreads: Matrix
    """Each cluster's covariance as a multiple of the shared one."""
    offsets: Matrix
    """What is added to each cluster's log-density."""
    doubt: Matrix
    """Row k holds the chances that a refit puts a record of cluster k in each cluster."""

    @classmethod
    def fit(cls, own: Stack, memberships: Matrix, doubt: Matrix) -> Self:
        """The M step at one site, for memberships with a row per record."""
        mixture = m_step(own, np.ascontiguousarray(memberships.T, np.float32)[None])
        whitening, clusters = np.linalg.cholesky(mixture.precisions[0, 0]), len(doubt)
        prototypes, weights = mixture.means[0, 0] @ whitening, mixture.shares[0]
        model = cls(prototypes, whitening, weights, np.ones(clusters), np.zeros(clusters), doubt)
        # With spreads of their own, clusters of counts would sort the records by depth.
        return model if own.sites[0].are_counts else model._with_spreads(own, memberships)

    def _with_spreads(self, own: Stack, memberships: Matrix) -> Self:
        """Give each cluster a spread, since healthy records often lie closer than ill ones.

        A real record lies further from a prototype than its point, by the scatter and the floor.
        """
        further = np.vdot(self.whitening, (own.scatter[0] + own.floor[0]) @ self.whitening)
        squared = self._squared(own.points[0].T) + further
        spreads = cluster_spreads(memberships * own.present.T, squared)
        offsets = -(len(self.whitening) * np.log(spreads) + further / spreads) / 2
        return replace(self, spreads=spreads, offsets=offsets)

    def coordinates(self, points: Matrix) -> Matrix:
        # The product is transposed because the distance kernel wants contiguous columns.
        return (self.whitening.T.astype(points.dtype) @ points[:, : len(self.whitening)].T).T

    def log_densities(self, points: Matrix, present: NDArray[np.bool_]) -> Matrix:
        """Each record's log-density in each cluster, less a constant; 0 for an absent record."""
        return self._log_densities(self._squared(points), present)

    def posterior(self, log_densities: Matrix, peers: Peers) -> Matrix:
        """The E step: u_kr ∝ π_k f_kr Π_j f_kr[j]^α_j, for the site's own f and its peers' f[j]."""
        return combined(log_densities + np.log(self.weights).astype(log_densities.dtype), peers)

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        """The posterior, passed through the chances that a refit would move a record."""
        squared = self._squared(points)
        posterior = self.posterior(self._log_densities(squared, present), peers)
        memberships = (self.doubt.T.astype(posterior.dtype) @ posterior.T).T
        return memberships, np.sqrt(squared, out=squared)

    def refined(self, memberships: Matrix, distances: Matrix, radii: Matrix) -> Matrix:
        """u_kr (1 + s_kr), normalised, where s is the record's share by the clear radius.

        The peers' evidence is kept, and the radius can at most double a cluster's odds.
        """
        odds = memberships * (1 + clear_radius.beyond_radii(memberships, distances, radii))
        refined: Matrix = odds / odds.sum(axis=1, keepdims=True)
        return refined

    def polished(self, points: Matrix, view: View, peers: Peers) -> Self:
        """The model fitted again to exact records, with the peers' last evidence fixed."""
        width, present = len(self.whitening), np.ones(len(points), bool)
        exact = _in_space(view.space, points[:, :width], present, np.zeros((width, width)))
        model, own = self, Stack([exact])
        for _ in range(_POLISHING_ROUNDS):
            posterior = model.posterior(model.log_densities(points, present), peers)
            model = self.fit(own, posterior, self.doubt)
        return model

    def as_memberships(self, partition: Partition) -> Matrix:
        return combined(from_message(partition))

    def exchange(
        self, site: SiteContext, previous: Mapping[str, Partition]
    ) -> Steps[Mapping[str, Partition]]:
        """Two steps: the target's evidence, then the partners' answers to it."""
        means = site.view.means
        by_group = to_message(self.log_densities(means, np.ones(len(means), bool)), site.exact)
        cells = np.ascontiguousarray(by_group.cells).take(site.groups, axis=0)
        cells[~site.present] = 0
        own = by_group.with_cells(cells)
        first = yield Outbound(*[own] * (site.is_target and site.is_heard), all_records=True)
        answer = () if site.is_target else self.answer(site, own, first)
        second = yield Outbound(*answer, all_records=True)
        return self.received(site, first, second)

    def answer(self, site: SiteContext, own: Evidence, inbound: Inbound) -> tuple[Evidence, ...]:
        """As much of a partner's `own` evidence as it sends, once it has heard the target's."""
        plan = site.plan
        if not site.is_heard:
            return ()
        if site.exact:
            return (own,)
        targets = inbound.matrix(Evidence, plan.target, own.cells.shape)
        # A lower α would leave more records in doubt, and must not make the partner say more.
        alpha = max(1.0, plan.weights(plan.target).get(site.name, 0.0))
        apart = clear_radius.squared_distances(self.prototypes, self.prototypes)
        at_prototypes = self._log_densities(apart, np.ones(len(apart), bool))
        return (discreet(own, targets, alpha, self.weights, at_prototypes),)

    def received(self, site: SiteContext, first: Inbound, second: Inbound) -> dict[str, Evidence]:
        """The evidence of the sites that this one listens to, from the two steps of a round."""
        shape = (len(site.groups), len(self.prototypes))
        return {
            peer: (first if peer == site.plan.target else second).matrix(Evidence, peer, shape)
            for peer in site.weights
        }

    def _squared(self, points: Matrix) -> Matrix:
        return clear_radius.squared_distances(self.coordinates(points), self.prototypes)

    def _log_densities(self, squared: Matrix, present: NDArray[np.bool_]) -> Matrix:
        log_densities: Matrix = squared * (-0.5 / self.spreads).astype(squared.dtype)
        log_densities += self.offsets.astype(squared.dtype)
        log_densities[~present] = 0
        return log_densities
