"""Chooses among several values of c, at the target."""

from collections.abc import Sequence

import numpy as np

from clearradius_site.jobs.result import CLEAR, Candidate
from clearradius_site.methods.clear_radius import tiers_of
from clearradius_site.methods.interface import Fit, Matrix, Seat

# A gain in log-likelihood per record that rounding alone could give.
_NEGLIGIBLE_GAIN = 0.025
# Clusters are never quite Gaussian, so splitting one always adds a little to the gain.
_NEGLIGIBLE_SHARE = 0.04
_LEAST_CRISPNESS = 0.4


def choose(seat: Seat, fits: Sequence[Fit]) -> tuple[Candidate, ...]:
    """One candidate per fit. None is chosen when the records show no cluster structure."""
    partitions = [fit.memberships(seat) for fit in fits]
    sizes = [np.bincount(u.argmax(axis=1), minlength=u.shape[1]) for u in partitions]
    if scores := [fit.score for fit in fits if fit.score is not None]:
        least, slack = _NEGLIGIBLE_GAIN, max(_NEGLIGIBLE_GAIN, _NEGLIGIBLE_SHARE * max(scores))
    else:
        scores, least, slack = [_crispness(u) for u in partitions], _LEAST_CRISPNESS, 0.0
    # The fewest clusters that do as well as any.
    enough = max(scores) - slack
    chosen = next((at for at, score in enumerate(scores) if least < score >= enough), None)
    return tuple(
        Candidate(
            clusters=u.shape[1],
            fit=scores[index],
            clarity=float((tiers_of(u, seat.plan) == CLEAR).mean()),
            sizes=tuple(sorted(sizes[index].tolist(), reverse=True)),
            chosen=index == chosen,
        )
        for index, u in enumerate(partitions)
    )


def _crispness(u: Matrix) -> float:
    """The partition coefficient, rescaled to run from 0 (flat) to 1 (crisp) at every c."""
    return float(((u**2).sum(axis=1).mean() * u.shape[1] - 1) / (u.shape[1] - 1))
