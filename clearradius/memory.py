"""Runs a job in one process, through the same machines, seals and routing as a deployment."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from clearradius_coordinator import protocol as coordinator
from clearradius_shared.errors import JobError
from clearradius_shared.messages import Step
from clearradius_shared.plan import JobRequest, Plan
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.machine import SiteMachine
from clearradius_site.protocol.release import Outgoing
from clearradius_site.summary.summary import Summary

Item = TypeVar("Item")
Value = TypeVar("Value")

# With fewer records than this, threads only contend for the interpreter.
_THREADED_RECORDS = 200_000


@dataclass(frozen=True)
class Member:
    summary: Summary
    model: StoredModel | None = None


def side_by_side(work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Each site's work on its own thread, with results and errors in the order given."""
    threads = ThreadPoolExecutor(8, "clearradius-site")
    try:
        return list(threads.map(work, items))
    finally:
        threads.shutdown(wait=False)  # an error or Ctrl-C need not wait for other large tables


def set_up(
    request: JobRequest, members: Mapping[str, Member], job_key: bytes | None = None
) -> tuple[Plan, dict[str, SiteMachine]]:
    identities = {site: Identity.generate() for site in request.sites}
    keys = {site: identity.public for site, identity in identities.items()}
    plan = Plan(**request.model_dump(), job=secrets.token_hex(16), analyst="local", keys=keys)
    job_key = job_key or secrets.token_bytes(32)
    return plan, {
        site: SiteMachine(
            plan, site, identity, members[site].summary, job_key=job_key, model=members[site].model
        )
        for site, identity in identities.items()
    }


def run_in_memory(
    request: JobRequest,
    members: Mapping[str, Member],
    on_step: Callable[[int], None] = lambda step: None,
) -> dict[str, SiteMachine]:
    """Every site's finished machine."""
    plan, machines = set_up(request, members)
    sent = dict.fromkeys(plan.sites, 0)
    posted: dict[str, bytes] = {}
    step = int(Step.PLAN)
    threaded = plan.partners and len(members[plan.target].summary.rows) >= _THREADED_RECORDS

    def advance(site: str) -> Outgoing:
        try:
            if not posted:
                return machines[site].start()
            inbox = coordinator.inbox(plan, step - 1, site, posted.__getitem__, sent)
            return machines[site].receive(inbox)
        except JobError as error:
            raise JobError(error.reason, error.detail or error.reason.explain(site)) from None

    while True:
        on_step(step)
        outgoing = side_by_side(advance, plan.sites) if threaded else list(map(advance, plan.sites))
        posted = {site: each.payload for site, each in zip(plan.sites, outgoing, strict=True)}
        kinds = [coordinator.admit(plan, step, site, posted[site]).kind for site in plan.sites]
        if coordinator.settle(kinds):
            return machines
        for site in plan.sites:
            sent[site] += len(posted[site])
        step += 1
