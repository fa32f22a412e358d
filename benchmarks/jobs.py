"""Whole commands, from files to results, beside the script for pooled data."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import polars as pl
from generated import write_sites
from sklearn.datasets import load_iris

from clearradius.request import build_request
from clearradius.simulation.loopback import loopback

CLEARRADIUS = [str(Path(sys.executable).with_name("clearradius"))]
POOLED = [sys.executable, str(Path(__file__).with_name("pooled.py"))]
# Records, columns a site, clusters, and how far apart. scikit-fuzzy needs few iterations only when
# clusters are very far apart, so the first shape is its best case.
SHAPES = [(1_000_000, 10, 5, 30), (300_000, 25, 8, 3), (20_000, 10, 5, 1.5)]
REPEATS = 3


def seconds(*command: object, repeats: int = REPEATS) -> float:
    """The best of a few runs, the first of which also warms the caches."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(perf_counter() - start)
    return min(times)


def second_job(files: list[Path], clusters: int) -> float:
    """From submission until the target has written its files, on agents that have run a job."""
    sites = {file.stem: file for file in files}
    request = build_request(dict.fromkeys(sites, "main"), purpose="Speed", clusters=clusters)
    with loopback(sites) as federation:
        federation.run(request)
        times = []
        for _ in range(REPEATS):
            start = perf_counter()
            federation.wait(federation.submit(request))
            times.append(perf_counter() - start)
    return min(times)


def from_files(folder: Path) -> Iterator[list[str]]:
    yield ["Three files, c", "Pooled script", "simulate", "over http", "second job"]
    for records, columns, clusters, apart in SHAPES:
        files = write_sites(folder, records, columns, clusters, apart)
        pooled = seconds(*POOLED, clusters, folder / "pooled.csv", *files, repeats=2)
        simulate = [*CLEARRADIUS, "simulate", *files, "--clusters", clusters, "--out", folder / "o"]
        ours = [
            seconds(*simulate),
            seconds(*simulate, "--transport", "http"),
            second_job(files, clusters),
        ]
        cells = [f"{each:.2f} s ({pooled / each:.1f}×)" for each in ours]
        yield [f"{records:,} × {columns}, {clusters}", f"{pooled:.2f} s", *cells]


def start_up(folder: Path) -> Iterator[list[str]]:
    flowers = pl.DataFrame(load_iris().data).with_row_index("id")
    files = folder / "petal.csv", folder / "sepal.csv"
    flowers.select("id", "column_2", "column_3").write_csv(files[0])
    flowers.select("id", "column_0", "column_1").write_csv(files[1])
    yield ["Command", "Time"]
    for name, arguments in {
        "--help": ["--help"],
        "simulate on Iris": ["simulate", *files, "--clusters", 3, "--out", folder / "o"],
        "demo": ["demo", "--out", folder / "o"],
    }.items():
        yield [name, f"{seconds(*CLEARRADIUS, *arguments):.2f} s"]
    yield ["pooled script on Iris", f"{seconds(*POOLED, 3, folder / 'pooled.csv', *files):.2f} s"]
