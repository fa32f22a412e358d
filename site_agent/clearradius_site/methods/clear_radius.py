"""Tiers, distances and the clear radius, on matrices with one row per record."""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import Plan
from clearradius_site.methods import kernels
from clearradius_site.methods.interface import Matrix

# The kernels want a column per record. Results are transposed views, so chains do not copy.


def columns(matrix: Matrix) -> Matrix:
    return np.require(matrix.T, requirements=["C", "W"])


def _spare(matrix: Matrix) -> Matrix:
    return np.empty((1, len(matrix)), matrix.dtype)


def squared_distances(points: Matrix, prototypes: Matrix) -> Matrix:
    out = np.empty((len(prototypes), len(points)), points.dtype)
    kernels.squared_distances(columns(points), np.array(prototypes, points.dtype, order="C"), out)
    return out.T


def inverse_shares(squared: Matrix) -> Matrix:
    out = np.empty(squared.shape[::-1], squared.dtype)
    kernels.inverse_shares(columns(squared), out, _spare(squared))
    return out.T


def tiers_of(memberships: Matrix, plan: Plan) -> NDArray[np.int8]:
    tiers = np.empty(len(memberships), np.int8)
    spare = _spare(memberships)
    kernels.grade(columns(memberships), plan.clear_above, plan.fuzzy_below, tiers, spare)
    return tiers


def clear_sums(memberships: Matrix, distances: Matrix, tiers: NDArray[np.int8]) -> Matrix:
    """Sum the two terms of each clear radius. Blocks' sums can be added before `radii_from`."""
    sums = np.zeros((memberships.shape[1], 2))
    kernels.add_clear(columns(memberships), columns(distances), tiers, sums)
    return sums


def radii_from(sums: Matrix) -> Matrix:
    """Equation (6). A cluster without a clear record has radius 0."""
    radii: Matrix = sums[:, 0] / np.maximum(sums[:, 1], 1)
    return radii


def beyond_radii(memberships: Matrix, distances: Matrix, radii: Matrix) -> Matrix:
    """Equations (7) and (8), for the given records."""
    u, out = columns(memberships), np.empty(distances.shape[::-1], distances.dtype)
    kernels.beyond_radii(u, columns(distances), radii.astype(out.dtype), out, _spare(distances))
    return out.T
