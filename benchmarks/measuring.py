"""What the speed benchmarks share: timers, and real agents whose records are already linked."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from types import SimpleNamespace

from clearradius.request import build_request
from clearradius.simulation.loopback import Federation
from clearradius_shared.plan import JobRequest, Plan
from clearradius_site.agent.store.links import StoredLinks
from clearradius_site.protocol.direct import linked_stores
from clearradius_site.summarise.match_keys import exact_keys

CLEARRADIUS = [sys.executable, "-m", "clearradius"]
PURPOSE = "Benchmark"


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Time the best of a few runs, the first of which also warms the caches."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def run(*command: object) -> str:
    """Run a command, and return what it printed."""
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
    return done.stdout


def script(name: str) -> list[object]:
    """Give the command of another script in this folder."""
    return [sys.executable, Path(__file__).with_name(name)]


def beside(peer: float, ours: float) -> str:
    """Show our time, and how many times faster it is than the peer's."""
    return f"{ours:.2f} s ({peer / ours:.1f}×)"


def by_stem(files: Sequence[Path]) -> dict[str, Path]:
    return {file.stem: file for file in files}


def request_for(files: Sequence[Path], **options: object) -> JobRequest:
    return build_request(dict.fromkeys(by_stem(files), "main"), purpose=PURPOSE, **options)


def approve_and_link(federation: Federation, request: JobRequest) -> None:
    """Leave the sites as a study's first job would, without the time that private linking takes.

    Linking has a benchmark of its own. Here the links are found directly, and stored as usual.
    """
    federation.approve(request)
    copies = {name: federation.prepared(name) for name in request.sites}
    summaries = {name: copy.summary for name, copy in copies.items()}
    keys = {site.name: site.keys for site in federation.analyst.sites()}
    plan = Plan(**request.model_dump(), job="0" * 32, analyst=PURPOSE, keys=keys)
    found = linked_stores(plan, summaries, {name: exact_keys(s) for name, s in summaries.items()})
    for name in (plan.target, *plan.partners):
        with federation.site(name) as site:
            store = StoredLinks(site, SimpleNamespace(plan=plan, copy=copies[name].folder.name))
            if name == plan.target:
                positions = store.wire_positions(len(summaries[name].rows))
            for peer in found[name].kept():
                link = found[name].load(peer, plan.job)
                store.keep(peer, plan.job, replace(link, rows=positions[link.rows]))
