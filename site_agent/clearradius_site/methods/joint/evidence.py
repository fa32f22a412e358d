"""Evidence, the log-density of each cluster at each record: how it is rounded and combined."""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.methods.interface import Matrix, Peers
from clearradius_site.methods.joint.mixture import normalised
from clearradius_site.methods.messages import Evidence, Partition

SHORTFALLS = np.array([0, 1.25, 3, 7], np.float32)
"""All that a rounded cell can say about how far a cluster falls short of the likeliest one."""
_CUTS = (SHORTFALLS[1:] + SHORTFALLS[:-1]) / 2
# A site scales the four values to its mean shortfall, or rounding would erase weak evidence.
_USUAL_SHORTFALL = 4.0
_SCALE_RANGE = (0.4, 1.5)


def to_message(log_densities: Matrix, exact: bool) -> Evidence:
    shortfalls = _shortfalls(log_densities)
    if exact:
        return Evidence(cells=shortfalls, scale=1)
    usual = float(shortfalls.sum()) / max(1, shortfalls.size - len(shortfalls))
    scale = round(float(np.clip(usual / _USUAL_SHORTFALL, *_SCALE_RANGE)), 1)
    return Evidence(cells=rounded(log_densities, scale), scale=scale)


def rounded(log_densities: Matrix, scale: float) -> NDArray[np.uint8]:
    """The place in SHORTFALLS of the value that is nearest to each shortfall / scale."""
    shortfalls = _shortfalls(log_densities)
    levels = np.zeros_like(shortfalls, np.uint8)
    for cut in scale * _CUTS:
        levels += shortfalls > cut
    return levels


def from_message(evidence: Partition, alpha: float = 1.0) -> Matrix:
    """α times the log-densities that a message stands for, up to a constant in each row."""
    assert isinstance(evidence, Evidence)
    factor, cells = -alpha * evidence.scale, evidence.cells
    is_exact = cells.dtype.kind == "f"
    weighted: Matrix = (
        factor * cells if is_exact else (factor * SHORTFALLS).take(cells, mode="clip")
    )
    return weighted


def combined(own: Matrix, peers: Peers = ()) -> Matrix:
    """Memberships from the site's own log-odds plus its peers' evidence, weighted by α."""
    total = np.array(own, order="F")
    if peers:
        total += sum(from_message(evidence, alpha) for alpha, evidence in peers)
    return normalised(total.T).T


def _shortfalls(log_densities: Matrix) -> Matrix:
    shortfalls: Matrix = log_densities.max(axis=1, keepdims=True) - log_densities
    return shortfalls
