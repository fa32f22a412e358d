"""Tables larger than the agents' memory: each process runs in a control group with a hard cap.

It needs Linux and the right to create memory control groups.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import perf_counter, sleep

import psutil

GIB = 2**30
COORDINATOR_CAP, AGENT_CAP = GIB, 3 * GIB // 2
CLUSTERS = 5
_ROOT = Path("/sys/fs/cgroup")
_VERSION_1 = (_ROOT / "memory").is_dir()


def job(files: list[Path]) -> None:
    """Runs in a process of its own, whose children are the coordinator and then the agents."""
    from clearradius.request import build_request
    from clearradius.simulation.loopback import loopback

    sites = {file.stem: file for file in files}
    request = build_request(dict.fromkeys(sites, "main"), purpose="Scale", clusters=CLUSTERS)
    with loopback(sites, methods=["joint"], write_files=[request.target]) as federation:
        federation.run(request)
        print((federation.results_folder(request.target) / "summary.json").read_text())


def capped_job(files: list[Path]) -> tuple[float, list[int], dict]:
    """Seconds, each party's peak of memory that the kernel cannot drop, and the summary."""
    start = perf_counter()
    parent = psutil.Popen([sys.executable, __file__, *files], stdout=subprocess.PIPE)
    groups: dict[int, Path] = {}
    peaks: dict[int, int] = {}
    while parent.poll() is None:
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            for child in sorted(parent.children(), key=lambda child: child.pid):
                if child.pid not in groups:
                    groups[child.pid] = _cap(child.pid, AGENT_CAP if groups else COORDINATOR_CAP)
                memory = child.memory_info()
                peaks[child.pid] = max(peaks.get(child.pid, 0), memory.rss - memory.shared)
        sleep(0.02)
    seconds, printed = perf_counter() - start, parent.communicate()[0]
    for group in groups.values():
        group.rmdir()
    if parent.returncode:
        raise SystemExit("The capped job failed.")
    return seconds, list(peaks.values()), json.loads(printed)


def _cap(pid: int, limit: int) -> Path:
    group = (_ROOT / "memory" if _VERSION_1 else _ROOT) / f"clearradius-{pid}"
    group.mkdir()
    (group / ("memory.limit_in_bytes" if _VERSION_1 else "memory.max")).write_text(str(limit))
    (group / "cgroup.procs").write_text(str(pid))
    return group


def rows(folder: Path) -> Iterator[list[str]]:
    from generated import write_sites

    yield ["Three files", "Time", "Coordinator peak", "Agent peak", "Sent per site"]
    if not os.access(_ROOT / "memory" if _VERSION_1 else _ROOT, os.W_OK):
        yield ["skipped: cannot create control groups", "-", "-", "-", "-"]
        return
    for records in (1_000_000, 10_000_000):
        files = write_sites(folder, records, 20, CLUSTERS)
        seconds, (coordinator, *agents), summary = capped_job(files)
        assert summary["records"] == records
        sent = max(site["bytes_sent"] for site in summary["sites"].values())
        peaks = [f"{peak / GIB:.2f} GiB" for peak in (coordinator, max(agents))]
        yield [f"{records:,} × 20", f"{seconds:.1f} s", *peaks, f"{sent / 1e6:.0f} MB"]
        for file in files:
            file.unlink()


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command line does
    job([Path(name) for name in sys.argv[1:]])
