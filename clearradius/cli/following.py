"""Follows a job, and puts its status into words."""

import sys
from collections.abc import Sequence
from datetime import datetime, timedelta

from clearradius.cli import terminal
from clearradius.cli.progress import progress_display
from clearradius.cli.terminal import say
from clearradius.client import Client, Job, JobFailed
from clearradius_shared.api import JobStatus, State
from clearradius_shared.formats import counted, duration
from clearradius_shared.plan import Linking

# After this long in one step, the line says whom the job is waiting for.
PATIENCE = timedelta(seconds=3)
REMINDER = timedelta(seconds=30)


def show_cost(job: Job) -> None:
    """Print the job's greatest cost on standard error, so that a script captures its ID alone."""
    costs = ", ".join(f"{count:,} at '{site}'" for site, count in job.cost.items() if count)
    line = f"Cost in matrices, at most: {costs}." if costs else "Cost: no matrix leaves any site."
    print(terminal.printable(line), file=sys.stderr)


def watch(client: Client, prefix: str) -> None:
    """Show a job's progress until it ends, and then its outcome. Raises if the job fails."""
    with progress_display() as show:
        for news in client.follow(prefix):
            if not isinstance(news, JobStatus):
                show(f"{news} Trying again.")
            elif not news.state.ended:
                is_moving = news.as_of - news.since < PATIENCE
                show(news.progress if news.progress and is_moving else _headline(news))
    assert isinstance(news, JobStatus)
    _show_outcome(news)


def _headline(status: JobStatus) -> str:
    # In whole reminders, so that a log gets a line twice a minute rather than twice a second.
    waited = (status.as_of - status.since) // REMINDER * REMINDER
    since = f"since {_clock(status.since)}" + (f" ({duration(waited)})" if waited else "")
    return f"{status.stage.capitalize()}: waiting for {_awaited(status)} {since}"


def _awaited(status: JobStatus) -> str:
    if status.state == State.QUEUED:
        return counted(status.ahead, "earlier job")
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
        raise JobFailed(status)
    took = f"Finished in {duration(status.since - status.submitted_at)}."
    where = f" The result is at '{plan.target}': its owner runs 'clearradius site results'."
    say(took if isinstance(plan.kind, Linking) else took + where)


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
            _remark(job),
        )
        for job in jobs
    ]
    terminal.table(("JOB", "SUBMITTED", "STATE", "TARGET", "PURPOSE", ""), rows)


def _remark(job: JobStatus) -> str:
    if job.failure:
        return job.failure.explain()
    return "" if job.state.ended else _headline(job)
