"""One round of `classic` through the estimator, beside an iteration of other libraries."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from time import perf_counter

import numpy as np
import skfuzzy
from generated import blobs

from clearradius import CollaborativeClustering

SHAPES = [
    (10_000, 10, 5),
    (1_000_000, 10, 5),
    (200_000, 100, 10),
    (20_000, 1000, 10),
]
Run = Callable[[np.ndarray, int, int], int]


def ours(points: np.ndarray, clusters: int, rounds: int) -> int:
    model = CollaborativeClustering(
        clusters, method="classic", exact=True, tol=0, max_rounds=rounds
    )
    return model.fit([points]).n_rounds_


def scikit_fuzzy(points: np.ndarray, clusters: int, rounds: int) -> int:
    return skfuzzy.cmeans(points.T, clusters, 2, error=0, maxiter=rounds, seed=0)[5]


def tribble(path: str, points: np.ndarray, clusters: int, rounds: int) -> int:
    from tribbleclustering import cfcm, fcm

    if path == "compiled":
        return cfcm.fuzzy_c_means(points, clusters, max_iter=rounds, random_state=0)[2]
    return fcm.fuzzy_c_means(points, clusters, max_iter=rounds, random_state=0).n_iter_


def per_round(run: Run, points: np.ndarray, clusters: int, rounds: int) -> float:
    """Milliseconds: a long run less a run of one round, each the best of two."""

    def timed(count: int) -> tuple[float, int]:
        start = perf_counter()
        done = run(points, clusters, count)
        return perf_counter() - start, done

    short, long = (min(timed(count) for _ in range(2)) for count in (1, rounds))
    return 1000 * (long[0] - short[0]) / (long[1] - short[1])


def rows() -> Iterator[list[str]]:
    yield ["Records × columns, c", "Ours", "scikit-fuzzy", "tribble float64", "tribble float32"]
    for records, columns, clusters in SHAPES:
        points = blobs(records, columns, clusters)
        own = per_round(ours, points, clusters, 101)
        peers = [per_round(scikit_fuzzy, points, clusters, 6)]
        if find_spec("tribbleclustering"):
            peers += [
                min(
                    per_round(partial(tribble, path), typed, clusters, 6)
                    for path in ("compiled", "")
                )
                for typed in (points, points.astype(np.float32))
            ]
        cells = [f"{peer:.3g} ms ({peer / own:.1f}×)" for peer in peers]
        yield [f"{records:,} × {columns:,}, {clusters}", f"{own:.3g} ms", *cells, "-", "-"][:5]
