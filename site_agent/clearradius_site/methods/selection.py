"""Chooses among several values of c, at the target."""

from collections.abc import Sequence

import numpy as np

from clearradius_site.methods.clear_radius import tiers_of
from clearradius_site.methods.interface import Fit, Seat
from clearradius_site.results.result import CLEAR, Candidate


def choose(seat: Seat, fits: Sequence[Fit]) -> tuple[Candidate, ...]:
    """One candidate per fit. None is chosen when the records show no cluster structure."""
    partitions = [fit.memberships(seat) for fit in fits]
    # The partition coefficient, rescaled to run from 0 (flat) to 1 (crisp) at every c.
    scores = [
        float(((u**2).sum(axis=1).mean() * u.shape[1] - 1) / (u.shape[1] - 1)) for u in partitions
    ]
    return tuple(
        Candidate(
            clusters=u.shape[1],
            fit=score,
            clarity=float((tiers_of(u, seat.plan) == CLEAR).mean()),
            sizes=sorted(np.bincount(u.argmax(axis=1), minlength=u.shape[1]).tolist())[::-1],
            chosen=index == np.argmax(scores) and score > 0.4,
        )
        for index, (u, score) in enumerate(zip(partitions, scores, strict=True))
    )
