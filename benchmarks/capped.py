"""Tables larger than the agents' memory: each process runs in a control group with a hard cap.

It needs Linux and the right to create memory control groups. Linking is left out of the times.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import perf_counter

import psutil
from generated import write_sites
from measuring import approve_and_link, by_stem, request_for

from clearradius.simulation.loopback import loopback

GIB = 2**30
COORDINATOR_CAP, AGENT_CAP = GIB, 3 * GIB // 2
RECORDS, COLUMNS, CLUSTERS = (1_000_000, 10_000_000), 20, 5
_VERSION_1 = Path("/sys/fs/cgroup/memory").is_dir()
_ROOT = Path("/sys/fs/cgroup/memory" if _VERSION_1 else "/sys/fs/cgroup")


@contextmanager
def capping_children() -> Iterator[dict[int, int]]:
    """Cap each child as it starts, and yield its peak of memory that the kernel cannot drop.

    The first child is the coordinator.
    """
    peaks: dict[int, int] = {}
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(0.02):
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                for child in sorted(psutil.Process().children(), key=lambda child: child.pid):
                    if child.pid not in peaks:
                        group = _cap(child.pid, AGENT_CAP if peaks else COORDINATOR_CAP)
                        groups.callback(group.rmdir)
                        peaks[child.pid] = 0
                    memory = child.memory_info()
                    peaks[child.pid] = max(peaks[child.pid], memory.rss - memory.shared)

    with ExitStack() as groups:
        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield peaks
        finally:
            stop.set()
            watcher.join()


def _cap(pid: int, limit: int) -> Path:
    group = _ROOT / f"clearradius-{pid}"
    group.mkdir()
    (group / ("memory.limit_in_bytes" if _VERSION_1 else "memory.max")).write_text(str(limit))
    (group / "cgroup.procs").write_text(str(pid))
    return group


def measure(files: list[Path]) -> list[str]:
    request, start = request_for(files, clusters=CLUSTERS), perf_counter()
    with (
        capping_children() as peaks,
        loopback(by_stem(files), methods=["joint"], write_files=[request.target]) as federation,
    ):
        reading = perf_counter() - start
        approve_and_link(federation, request)
        start = perf_counter()
        status = federation.wait(federation.submit(request))
        job = perf_counter() - start
    coordinator, target, *partners = peaks.values()
    return [
        f"{reading:.1f} s",
        f"{job:.1f} s",
        *(f"{peak / GIB:.2f} GiB" for peak in (target, max(partners), coordinator)),
        f"{status.sites[request.partners[0]].bytes_sent / 1e6:.1f} MB",
    ]


def rows(folder: Path) -> Iterator[list[str]]:
    if not os.access(_ROOT, os.W_OK):
        raise SystemExit("This benchmark needs the right to create control groups.")
    yield ["Each file", "Reading", "Job", "Target", "Partner", "Coordinator", "A partner sends"]
    for records in RECORDS:
        files = write_sites(folder, records, COLUMNS, CLUSTERS)
        yield [f"{records:,} × {COLUMNS}", *measure(files)]
        for file in files:
            file.unlink()


def jobs_at_once(folder: Path, records: int = 1_000_000) -> Iterator[list[str]]:
    """Submit one job and then four together, each of 20 clusters, and count the stored results."""
    yield ["Jobs at once", "Results stored", "Time", "Peak of the target"]
    files = write_sites(folder, records, 6, 20, sites=2)
    request = request_for(files, clusters=20)
    with (
        capping_children() as peaks,
        loopback(by_stem(files), methods=["joint"], write_files=[request.target]) as federation,
    ):
        approve_and_link(federation, request)
        for count in (1, 4):
            start = perf_counter()
            jobs = [federation.submit(request) for _ in range(count)]
            ended = [federation.wait(job).plan.job for job in jobs]
            with federation.site(request.target) as site:
                stored = sum((site.results / job / "memberships.csv").exists() for job in ended)
            seconds, peak = perf_counter() - start, list(peaks.values())[1]
            yield [str(count), str(stored), f"{seconds:.1f} s", f"{peak / GIB:.2f} GiB"]
