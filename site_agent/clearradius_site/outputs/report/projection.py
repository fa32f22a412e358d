"""A plane through the records on which their clusters lie apart."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_REWEIGHTINGS = 20
_POWER_STEPS = 12


def separating_plane(rows: Floats, prototypes: Floats) -> Floats:
    """Return the plane's two directions as orthonormal columns, so that a sphere stays round."""
    axes = _between_prototypes(prototypes)
    rest = rows - rows.mean(axis=0)
    while axes.shape[1] < 2:
        # One or two clusters leave a direction free: give it to the widest remaining spread.
        rest -= rest @ axes @ axes.T
        axes = np.linalg.qr(np.column_stack([axes, _widest(rest)])).Q
    signs = np.where((prototypes[0] - rows.mean(axis=0)) @ axes > 0, -1, 1)
    return axes * signs


def _between_prototypes(prototypes: Floats) -> Floats:
    """Start from the prototypes' principal plane, then favour the pairs that it hides."""
    left, spread, directions = np.linalg.svd(
        prototypes - prototypes.mean(axis=0), full_matrices=False
    )
    rank = int(np.count_nonzero(spread > 1e-9 * spread[0]))
    if rank <= 2:
        return np.asarray(directions[:rank].T)
    rank = min(rank, 12)
    places = left[:, :rank] * spread[:rank] / spread[0]
    first, second = np.triu_indices(len(places), 1)
    gaps = places[first] - places[second]
    near = 0.05 * np.mean(gaps**2) * rank
    weights, best, least_crowding = np.ones(len(gaps)), np.eye(rank, 2), np.inf
    for _ in range(_REWEIGHTINGS):
        plane = np.linalg.eigh(gaps.T * weights @ gaps).eigenvectors[:, :-3:-1]
        closeness = near / (near + ((gaps @ plane) ** 2).sum(axis=1))
        if closeness.sum() < least_crowding:
            best, least_crowding = plane, closeness.sum()
        weights = 0.7 * weights / weights.sum() + 0.3 * closeness**2 / (closeness**2).sum()
    return np.asarray(directions[:rank].T @ best)


def _widest(rows: Floats) -> Floats:
    """Approximate the first principal direction, as a full SVD is too slow for wide tables."""
    direction: Floats = rows[np.abs(rows).sum(axis=1).argmax()]
    for _ in range(_POWER_STEPS):
        direction = rows @ (direction / (np.abs(direction).max() or 1)) @ rows
    return direction
