"""Drives a job's machines in one process, with the routing of a deployment."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from clearradius_coordinator import protocol as coordinator
from clearradius_shared.errors import JobError
from clearradius_shared.plan import JobRequest, Plan
from clearradius_shared.progress import OnProgress, ignore_progress
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.protocol.direct import direct_machines
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.machine import SiteMachine
from clearradius_site.protocol.matching import MatchKeys
from clearradius_site.protocol.release import Outgoing
from clearradius_site.summarise.match_keys import exact_keys
from clearradius_site.summary.summary import Summary

Value = TypeVar("Value")

# With fewer records than this, threads only contend for the interpreter.
_THREADED_RECORDS = 200_000
_THREADS = 8


def for_each_site(work: Callable[[str], Value], sites: Iterable[str]) -> dict[str, Value]:
    """Do each site's work on its own thread. Results and errors keep the order given."""
    sites, threads = list(sites), ThreadPoolExecutor(_THREADS, "clearradius-site")
    try:
        return dict(zip(sites, threads.map(work, sites), strict=True))
    finally:
        threads.shutdown(wait=False)  # An error or Ctrl-C need not wait for other large tables.


@single_threaded_blas()
def run_machines(
    request: JobRequest,
    summaries: Mapping[str, Summary],
    *,
    keys: Mapping[str, MatchKeys] | None = None,
    models: Mapping[str, StoredModel] | None = None,
    on_progress: OnProgress = ignore_progress,
    on_step: Callable[[], None] = lambda: None,
    keep_sent: bool = False,
) -> dict[str, SiteMachine]:
    """Run a job to its end and return every site's finished machine.

    Without `keys`, records link by their exact IDs. `models` are those of the earlier job, when
    records are being assigned. `on_step` is called as each step begins. With `keep_sent`, each
    machine keeps the matrices that it sent.
    """
    public = {site: Identity.generate().public for site in request.sites}
    plan = Plan(**request.model_dump(), job=secrets.token_hex(16), analyst="local", keys=public)
    keys = keys or {site: exact_keys(summary) for site, summary in summaries.items()}
    machines = direct_machines(plan, summaries, keys, models or {}, on_progress, keep_sent)
    threaded = bool(plan.partners) and len(summaries[plan.target].rows) >= _THREADED_RECORDS
    _relay(plan, machines, threaded, on_step)
    return machines


def _relay(
    plan: Plan, machines: Mapping[str, SiteMachine], threaded: bool, on_step: Callable[[], None]
) -> None:
    """Stand in for the coordinator's service: pass envelopes on until every site is done."""
    bytes_sent = dict.fromkeys(plan.sites, 0)
    posted: dict[str, bytes] = {}
    step = 0

    def advance(site: str) -> Outgoing:
        try:
            if not posted:
                return machines[site].start()
            inbox = coordinator.inbox(plan, site, posted.__getitem__, bytes_sent)
            return machines[site].receive(inbox)
        except JobError as error:
            raise JobError(error.reason, error.detail or error.reason.explain(site)) from None

    while True:
        on_step()
        if threaded:
            outgoing = for_each_site(advance, plan.sites)
        else:
            outgoing = {site: advance(site) for site in plan.sites}
        posted = {site: envelope.payload for site, envelope in outgoing.items()}
        kinds = [coordinator.admit(plan, step, site, posted[site]).kind for site in plan.sites]
        if coordinator.settle(kinds):
            return
        for site in plan.sites:
            bytes_sent[site] += len(posted[site])
        step += 1
