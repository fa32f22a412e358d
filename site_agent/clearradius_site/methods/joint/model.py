"""One site's clusters: prototypes, one covariance, and a spread and a weight for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods import clear_radius
from clearradius_site.methods.interface import Heard, Matrix, Peers, Say, Seat, Talk
from clearradius_site.methods.joint.discretion import discreet, in_turn
from clearradius_site.methods.joint.evidence import as_note, combined, from_note
from clearradius_site.summary.components import Components
from clearradius_site.summary.space import Space

# The share of a column's variance that is added to every cluster's, if all its values tie.
_GRAIN = 0.5
_LEAST_COMPONENTS = 10
_LEAST_VARIANCE = 0.005
# A cluster's spread is estimated as if it also had this many records of the usual spread.
_USUAL_RECORDS = 20
# The covariance moves towards a sphere by this many times columns / records.
_SHRINKAGE = 2
_POLISHES = 5
# Per parameter: between AIC's, which finds clusters in noise, and BIC's, which misses real ones.
_PENALTY = 1.5
# The clear radius can at most double a cluster's odds, so it overturns only near-ties.
_SHARPENING, _DOUBT = 3, 1.0


@dataclass(frozen=True)
class JointModel:
    prototypes: Matrix
    whitening: Matrix
    """From the space's leading coordinates to those in which the shared covariance is 1."""
    spreads: Matrix
    """Each cluster's covariance as a multiple of the shared one."""
    weights: Matrix
    """Each cluster's share of the records."""
    blur: Matrix
    """The squared distance that the least variance adds to a record's, and to a group's."""

    def coordinates(self, points: Matrix) -> Matrix:
        """With one contiguous column per coordinate, as the distance kernel wants them."""
        return (self.whitening.T.astype(points.dtype) @ points[:, : len(self.whitening)].T).T

    def squared(self, points: Matrix) -> Matrix:
        return clear_radius.squared_distances(self.coordinates(points), self.prototypes)

    def evidence(self, squared: Matrix, *, grouped: bool = True) -> Matrix:
        """The log-density of each cluster. For a group, its mean over the group's records."""
        width = len(self.whitening)
        volumes = np.log(np.diag(self.whitening)).sum() - width * np.log(self.spreads) / 2
        offsets = volumes - self.blur[int(grouped)] / (2 * self.spreads)
        evidence: Matrix = squared * (-0.5 / self.spreads).astype(squared.dtype)
        evidence += offsets.astype(squared.dtype)
        return evidence

    def weighted(self, evidence: Matrix) -> Matrix:
        return evidence + np.log(self.weights).astype(evidence.dtype)

    def exchange(self, seat: Seat, heard: Mapping[str, Note]) -> Talk[Heard]:
        by_group = as_note(self.evidence(self.squared(seat.view.means)), seat.exact)
        rows = np.ascontiguousarray(by_group.matrix).take(seat.groups, axis=0)
        rows[~seat.present] = 0
        speak = partial(self.answer, seat, replace(by_group, rows=rows))
        return in_turn(seat, speak, Say(everyone=True))

    def answer(self, seat: Seat, own: Note, heard: Mapping[str, Note]) -> Note:
        """As much of its `own` evidence as the site sends, after what it has heard."""
        apart = clear_radius.squared_distances(self.prototypes, self.prototypes)
        return discreet(seat, own, heard, self.weights, self.evidence(apart))

    def shares(self, partition: Note) -> Matrix:
        return combined(from_note(partition))

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        squared = self.squared(points)
        evidence = self.evidence(squared, grouped=False)
        evidence[~present] = 0
        return combined(self.weighted(evidence), peers), np.sqrt(squared, out=squared)

    def refined(
        self, memberships: Matrix, distances: Matrix, radii: Matrix, peers: Peers
    ) -> Matrix:
        """Memberships already hold the peers' evidence, so the radius only settles close calls."""
        by_radius = clear_radius.beyond_radii(memberships, distances, radii)
        return combined(_SHARPENING * np.log(memberships + 1e-30) + np.log(by_radius + _DOUBT))

    def polished(self, points: Matrix, space: Space, peers: Peers) -> "JointModel":
        """Refitted to a site's exact records, with the peers' last evidence fixed."""
        width = len(self.whitening)
        model, records = self, Records.of(points, np.zeros((width, width)), space)
        for _ in range(_POLISHES):
            u = model.memberships(points, np.ones(len(points), bool), peers)[0]
            model = records.fit(u)[0]
        return model


