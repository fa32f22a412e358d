"""The experiments of Gao et al. (2018), with the published equations on exact, unscaled tables.

The paper's own 90 points and protein features are unpublished. The 90 points here are drawn to its
description: three classes from left to right, of which the first is the most spread out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.datasets import load_iris

from clearradius.cli import terminal
from clearradius.local_job import prepare, run_locally
from clearradius.paper import figures
from clearradius.request import build_request
from clearradius_shared.messages import Step
from clearradius_site.jobs.result import FUZZY
from clearradius_site.methods.comparing import accuracy, match_labels
from clearradius_site.numerics.compiled import announce_compiling
from clearradius_site.summarise.ids import given_order
from clearradius_site.tables import table_from_data

Array = NDArray[np.float64]
_DRAWS = 9
_TIMED_ROUNDS = 20


@dataclass(frozen=True)
class Run:
    memberships: Array
    """With columns in the order of the true classes."""
    fuzzy: NDArray[np.bool_]
    accuracy: float
    round_seconds: Array


def ninety_points(classes: NDArray[np.int64], seed: int) -> list[Array]:
    random = np.random.default_rng(seed)
    centres, spreads = np.array([[0.0, 0.0], [4.5, 0.0], [7.5, 0.0]]), np.array([1.5, 0.7, 0.6])
    return [
        centres[classes] + spreads[classes, None] * random.standard_normal((90, 2))
        for _ in range(3)
    ]


def collaborate(
    arrays: Sequence[Array], classes: NDArray[np.int64], alpha: object, **options: object
) -> Run:
    tables = {f"Data {i}": table_from_data(x, name=f"Data {i}") for i, x in enumerate(arrays, 1)}
    settings = {"clusters": 3, "method": "classic", "alpha": alpha, "exact": True} | options
    request = build_request(dict.fromkeys(tables, "main"), purpose="Paper", **settings)  # type: ignore[arg-type]
    order = given_order(np.arange(len(classes)))
    members = {site: prepare(request, site, table, "none", order) for site, table in tables.items()}
    clock: list[float] = []
    result = run_locally(request, tables, members, lambda _: clock.append(perf_counter())).result
    assert result is not None
    u = result.memberships[:, match_labels(classes, result.memberships, 3)].astype(np.float64)
    # The first step after linking matches labels, and the last is the stop.
    seconds = np.diff(clock)[Step.ROUNDS + 2 :]
    return Run(u, result.tiers == FUZZY, accuracy(classes, result.labels), seconds)


def both(
    arrays: Sequence[Array], classes: NDArray[np.int64], alpha: object, **options: object
) -> tuple[Run, Run]:
    """The same job without and with the clear radius."""
    plain = collaborate(arrays, classes, alpha, refine=False, **options)
    return plain, collaborate(arrays, classes, alpha, refine=True, **options)


def rerun(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    classes = np.repeat(np.arange(3), 30)
    iris = load_iris()
    sepals, petals = iris.data[:, :2], iris.data[:, 2:]
    with terminal.progress() as progress, announce_compiling(progress):
        progress("Running the paper's experiments")
        draws = [both(ninety_points(classes, seed), classes, 0.2) for seed in range(_DRAWS)]
        # Counts this small swing from draw to draw, so all are listed and the median one is used.
        gains = [before.fuzzy.sum() - after.fuzzy.sum() for before, after in draws]
        median = int(np.argsort(gains, kind="stable")[_DRAWS // 2])
        tables, main = ninety_points(classes, median), draws[median]
        equal = {f"{a:.2f}": both(tables, classes, a) for a in np.arange(1, 11) * 0.05}
        unequal = {
            f"{a:.1f} + {0.8 - a:.1f}": both(tables, classes, _unequal(a, 0.8 - a))
            for a in np.arange(1, 8) * 0.1
        }
        timed = both(tables, classes, 0.2, tol=0, max_rounds=_TIMED_ROUNDS + 1)
        flowers = both([sepals, petals], iris.target, 0.2)

    counts = _counts({str(seed): runs for seed, runs in enumerate(draws)}).rename({"alpha": "draw"})
    title = f"90 points, three sites, α = 0.2 (what follows uses draw {median}, the median in gain)"
    _show(title, counts, out / "ninety_points.csv")
    figures.before_and_after(out / "ninety_points.png", tables[0], _drawn(main), ("x", "y"))
    _show("Memberships of the fuzzy points", _table_one(*main, classes), out / "table_1.csv")
    for name, title, runs in (
        ("equal_alpha", "Equal α", equal),
        ("unequal_alpha", "Unequal α summing to 0.8", unequal),
    ):
        counts = _counts(runs)
        _show(title, counts, out / f"{name}.csv")
        series = counts["fuzzy_before"].to_list(), counts["fuzzy_after"].to_list()
        figures.curves(out / f"{name}.png", list(runs), series, (title, "fuzzy points"))
    before, after = ((run.round_seconds[:_TIMED_ROUNDS] * 1000).round(2).tolist() for run in timed)
    rounds = list(range(1, _TIMED_ROUNDS + 1))
    times = pl.DataFrame({"round": rounds, "ms_before": before, "ms_after": after})
    times.write_csv(out / "time_per_round.csv")
    terminal.say(
        f"Time per round, median: {np.median(before):.2f} ms without the clear radius, "
        f"{np.median(after):.2f} ms with it."
    )
    terminal.say()
    axes = "round", "milliseconds"
    figures.curves(out / "time_per_round.png", list(map(str, rounds)), (before, after), axes)
    _show("Iris, petals onto sepals", _counts({"0.20": flowers}), out / "iris.csv")
    figures.before_and_after(out / "iris.png", sepals, _drawn(flowers), iris.feature_names[:2])
    terminal.say(f"The figures and tables are in {out}.")


def _unequal(second: float, third: float) -> list[list[float]]:
    """Each site weights its two peers unequally, by the same two numbers."""
    return [[0, second, third], [second, 0, third], [second, third, 0]]


def _drawn(runs: tuple[Run, Run]) -> list[tuple[NDArray[np.intp], NDArray[np.bool_]]]:
    return [(run.memberships.argmax(axis=1), run.fuzzy) for run in runs]


def _counts(runs: dict[str, tuple[Run, Run]]) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "alpha": alpha,
            "fuzzy_before": int(before.fuzzy.sum()),
            "fuzzy_after": int(after.fuzzy.sum()),
            "accuracy_before": round(before.accuracy, 3),
            "accuracy_after": round(after.accuracy, 3),
        }
        for alpha, (before, after) in runs.items()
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


def _show(title: str, frame: pl.DataFrame, path: Path) -> None:
    frame.write_csv(path)
    terminal.say(title)
    terminal.table(frame.columns, frame.rows())
    terminal.say()
