"""A partner's opening: the one partition from which the target searches, tests and refits.

It is a soft partition among fixed prototypes, at the corners of a regular simplex in the site's
leading components. Each cell says, with noise and in sixteen levels, how much further that
prototype is than the nearest. The target can work back from it to a noisy position of the record's
group. The opening depends on neither the seed nor the purpose, so a repeated job shows nothing new.
"""

import math
from hashlib import shake_256

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from clearradius_shared.errors import JobError, Reason
from clearradius_site.methods.interface import Matrix, SiteContext
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.mixture import SitePoints
from clearradius_site.methods.joint.model import group_points
from clearradius_site.methods.messages import Opening
from clearradius_site.numerics.sampling import evenly
from clearradius_site.summary.summary import View

LEVELS = 16
# One level spans this many standard deviations of a usual component, so sixteen are enough.
_LEVEL_SPAN = 0.67
_MEASURED_GROUPS = 10_000


def opened_components(clusters: int) -> int:
    """How many components an opening spans. It is the same for any c up to ten."""
    return max(tuning.LEAST_COMPONENTS, clusters, 2 * clusters - 10)


def own_points(site: SiteContext) -> SitePoints:
    """The site's group means, scaled halfway to equal variances and to a total variance of 1.

    The largest component is often not the one that tells clusters apart.
    """
    plain = group_points(site, opened_components(site.plan.clusters[-1]))
    spreads = np.sqrt(_group_variances(site.view)[: plain.points.shape[1]]) + 1e-9
    scales = 1 / np.sqrt(spreads * spreads.sum())
    both = np.outer(scales, scales)
    return SitePoints(plain.points * scales, plain.present, plain.scatter * both, plain.ties * both)


def make_opening(site: SiteContext, chosen: NDArray[np.intp], secret: bytes) -> Opening:
    """The opening for the `chosen` records. The others get rows of zeros."""
    own = own_points(site.only(chosen))
    width = own.points.shape[1]
    points = own.points
    if not site.exact:
        points = points + _noise(site.view, width) * _fixed_normals(
            secret, site.records[chosen], width
        )
    nearness = points @ _simplex(width) / _level(width)
    if not site.exact:
        nearness = np.rint(nearness)
    further = nearness.max(axis=1, keepdims=True) - nearness
    cells = np.zeros((len(site.groups), width + 1), float if site.exact else np.uint8)
    cells[chosen] = further if site.exact else np.minimum(further, LEVELS - 1)
    return Opening(cells=cells, tie_variances=tuple(np.diag(own.ties) / _level(width) ** 2))


def points_of(opening: Opening, present: NDArray[np.bool_], alpha: float) -> SitePoints:
    """The positions that an opening stands for, in the coordinates of `own_points`."""
    width = opening.cells.shape[1] - 1
    if not 0 < width == len(opening.tie_variances) or len(opening.cells) != len(present):
        raise JobError(Reason.MALFORMED)
    points = opening.cells @ _simplex(width).T * -_level(width)
    ties = np.diag(opening.tie_variances) * _level(width) ** 2
    return SitePoints(points, present, np.zeros_like(ties), ties, alpha)


def _noise(view: View, width: int) -> float:
    """The standard deviation of the noise along each component.

    It grows with the share of the table's variance that the opened group means hold, because
    positions in a narrow table come close to its rows, and those in a wide one do not.
    """
    between = _group_variances(view)
    share = between[:width].sum() / (between.sum() + np.trace(view.scatter) + 1e-12)
    return float(share * np.sqrt(tuning.OPENING_NOISE / width))


def _group_variances(view: View) -> Matrix:
    groups = evenly(np.arange(len(view.means)), _MEASURED_GROUPS)
    variances: Matrix = view.means[groups].var(axis=0, dtype=np.float64)
    return variances


def _level(width: int) -> float:
    return _LEVEL_SPAN / math.sqrt(width)


def _simplex(width: int) -> Matrix:
    """The corners of a regular simplex as columns. Its rows are orthonormal and sum to zero."""
    angles = np.outer(np.arange(1, width + 1), np.arange(width + 1) + 0.5) * np.pi / (width + 1)
    corners: Matrix = np.cos(angles) * np.sqrt(2 / (width + 1))
    return corners


def _fixed_normals(secret: bytes, records: NDArray[np.int32], width: int) -> Matrix:
    """Normal deviates that are the same for a record in every job, so none can be averaged out."""
    streams = (shake_256(secret + record.to_bytes(4)) for record in records.tolist())
    draws = np.frombuffer(b"".join(stream.digest(2 * width) for stream in streams), "<u2")
    normals: Matrix = ndtri((draws.reshape(-1, width) + 0.5) / 2**16)
    return normals
