"""The time by which a site deletes things, which no single reading of the clock moves far."""

import json
from datetime import UTC, datetime, timedelta

from clearradius_shared.files import write_private
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.jobs import list_jobs

_TOLERANCE = timedelta(hours=1)
# A jump is believed once the agent has run with it for this long, which outlasts a weekend.
PROBATION = timedelta(days=3)


def system_time() -> datetime:
    return datetime.now(UTC)


def start_time(site: StateFolder) -> str:
    """Return the time to record for a new job, which a slow clock cannot make look old."""
    return max(system_time(), _stored(site)[0]).isoformat(timespec="seconds")


def advance(site: StateFolder, running: timedelta) -> datetime:
    """Return a time that has surely come, given how long the agent ran since the last call."""
    trusted, doubted = _stored(site)
    now = system_time()
    trusted, doubted = trusted + running, doubted + running
    if abs(now - trusted) <= _TOLERANCE or doubted >= PROBATION:
        trusted, doubted = now, timedelta(0)
    state = {"version": 1, "trusted": trusted.isoformat(), "doubted": doubted.total_seconds()}
    write_private(site.clock_file, json.dumps(state).encode())
    return min(trusted, now)


def _stored(site: StateFolder) -> tuple[datetime, timedelta]:
    """Return the trusted time, and for how long the system's clock has disagreed with it."""
    try:
        state = json.loads(site.clock_file.read_bytes())
        return datetime.fromisoformat(state["trusted"]), timedelta(seconds=state["doubted"])
    except FileNotFoundError:
        starts = [datetime.fromisoformat(job.started) for job in list_jobs(site)]
        return min([system_time(), *starts[-1:]]), timedelta(0)
