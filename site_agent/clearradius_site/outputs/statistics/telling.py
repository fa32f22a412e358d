"""Which of many columns tell the clusters apart best."""

import numpy as np

from clearradius_site.outputs.statistics.moments import Floats


def most_telling(differences: Floats) -> list[int]:
    """Rank the rows of `differences`, which has a column per cluster.

    The clusters take turns to pick the row in which they are furthest from the overall mean, so
    that every cluster is represented near the top.
    """
    preferences = np.argsort(-np.abs(np.nan_to_num(differences)).round(6), axis=0, kind="stable")
    wishes = [iter(preference.tolist()) for preference in preferences.T]
    ranked: dict[int, None] = {}
    for turn in range(len(differences)):
        ranked[next(row for row in wishes[turn % len(wishes)] if row not in ranked)] = None
    return list(ranked)
