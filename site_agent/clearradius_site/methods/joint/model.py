"""One site's prototypes and covariance, and the evidence that they give."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods import clear_radius
from clearradius_site.methods.interface import Matrix, Peers, Seat

_LEVELS, _STEP = 4, 2.0


def as_note(evidence: Matrix, exact: bool) -> Note:
    shortfall = evidence.max(axis=1, keepdims=True) - evidence
    if exact:
        return Note(shortfall)
    return Note(np.minimum(np.rint(shortfall / _STEP), _LEVELS - 1).astype(np.uint8), _LEVELS)


def from_note(note: Note) -> Matrix:
    return note.matrix * (np.float32(-_STEP) if note.levels else -1.0)


def combined(own: Matrix, peers: Peers) -> Matrix:
    total = np.array(own, order="F")
    for alpha, note in peers:
        total += alpha * from_note(note)
    total = np.exp(total - total.max(axis=1, keepdims=True))
    total /= total.sum(axis=1, keepdims=True)
    return total


@dataclass(frozen=True)
class JointModel:
    prototypes: Matrix
    whitening: Matrix

    @classmethod
    def fitted(cls, points: Matrix, u: Matrix, scatter: Matrix) -> Self:
        sizes = u.sum(axis=0) + 1e-9
        means = u.T @ points / sizes[:, None]
        count, width = max(1, len(points)), points.shape[1]
        covariance = (points.T @ points - (means.T * sizes) @ means) / count + scatter
        shrink = min(0.9, 2 * width / count)
        sphere = (np.trace(covariance) / width + 1e-6) * np.eye(width)
        whitening = np.linalg.inv(np.linalg.cholesky((1 - shrink) * covariance + shrink * sphere)).T
        return cls(means @ whitening, whitening)

    def coordinates(self, points: Matrix) -> Matrix:
        return points @ self.whitening.astype(points.dtype)

    def squared(self, points: Matrix) -> Matrix:
        return clear_radius.squared_distances(self.coordinates(points), self.prototypes)

    def partition(self, seat: Seat, peers: Peers) -> Note:
        by_group = as_note(-self.squared(seat.view.means) / 2, seat.exact)
        rows = np.ascontiguousarray(by_group.matrix).take(seat.groups, axis=0)
        rows[~seat.present] = 0
        return Note(rows, by_group.levels)

    def shares(self, partition: Note) -> Matrix:
        return combined(from_note(partition), [])

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        squared = self.squared(points)
        return combined(-squared / 2 * present[:, None], peers), np.sqrt(squared)

    def refined(
        self, memberships: Matrix, distances: Matrix, radii: Matrix, peers: Peers
    ) -> Matrix:
        own = clear_radius.beyond_radii(memberships, distances, radii)
        return combined(np.log(own + 1e-30), peers)
