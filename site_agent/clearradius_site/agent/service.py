"""The agent: dials out, waits for work, and gives each job a thread."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import timedelta
from functools import partial

from stamina.instrumentation import set_on_retry_hooks

from clearradius_shared.api import Work
from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.plan import Plan
from clearradius_site.agent import retention
from clearradius_site.agent.backoff import Stopped, retry
from clearradius_site.agent.failures import log_failure
from clearradius_site.agent.forget import finish_forgetting
from clearradius_site.agent.release_service import ReleaseService
from clearradius_site.agent.runner import AgentContext, Runner
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.table_store import TableStore
from clearradius_site.numerics.blocks import dask_cluster, single_threaded_blas

log = logging.getLogger(__name__)
_TIDY_EVERY = timedelta(hours=1)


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
    set_on_retry_hooks([])  # Each retry is logged where its cause is known.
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
    with suppress(Stopped):
        for work in _offers(agent):
            offered = {active.plan.job for active in work.jobs}
            for job_id in set(threads) - offered:
                if not threads[job_id].is_alive():
                    del threads[job_id]
            for active in work.jobs:
                take(active.plan, active.step)


def _offers(agent: AgentContext) -> Iterator[Work]:
    """Yield the coordinator's list of this site's jobs at each poll, outlasting any outage."""
    tag = ""

    def poll() -> Work:
        # After an outage the first poll returns at once, so the log shows its end.
        return agent.connection.work(tag) if tag else agent.connection.work(wait=0)

    def always(error: Exception) -> bool:
        nonlocal tag
        tag = ""
        log.warning("%s", error, exc_info=None if isinstance(error, ClearRadiusError) else error)
        return True

    while True:
        work = retry(poll, agent.stopping, when=always)
        if not tag:
            log.info("Connected")
        tag = work.tag
        yield work


def _keep_house(agent: AgentContext, tables: list[str]) -> None:
    site = agent.site

    def attempt(what: str, chore: Callable[[], object]) -> None:
        try:
            chore()
        except Exception as error:
            if not agent.stopping.is_set():
                log_failure(log, f"{what} failed", error)

    def load(name: str) -> None:
        copy = agent.table_store.open(agent.table_store.current(name).copy)
        records = len(copy.summary.rows)
        groups = max((len(view.means) for view in copy.summary.views.values()), default=0)
        log.info("Table '%s' is ready: %d records in %d groups", name, records, groups)

    attempt("Setting disk space aside", site.hold_reserve)
    for name in tables:
        attempt(f"Reading the table '{name}'", partial(load, name))
    running = timedelta(0)
    while not agent.stopping.is_set():
        attempt("Forgetting records", partial(finish_forgetting, site))
        attempt("Deleting old results", partial(retention.expire, site, running))
        attempt("Unloading old tables", agent.table_store.drop_stale)
        # A reader of the database may have kept an ended job's key in its log.
        attempt("Emptying the database's log", site.database.scrub)
        agent.stopping.wait(_TIDY_EVERY.total_seconds())
        running = _TIDY_EVERY
