"""The experiments of Gao et al. (2018), with the published equations on exact, unscaled tables.

The paper's own 90 points and protein features are unpublished. The 90 points here are drawn to its
description: three classes from left to right, of which the first is the most spread out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.datasets import load_iris

from clearradius.request import build_request
from clearradius.simulation.driver import run_machines
from clearradius.simulation.memory import MemoryTransport, tables_in_memory
from clearradius.simulation.runner import result_of, run_job
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.plan import JobRequest
from clearradius_site.methods.comparing import accuracy, match_labels
from clearradius_site.methods.tiers import FUZZY
from clearradius_site.numerics.compiled import announce_compiling
from clearradius_site.summarise.ids import given_order
from clearradius_site.tables import table_from_data

Array = NDArray[np.float64]
_DRAWS = 9
_TIMED_ROUNDS = 20


@dataclass(frozen=True)
class Run:
    """The target's result in one job."""

    memberships: Array
    """The columns are in the order of the true classes."""
    fuzzy: NDArray[np.bool_]
    accuracy: float


@dataclass(frozen=True)
class Scatter:
    """The target's points, and their results without and with the clear radius."""

    points: Array
    runs: tuple[Run, Run]
    axis_names: Sequence[str]


@dataclass(frozen=True)
class Experiments:
    """The experiments' tables and scatter plots, by the stems of their files."""

    tables: dict[str, pl.DataFrame]
    scatters: dict[str, Scatter]
    draw: int
    """All but the first table use this draw of the 90 points, which is the median in gain."""


def ninety_points(classes: NDArray[np.int64], seed: int) -> list[Array]:
    """Draw three sites' tables of the same 90 points."""
    random = np.random.default_rng(seed)
    centres, spreads = np.array([[0.0, 0.0], [4.5, 0.0], [7.5, 0.0]]), np.array([1.5, 0.7, 0.6])
    return [
        centres[classes] + spreads[classes, None] * random.standard_normal((90, 2))
        for _ in range(3)
    ]


def prepare_job(
    arrays: Sequence[Array], alpha: object, **options: Any
) -> tuple[MemoryTransport, JobRequest]:
    """Set up one job with the first array's site as the target."""
    tables = {f"Data {i}": table_from_data(x, name=f"Data {i}") for i, x in enumerate(arrays, 1)}
    request = build_request(
        dict.fromkeys(tables, DEFAULT_TABLE),
        purpose="Paper",
        clusters=3,
        method="classic",
        alpha=alpha,
        exact=True,
        keep_unrelated=True,
        **options,
    )
    order = given_order(np.arange(len(arrays[0])))
    return tables_in_memory(request, tables, "none", order=order), request


def both(arrays: Sequence[Array], classes: NDArray[np.int64], alpha: object) -> tuple[Run, Run]:
    """Run the same job without and with the clear radius."""

    def run(refine: bool) -> Run:
        result = result_of(run_job(*prepare_job(arrays, alpha, refine=refine)))
        u = result.memberships[:, match_labels(classes, result.memberships, 3)].astype(np.float64)
        return Run(u, result.tiers == FUZZY, accuracy(classes, result.labels))

    return run(refine=False), run(refine=True)


def run_experiments(out: Path, on_notice: Callable[[str], None]) -> Experiments:
    """Run every experiment, and write its table into `out`."""
    out.mkdir(parents=True, exist_ok=True)
    classes = np.repeat(np.arange(3), 30)
    iris = load_iris()
    sepals, petals = iris.data[:, :2], iris.data[:, 2:]
    on_notice("Running the paper's experiments")
    with announce_compiling(on_notice):
        draws = [both(ninety_points(classes, seed), classes, 0.2) for seed in range(_DRAWS)]
        # Counts this small swing from draw to draw, so all are listed and the median one is used.
        gains = [before.fuzzy.sum() - after.fuzzy.sum() for before, after in draws]
        median = int(np.argsort(gains, kind="stable")[_DRAWS // 2])
        arrays = ninety_points(classes, median)
        equal = {f"{a:.2f}": both(arrays, classes, a) for a in np.arange(1, 11) * 0.05}
        unequal = {
            f"{a:.1f} + {0.8 - a:.1f}": both(arrays, classes, _unequal(a, 0.8 - a))
            for a in np.arange(1, 8) * 0.1
        }
        times = _round_times(arrays)
        flowers = both([sepals, petals], iris.target, 0.2)

    by_draw = _counts({str(seed): runs for seed, runs in enumerate(draws)}, "draw")
    tables = {
        "ninety_points": by_draw,
        "table_1": _table_one(*draws[median], classes),
        "equal_alpha": _counts(equal),
        "unequal_alpha": _counts(unequal),
        "time_per_round": times,
        "iris": _counts({"0.20": flowers}),
    }
    for name, table in tables.items():
        table.write_csv(out / f"{name}.csv")
    scatters = {
        "ninety_points": Scatter(arrays[0], draws[median], ("x", "y")),
        "iris": Scatter(sepals, flowers, iris.feature_names[:2]),
    }
    return Experiments(tables, scatters, median)


def _unequal(second: float, third: float) -> list[list[float]]:
    """Each site weights its two peers unequally, by the same two numbers."""
    return [[0, second, third], [second, 0, third], [second, third, 0]]


def _round_times(arrays: Sequence[Array]) -> pl.DataFrame:
    """Time each round of a job that never stops early, without and with the clear radius."""

    def milliseconds(refine: bool) -> Array:
        transport, request = prepare_job(
            arrays, 0.2, refine=refine, tol=0, max_rounds=_TIMED_ROUNDS + 1
        )
        summaries = {name: site.summary for name, site in transport.sites.items()}
        clock: list[float] = []
        run_machines(request, summaries, on_step=lambda: clock.append(perf_counter()))
        # The last step is the stop, and the rounds come just before it.
        return np.round(1000 * np.diff(clock)[-_TIMED_ROUNDS - 1 : -1], 2)

    return pl.DataFrame(
        {
            "round": np.arange(1, _TIMED_ROUNDS + 1),
            "ms_before": milliseconds(refine=False),
            "ms_after": milliseconds(refine=True),
        }
    )


def _counts(runs: dict[str, tuple[Run, Run]], key: str = "alpha") -> pl.DataFrame:
    return pl.DataFrame(
        {
            key: name,
            "fuzzy_before": int(before.fuzzy.sum()),
            "fuzzy_after": int(after.fuzzy.sum()),
            "accuracy_before": round(before.accuracy, 3),
            "accuracy_after": round(after.accuracy, 3),
        }
        for name, (before, after) in runs.items()
    )


def _table_one(before: Run, after: Run, classes: NDArray[np.int64]) -> pl.DataFrame:
    points = np.flatnonzero(before.fuzzy)
    columns = {
        f"{name}_{when}": run.memberships[points, k].round(4)
        for when, run in (("before", before), ("after", after))
        for k, name in enumerate("ABC")
    }
    names = np.array(list("ABC"))[classes[points]]
    return pl.DataFrame({"point": points + 1, "class": names, **columns})
