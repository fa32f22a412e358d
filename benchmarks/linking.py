"""The time and memory that private linking takes, beside openmined.psi.

    ./run bench linking [--ids 100000 1000000] [--peer-ids 100000] [--dask]

Two real agents and a coordinator link two lists that share nine IDs in ten. The peer intersects the
same lists in one process, with no network and nothing stored.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import private_set_intersection.python as openmined
from federation import job_seconds, peak_memory
from measuring import best_seconds, by_stem, request_for

from clearradius.simulation.loopback import COORDINATOR, loopback
from clearradius_site.numerics.blocks import dask_cluster
from clearradius_site.protocol import intersection, psi

FALSE_POSITIVE_RATE = 1e-9


def id_lists(count):
    return [
        [f"P{number:09}" for number in range(first, first + count)] for first in (0, count // 10)
    ]


def deployed(count):
    """Link twice in one study. Return both jobs' statuses, and each party's memory around them."""
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{site}.csv") for site in ("a", "b")]
        for file, ids in zip(files, id_lists(count), strict=True):
            values = np.random.default_rng(0).normal(size=count)
            pl.DataFrame({"id": ids, "x": values}).write_csv(file, float_precision=4)
        request = request_for(files, clusters=2, link_only=True)
        with loopback(by_stem(files), methods=["joint"], write_files=()) as parties:
            parties.approve(request)
            before = [peak_memory(parties, party) for party in (*request.sites, COORDINATOR)]
            first, second = (parties.wait(parties.submit(request)) for _ in range(2))
            after = [peak_memory(parties, party) for party in (*request.sites, COORDINATOR)]
    assert first.sites["b"].linked == second.sites["b"].linked == count - count // 10
    return first, second, before, after


def openmined_seconds(count, threads):
    """Time the peer. With two threads, the client and the server work side by side."""
    ours, theirs = id_lists(count)

    def intersect():
        client, server = (
            side.CreateWithNewKey(True) for side in (openmined.client, openmined.server)
        )
        with ThreadPoolExecutor(threads) as pool:
            listing = FALSE_POSITIVE_RATE, count, theirs, openmined.DataStructure.RAW
            setup = pool.submit(server.CreateSetupMessage, *listing)
            response = pool.submit(lambda: server.ProcessRequest(client.CreateRequest(ours)))
            found = client.GetIntersection(setup.result(), response.result())
        assert len(found) == count - count // 10

    return best_seconds(intersect, repeats=1)


def dask_seconds(workers, batches=4):
    """Time one site's arithmetic on a cluster of single-threaded workers."""
    from distributed import LocalCluster

    keys, exponent = np.arange(intersection.BATCH_POINTS, dtype=np.uint64), bytes(range(32))

    def work():
        for _ in range(batches):
            psi.tag(psi.blind(keys, exponent, b""), exponent)

    cluster = LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address=None)
    with cluster, dask_cluster(cluster.scheduler_address):
        return best_seconds(work, repeats=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ids", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--peer-ids", type=int, default=100_000, help="the most given to the peer")
    parser.add_argument("--dask", action="store_true", help="also compare two workers with one")
    options = parser.parse_args()
    for count in options.ids:
        first, second, before, after = deployed(count)
        print(
            f"{count:,} IDs a side: first link {job_seconds(first)}, second {job_seconds(second)}"
        )
        for party, *peaks in zip(("target", "partner", "coordinator"), before, after, strict=True):
            print(f"  peak memory of the {party}: {peaks[0]} before linking, {peaks[1]} after")
        ours = (first.since - first.submitted_at).total_seconds()
        for threads in (1, 2) if count <= options.peer_ids else ():
            peer = openmined_seconds(count, threads)
            print(f"  openmined.psi, threads={threads}: {peer:.2f} s ({peer / ours:.1f}× our time)")
    if options.dask:
        one, two = dask_seconds(1), dask_seconds(2)
        print(f"Dask: {one:.2f} s on one worker, {two:.2f} s on two ({one / two:.2f}×)")


if __name__ == "__main__":
    main()
