"""The agent: dials out, waits for work, and gives each job a thread."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial

from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.plan import Plan
from clearradius_site.agent import retention
from clearradius_site.agent.backoff import Backoff, Stopped
from clearradius_site.agent.release_service import ReleaseService
from clearradius_site.agent.runner import AgentContext, Runner
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.table_store import TableStore
from clearradius_site.numerics.blocks import dask_cluster, single_threaded_blas

log = logging.getLogger(__name__)
_TIDY_SECONDS = 3600


def serve(
    site: Site,
    stopping: threading.Event,
    *,
    table_store: TableStore | None = None,
    write_files: bool = True,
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
        agent = AgentContext(
            site, table_store or TableStore(site), connection, stopping, write_files
        )
        log.info("Serving as '%s' for %s", site.name, connection.credential.url)
        releases = ReleaseService(site, connection, stopping)
        _start(releases.run)
        _start(partial(_dispatch, agent, releases))
        _start(partial(_keep_house, agent, list(policy.tables)))
        stopping.wait()


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _dispatch(agent: AgentContext, releases: ReleaseService) -> None:
    threads: dict[str, threading.Thread] = {}

    def run(plan: Plan, step: int) -> None:
        Runner(agent, plan).run(step)
        releases.release_what_is_due()

    def take(plan: Plan, step: int) -> None:
        if plan.job not in threads:
            threads[plan.job] = _start(partial(run, plan, step))

    # Also those that ended while this site was down: their keys are still to be deleted.
    for job in list_jobs(agent.site, state="running"):
        take(job.plan, 0)
    tag, backoff = "", None
    with suppress(Stopped):
        while not agent.stopping.is_set():
            try:
                # After an outage the first poll returns at once, so the log shows its end.
                work = agent.connection.work(tag) if tag else agent.connection.work(wait=0)
            except Exception as error:
                if not agent.stopping.is_set():
                    log.warning("%s", error, exc_info=not isinstance(error, ClearRadiusError))
                tag, backoff = "", backoff or Backoff(agent.stopping)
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


def _keep_house(agent: AgentContext, tables: list[str]) -> None:
    def attempt(chore: Callable[[], object]) -> None:
        try:
            chore()
        except Exception as error:
            if not agent.stopping.is_set():
                log.warning("%s", error, exc_info=not isinstance(error, ClearRadiusError))

    def load(name: str) -> None:
        copy = agent.table_store.open(agent.table_store.current(name).copy)
        records = len(copy.summary.rows)
        groups = max((len(view.means) for view in copy.summary.views.values()), default=0)
        log.info("Table '%s' is ready: %d records in %d groups", name, records, groups)

    attempt(agent.site.database.scrub)
    attempt(agent.site.hold_reserve)
    for name in tables:
        attempt(partial(load, name))
    while not agent.stopping.is_set():
        attempt(partial(retention.expire, agent.site))
        attempt(agent.table_store.drop_stale)
        agent.stopping.wait(_TIDY_SECONDS)
