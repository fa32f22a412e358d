"""Whole commands, from files to results, beside the script for pooled data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from generated import write_sites
from measuring import (
    CLEARRADIUS,
    approve_and_link,
    beside,
    best_seconds,
    by_stem,
    request_for,
    run,
    script,
)
from sklearn.datasets import load_iris

from clearradius.simulation.loopback import loopback

# Records, columns a site, clusters, and how far apart. scikit-fuzzy needs few iterations only when
# clusters are very far apart, so the first shape is its best case.
SHAPES = [(1_000_000, 10, 5, 30), (20_000, 10, 5, 1.5), (500, 5000, 4, 0.3)]


def second_job(files: list[Path], clusters: int) -> float:
    """Time a job on running, linked agents, from submission until every site has its files."""
    request = request_for(files, clusters=clusters)
    with loopback(by_stem(files), methods=["joint"]) as federation:
        approve_and_link(federation, request)
        return best_seconds(lambda: federation.wait(federation.submit(request)))


def from_files(folder: Path) -> Iterator[list[str]]:
    yield ["Each file, c", "Pooled script", "simulate", "Second job"]
    for records, columns, clusters, apart in SHAPES:
        files = write_sites(folder, records, columns, clusters, apart)
        peer = partial(run, *script("pooled.py"), clusters, folder / "pooled.csv", *files)
        options = ["--clusters", clusters, "--out", folder / "out"]
        pooled = best_seconds(peer, 1)
        simulate = best_seconds(partial(run, *CLEARRADIUS, "simulate", *files, *options), 2)
        yield [
            f"{records:,} × {columns:,}, {clusters}",
            f"{pooled:.2f} s",
            beside(pooled, simulate),
            beside(pooled, second_job(files, clusters)),
        ]


def start_up(folder: Path) -> Iterator[list[str]]:
    flowers = pl.DataFrame(load_iris().data).with_row_index("id")
    files = folder / "petal.csv", folder / "sepal.csv"
    flowers.select("id", "column_2", "column_3").write_csv(files[0])
    flowers.select("id", "column_0", "column_1").write_csv(files[1])
    out = ["--out", folder / "out"]
    yield ["Command", "Time"]
    for name, command in {
        "--help": [*CLEARRADIUS, "--help"],
        "simulate on Iris": [*CLEARRADIUS, "simulate", *files, "--clusters", 3, *out],
        "The pooled script on Iris": [*script("pooled.py"), 3, folder / "pooled.csv", *files],
        "demo": [*CLEARRADIUS, "demo", *out],
    }.items():
        yield [name, f"{best_seconds(partial(run, *command), 2):.2f} s"]
