"""The passes over a table on a Dask cluster of one worker and of two, beside the agent's threads.

    ./run bench dask_passes [--shapes 2000000x20 200000x200] [--clusters 10]

Each worker is a process of one thread on this machine, as are the scheduler and the agent.
"""

import argparse
import warnings
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
from distributed import LocalCluster
from generated import blobs
from measuring import best_seconds

from clearradius import CollaborativeClustering
from clearradius_site.numerics.blocks import dask_cluster
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.ids import given_order
from clearradius_site.tables import table_from_data


@contextmanager
def workers(count):
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=count, **settings) as local, dask_cluster(local.scheduler_address):
        yield


def passes(shape, clusters):
    """Name the two kinds of work that pass over a whole table."""
    values = blobs(*map(int, shape.split("x")), clusters)
    table, order = table_from_data(values, name="table"), given_order(np.arange(len(values)))
    halves = np.array_split(values, 2, axis=1)
    return {
        f"Summarising {shape}": partial(summarise, table, order=order),
        f"A whole fit of {shape}": partial(CollaborativeClustering(clusters).fit, halves),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", nargs="+", default=["2000000x20", "200000x200"])
    parser.add_argument("--clusters", type=int, default=10)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "Sending large graph")
    print("| Work | Threads | One worker | Two workers | Two against one |\n|---|--:|--:|--:|--:|")
    for shape in options.shapes:
        works = passes(shape, options.clusters)
        seconds = {name: [] for name in works}
        for setting in (nullcontext(), workers(1), workers(2)):
            with setting:
                for name, work in works.items():
                    seconds[name].append(best_seconds(work, repeats=2))
        for name, (threads, one, two) in seconds.items():
            print(f"| {name} | {threads:.2f} s | {one:.2f} s | {two:.2f} s | {one / two:.2f}× |")


if __name__ == "__main__":
    main()
