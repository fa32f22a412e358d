"""The agent: dials out, waits for work, and gives each job a thread."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.plan import Plan
from clearradius_site.agent import outputs
from clearradius_site.agent.backoff import Backoff, Stopped
from clearradius_site.agent.journal import list_jobs
from clearradius_site.agent.runner import Runner, Workplace
from clearradius_site.agent.shelf import Shelf
from clearradius_site.agent.state import Site
from clearradius_site.numerics.blocks import dask_cluster, single_threaded_blas

log = logging.getLogger(__name__)
_TIDY_SECONDS = 3600


def serve(
    site: Site, stopping: threading.Event, *, shelf: Shelf | None = None, write_files: bool = True
) -> None:
    """Serve until `stopping` is set. Jobs are not waited for: the next start resumes them.

    Without `write_files`, a result's files are written only when they are asked for.
    """
    with ExitStack() as stack:
        stack.enter_context(site.serving())
        stack.enter_context(single_threaded_blas())  # once, rather than in every round
        policy = site.policy.read()
        if policy.dask_scheduler:
            stack.enter_context(dask_cluster(policy.dask_scheduler))
        connection = stack.enter_context(site.connect())
        stack.callback(stopping.set)
        place = Workplace(site, shelf or Shelf(site), connection, stopping, write_files)
        log.info("Serving as '%s' for %s", site.name, connection.credential.url)
        _start(partial(_dispatch, place))
        _start(partial(_keep_house, place, list(policy.tables)))
        stopping.wait()


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _dispatch(place: Workplace) -> None:
    threads: dict[str, threading.Thread] = {}

    def take(plan: Plan, step: int) -> None:
        if plan.job not in threads:
            threads[plan.job] = _start(partial(Runner(place, plan).run, step))

    # Also those that ended while this site was down: their keys are still to be deleted.
    for job in list_jobs(place.site, state="running"):
        take(job.plan, 0)
    tag, backoff = "", None
    with suppress(Stopped):
        while not place.stopping.is_set():
            try:
                # After an outage the first poll returns at once, so the log shows its end.
                work = place.connection.work(tag) if tag else place.connection.work(wait=0)
            except Exception as error:
                if not place.stopping.is_set():
                    log.warning("%s", error, exc_info=not isinstance(error, ClearRadiusError))
                tag, backoff = "", backoff or Backoff(place.stopping)
                backoff.pause()
                continue
            if not tag:
                log.info("Connected")
            tag, backoff = work.tag, None
            offered = {active.plan.job for active in work.jobs}
            for job_id in set(threads) - offered:
                if not threads[job_id].is_alive():
                    del threads[job_id]
            for active in work.jobs:
                take(active.plan, active.step)


def _keep_house(place: Workplace, tables: list[str]) -> None:
    def attempt(chore: Callable[[], object]) -> None:
        try:
            chore()
        except Exception as error:
            if not place.stopping.is_set():
                log.warning("%s", error, exc_info=not isinstance(error, ClearRadiusError))

    def load(name: str) -> None:
        copy = place.shelf.open(place.shelf.current(name).copy)
        records, groups = len(copy.table.values), len(copy.summary.views["joint"].means)
        log.info("Table '%s' is ready: %d records in %d groups", name, records, groups)

    attempt(place.site.database.scrub)
    attempt(place.site.hold_reserve)
    for name in tables:
        attempt(partial(load, name))
    while not place.stopping.is_set():
        attempt(partial(outputs.expire, place.site))
        attempt(place.shelf.drop_stale)
        place.stopping.wait(_TIDY_SECONDS)
