"""A whole study, beside scikit-learn's tied Gaussian mixture doing the same on the pooled table.

A study chooses c from 2 to 10 and refits 20 times. Ours also has its verdict and link checks.
"""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

import pandas as pd
from generated import write_sites
from measuring import (
    CLEARRADIUS,
    PURPOSE,
    approve_and_link,
    beside,
    best_seconds,
    by_stem,
    request_for,
    run,
    script,
)
from pooled_study import REFITS

from clearradius import Client, CollaborativeClustering
from clearradius.simulation.loopback import loopback

RECORDS = (600, 6000, 40_000)
COLUMNS, CLUSTERS, APART = 10, 5, 1.0
OPTIONS = {"clusters": "auto", "stability": REFITS}


def pooled(files: list[Path], out: Path) -> tuple[float, float]:
    """Time the pooled study alone, and the whole script that runs it from files."""
    start = perf_counter()
    printed = run(*script("pooled_study.py"), out, *files)
    return float(printed), perf_counter() - start


def through_the_estimator(files: list[Path]) -> tuple[float, int]:
    """Return the seconds and the chosen c."""
    arrays = [pd.read_csv(file, index_col="id").sort_index().to_numpy() for file in files]
    model = CollaborativeClustering("auto", stability=REFITS)
    return best_seconds(lambda: model.fit(arrays), 2), model.n_clusters_


def through_the_client(files: list[Path]) -> tuple[float, int]:
    """Return the seconds and the network steps, on running agents whose records are linked."""
    with loopback(by_stem(files)) as federation, Client(federation.state / "analyst") as client:
        approve_and_link(federation, request_for(files, **OPTIONS))
        sites = list(by_stem(files))
        seconds = best_seconds(lambda: client.submit(sites, purpose=PURPOSE, **OPTIONS).wait(), 2)
        return seconds, client.job().status().step + 1


def rows(folder: Path) -> Iterator[list[str]]:
    yield ["Records", "Pooled", "Estimator", "Client", "Pooled script", "simulate", "Steps", "c"]
    for records in RECORDS:
        files = write_sites(folder, records, COLUMNS, CLUSTERS, APART)
        peer, peer_script = pooled(files, folder / "pooled.csv")
        estimator, chosen = through_the_estimator(files)
        client, steps = through_the_client(files)
        options = ["--clusters", "auto", "--stability", REFITS, "--out", folder / "out"]
        command = [*CLEARRADIUS, "simulate", *files, *options]
        simulate = best_seconds(lambda command=command: run(*command), 2)
        yield [
            f"{records:,}",
            f"{peer:.2f} s",
            beside(peer, estimator),
            beside(peer, client),
            f"{peer_script:.2f} s",
            beside(peer_script, simulate),
            str(steps),
            str(chosen),
        ]
