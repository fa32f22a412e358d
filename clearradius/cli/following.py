"""Finds a job, follows it, and puts its status into words."""

import re
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from clearradius.cli import terminal
from clearradius.cli.terminal import say
from clearradius_shared.api import JobStatus, State, duration
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_site.client.connection import Connection, Unavailable

POLL_SECONDS = 0.5
REMINDER = timedelta(seconds=30)


def find(connection: Connection, prefix: str) -> JobStatus:
    """The one job whose ID starts with `prefix`; without a prefix, the newest."""
    prefix = prefix.strip().lower()
    found = connection.jobs(2, prefix) if re.fullmatch("[0-9a-f]{0,32}", prefix) else []
    if not found:
        raise InputError(f"You have no job '{prefix}'." if prefix else "You have no jobs yet.")
    if prefix and len(found) > 1:
        raise InputError(f"Several jobs' IDs start with '{prefix}'; give more of it.")
    return found[0]


def watch(connection: Connection, prefix: str) -> None:
    """Outlasts any outage of the coordinator. Raises if the job fails."""
    status, shown = None, ""
    with terminal.progress() as progress:
        while status is None or not status.state.ended:
            try:
                if status is None:
                    status = find(connection, prefix)
                else:
                    status = connection.status(status.plan.job, POLL_SECONDS)
                line = _headline(status)
            except Unavailable as error:
                line = f"{error} Trying again."
                time.sleep(POLL_SECONDS)
            if line != shown and not (status and status.state.ended):
                progress(shown := line)
    _show_outcome(status)


def _headline(status: JobStatus) -> str:
    # In whole reminders, so that a log gets a line twice a minute rather than twice a second.
    waited = (status.as_of - status.since) // REMINDER * REMINDER
    since = f"since {_clock(status.since)}" + (f" ({duration(waited)})" if waited else "")
    return f"{status.stage.capitalize()}: waiting for {_awaited(status)} {since}"


def _awaited(status: JobStatus) -> str:
    if status.state == State.QUEUED:
        return f"{status.ahead} earlier job{'s' * (status.ahead != 1)}"
    return ", ".join(f"'{site}'" for site in status.awaiting)


def _clock(moment: datetime) -> str:
    return f"{moment.astimezone():%H:%M:%S}"


def _show_outcome(status: JobStatus) -> None:
    plan = status.plan
    rows = [
        (name, f"{site.records:,}", f"{site.linked:,}", f"{site.bytes_sent:,}")
        for name, site in status.sites.items()
        if site.records is not None
    ]
    if rows:
        terminal.table(("SITE", "RECORDS", "LINKED", "BYTES SENT"), rows)
    if status.failure:
        raise ClearRadiusError(f"The job failed: {status.failure.explain()}")
    took = f"Finished in {duration(status.since - status.submitted_at)}."
    where = f" The result is at '{plan.target}': its owner runs 'clearradius site results'."
    say(took if plan.link_only else took + where)


def show_jobs(jobs: Sequence[JobStatus]) -> None:
    if not jobs:
        say("No jobs yet.")
        return
    rows = [
        (
            job.plan.job[:8],
            f"{job.submitted_at.astimezone():%Y-%m-%d %H:%M}",
            job.state,
            job.plan.target,
            job.plan.purpose,
            _note(job),
        )
        for job in jobs
    ]
    terminal.table(("JOB", "SUBMITTED", "STATE", "TARGET", "PURPOSE", ""), rows)


def _note(job: JobStatus) -> str:
    if job.failure:
        return job.failure.explain()
    return "" if job.state.ended else _headline(job)
