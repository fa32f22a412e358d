"""A real coordinator and agents on loopback, with durable writes: scale, memory and latency.

./run bench federation [sites] [queue] [round] [delay]
"""

import asyncio
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil

from clearradius.request import build_request
from clearradius.simulation.loopback import COORDINATOR, Federation, loopback
from clearradius_shared.api import JobStatus, State
from clearradius_shared.plan import JobRequest
from clearradius_site.methods.comparing import adjusted_rand

CLUSTERS = 3
Figures = dict[str, float]


def many_sites(sites: int = 20, records: int = 1000) -> Figures:
    """One job in which every site hears every other."""
    with _federation(sites, records) as (federation, request):
        status = federation.run(request())
        labels = federation.result(status.plan.target).labels
        return {
            "sites": sites,
            "sites fully linked": sum(site.linked == records for site in status.sites.values()),
            "seconds": _seconds(status),
            "steps": status.step + 1,
            "ARI": adjusted_rand(np.arange(records) % CLUSTERS, labels),
            "coordinator MiB": _coordinator_mib(federation),
        }


def queued_jobs(jobs: int = 50, records: int = 1000) -> Figures:
    """Jobs that pile up while a site is down, with the coordinator's memory as they drain."""
    with _federation(3, records) as (federation, request):
        last = federation.run(request()).plan.partners[-1]
        federation.kill(last)
        queued = [federation.submit(request(seed=seed)) for seed in range(jobs)]
        federation.restart(last)
        ended, memory, results = [], [], 0
        for job in queued:
            ended.append(federation.wait(job))
            memory.append(_coordinator_mib(federation))
        for status in ended:
            federation.job = status.plan.job
            results += len(federation.result(status.plan.target).labels) == records
        span = max(status.since for status in ended) - ended[-1].submitted_at
        return {
            "jobs": jobs,
            "finished": sum(status.state == State.FINISHED for status in ended),
            "results at the target": results,
            "seconds": span.total_seconds(),
            "coordinator MiB after a fifth": memory[jobs // 5 - 1],
            "coordinator MiB after all": memory[-1],
        }


def round_time(rounds: int = 200, records: int = 150, repeats: int = 3) -> Figures:
    """A round with three sites: what `rounds` more rounds add to a job."""
    with _federation(3, records) as (federation, request):
        each = []
        federation.run(request(method="classic"))
        for _ in range(repeats):
            short, long = (
                federation.run(request(method="classic", tol=0, max_rounds=count))
                for count in (5, 5 + rounds)
            )
            each.append((_seconds(long) - _seconds(short)) / (long.step - short.step))
        return {"ms a round": 1000 * statistics.median(each)}


def delayed_job(round_trip: float = 0.1, records: int = 1000) -> Figures:
    """A default job with three sites, without and with delay between them and the coordinator."""
    with _DelayingRelay() as relay, _federation(3, records, via=relay.via) as (federation, request):
        federation.run(request())
        direct = federation.run(request())
        relay.one_way = round_trip / 2
        delayed = federation.run(request())
        return {
            "added round trip, ms": 1000 * round_trip,
            "steps": delayed.step + 1,
            "seconds without delay": _seconds(direct),
            "seconds with delay": _seconds(delayed),
        }


@contextmanager
def _federation(
    sites: int, records: int, **options: Any
) -> Iterator[tuple[Federation, Callable[..., JobRequest]]]:
    """Sites that each see the same clusters in four noisy columns, and a maker of requests."""
    random, rows = np.random.default_rng(0), np.arange(records)
    with tempfile.TemporaryDirectory() as folder:
        files = {f"site-{i:02}": Path(folder, f"site-{i:02}.csv") for i in range(sites)}
        for file in files.values():
            centres = 2 * random.normal(size=(CLUSTERS, 4))
            table = np.column_stack([rows, random.normal(centres[rows % CLUSTERS])])
            np.savetxt(file, table, "%.8g", ",", header="id,a,b,c,d", comments="")
        tables = dict.fromkeys(files, "main")
        with loopback(files, write_files=(), **options) as federation:
            yield federation, partial(build_request, tables, purpose="Benchmark", clusters=CLUSTERS)


def _seconds(status: JobStatus) -> float:
    return (status.since - status.submitted_at).total_seconds()


def _coordinator_mib(federation: Federation) -> float:
    return float(psutil.Process(federation.pid(COORDINATOR)).memory_info().rss / 2**20)


class _DelayingRelay:
    """Passes TCP on after `one_way` seconds in each direction, without limiting its rate."""

    one_way = 0.0

    def __enter__(self) -> "_DelayingRelay":
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._server = self._runner.run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._runner.close()

    def via(self, url: str) -> str:
        self._port = urlsplit(url).port
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while data := await reader.read(2**16):
                self._loop.call_later(self.one_way, writer.write, data)
            await asyncio.sleep(self.one_way)
        finally:
            writer.close()


MEASURES: dict[str, Callable[[], Figures]] = {
    "sites": many_sites,
    "queue": queued_jobs,
    "round": round_time,
    "delay": delayed_job,
}


def main(names: list[str]) -> None:
    if not set(names) <= MEASURES.keys():
        sys.exit(__doc__)
    for name in names or MEASURES:
        print(f"{name}:", flush=True)
        for label, value in MEASURES[name]().items():
            print(f"  {label}: {value:.4g}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