@dataclass(frozen=True)
class Records:
    """The points that a site fits its clusters to."""

    points: Matrix
    scatter: Matrix
    """The covariance of the real records about these points."""
    least: Matrix
    """Added to every covariance, or clusters would collapse onto values of a discrete column."""

    @classmethod
    def of(cls, points: Matrix, scatter: Matrix, space: Space) -> Self:
        """In as many leading components as `scatter` has."""
        assert isinstance(space, Components)
        width = len(scatter)
        least = _GRAIN * space.grain[:width, :width] + _LEAST_VARIANCE * np.eye(width)
        return cls(np.asfortranarray(points[:, :width]), scatter, least)

    @classmethod
    def at(cls, seat: Seat) -> Self:
        """The group means of the records that have values at the site."""
        width, view = max(_LEAST_COMPONENTS, 2 * seat.plan.clusters[-1]), seat.view
        return cls.of(seat.points(seat.present), view.scatter[:width, :width], view.space)

    @cached_property
    def moments(self) -> Matrix:
        precise = self.points.astype(np.float64)
        moments: Matrix = precise.T @ precise / max(1, len(precise)) + self.scatter
        return moments

    @cached_property
    def baseline(self) -> float:
        """The records' mean log-density under one Gaussian."""
        model, squared = self.fit(np.ones((len(self.points), 1), self.points.dtype))
        return float(model.evidence(squared).sum()) / max(1, len(squared))

    def fit(self, u: Matrix, *, shrink: bool = True) -> tuple[JointModel, Matrix]:
        """The likeliest model for memberships `u`, and the points' squared distances in it."""
        count, width = max(1, len(self.points)), self.points.shape[1]
        sizes = u.sum(axis=0, dtype=np.float64) + 1e-9
        means = (u.T @ self.points) / sizes[:, None]
        covariance = self.moments - (means.T * sizes) @ means / count
        if shrink:
            share = min(1.0, _SHRINKAGE * width / count)
            covariance += share * (np.trace(covariance) / width * np.eye(width) - covariance)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance + self.least)).T
        added = (self.least, self.scatter)
        blur = np.array([np.vdot(whitening, each @ whitening) for each in added])
        weights = (sizes + 1) / (sizes + 1).sum()
        prototypes = means @ whitening
        if shrink:
            # James-Stein: a site whose prototypes are no further apart than chance says nothing.
            apart = prototypes - weights @ prototypes
            chance = (len(sizes) - 1) * width
            prototypes -= apart * min(1.0, chance / (sizes @ (apart**2).sum(axis=1) + 1e-9))
        model = JointModel(prototypes, whitening, np.ones(len(sizes)), weights, blur.cumsum())
        squared = model.squared(self.points)
        totals = (u * squared).sum(axis=0) + sizes * blur.sum()
        usual = totals.sum() / sizes.sum()
        model.spreads[:] = (totals / usual + _USUAL_RECORDS) / (sizes + _USUAL_RECORDS)
        return model, squared

    def structure(self, u: Matrix) -> float:
        """How much better than one Gaussian the clusters fit this site's records.

        Only the site's own columns count, so one blob whose columns are correlated across sites
        gains nothing. The gain is per record, less a penalty, and never negative.
        """
        count, width = self.points.shape
        if count <= width + u.shape[1]:
            return 0.0
        gain = self._likelihood(u) - self._likelihood(np.ones((count, 1), u.dtype))
        parameters = (u.shape[1] - 1) * (width + 2)
        return max(0.0, gain - _PENALTY * parameters / count)

    def _likelihood(self, u: Matrix) -> float:
        model, squared = self.fit(u, shrink=False)
        return float(np.logaddexp.reduce(model.weighted(model.evidence(squared)), axis=1).mean())
