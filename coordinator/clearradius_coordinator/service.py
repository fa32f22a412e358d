"""Joins the event loop to the one thread that owns the database and the open jobs.

The loop only moves bytes and waits, so it stays responsive while that thread waits for the
database; and since one thread makes every change, nothing needs a lock.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import ParamSpec, TypeVar

from clearradius_coordinator.jobs.relay import Relay
from clearradius_coordinator.jobs.scheduler import Scheduler
from clearradius_coordinator.metrics import Metrics
from clearradius_coordinator.refusal import DatabaseDown, Refusal
from clearradius_coordinator.settings import Settings
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.jobs import Jobs
from clearradius_coordinator.store.members import Members
from clearradius_coordinator.store.proposals import Proposals
from clearradius_coordinator.store.releases import Releases
from clearradius_shared.api import Member, Role

UPKEEP_SECONDS = 0.5
# An idle agent polls every 25 s.
ONLINE_SECONDS = 60

P = ParamSpec("P")
T = TypeVar("T")
log = logging.getLogger(__name__)


class Service:
    """Holds a running coordinator's parts. Routes reach them through `run` and `poll`."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.metrics = Metrics()
        self.members = Members(database)
        self.proposals = Proposals(database)
        self.releases = Releases(database)
        self.scheduler = Scheduler(
            settings, Jobs(database), self.members, self.metrics, self.announce
        )
        self.relay = Relay(self.scheduler)
        self.closing = False
        self._worker = ThreadPoolExecutor(1, "coordinator")
        self._waiters: dict[asyncio.Event, str] = {}
        self._seen: dict[str, float] = {}
        self._save_seen_at = 0.0

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        upkeep = asyncio.create_task(self._maintain_forever())
        try:
            yield
        finally:
            upkeep.cancel()
            with suppress(Refusal):
                await self.run(self._save_seen)
            self._worker.shutdown()

    def close(self) -> None:
        """Answer every long-poll now, so that the server can stop."""
        self.closing = True
        for event in self._waiters:
            event.set()

    async def run(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Make a call on the one thread that may touch the database and the open jobs."""

        def guarded() -> T:
            try:
                return call(*args, **kwargs)
            except DatabaseDown:
                self.scheduler.reload()
                raise

        return await self._loop.run_in_executor(self._worker, guarded)

    async def poll(self, topic: str, check: Callable[[], T | None], wait: float) -> T | None:
        """Run `check` now and whenever `topic` is announced, until it answers or time is up."""
        until = self._loop.time() + wait
        event = asyncio.Event()
        self._waiters[event] = topic
        try:
            while (answer := await self.run(check)) is None and self._loop.time() < until:
                if self.closing:
                    raise Refusal("unavailable", "The coordinator is shutting down.")
                alarm = self._loop.call_at(until, event.set)
                await event.wait()
                alarm.cancel()
                event.clear()
            return answer
        finally:
            del self._waiters[event]

    def authenticate(self, token: str) -> Member | None:
        if member := self.members.authenticate(token):
            if member.name not in self._seen and not is_online(member):
                # `coordinator members` reads the database, and should show an arrival at once.
                self._save_seen_at = 0.0
            self._seen[member.name] = time.time()
        return member

    def everyone(self) -> list[Member]:
        """List the members, with the very latest times at which they were seen."""
        return [
            member.model_copy(update={"last_seen": datetime.fromtimestamp(seen, UTC)})
            if (seen := self._seen.get(member.name))
            else member
            for member in self.members.everyone()
        ]

    def sites(self) -> list[Member]:
        return [member for member in self.everyone() if member.role == Role.SITE]

    def announce(self, topic: str) -> None:
        """Wake the long-polls that wait on `topic`. Any thread may call this."""
        self._loop.call_soon_threadsafe(self._wake, topic)

    def _wake(self, topic: str) -> None:
        for event, awaited in self._waiters.items():
            if awaited == topic:
                event.set()

    async def _maintain_forever(self) -> None:
        while True:
            try:
                await self.run(self._maintain)
            except Refusal:
                # The database has logged its own failure, and should not do so too often.
                await asyncio.sleep(4 * UPKEEP_SECONDS)
            except Exception:
                log.exception("unexpected error")
            await asyncio.sleep(UPKEEP_SECONDS)

    def _maintain(self) -> None:
        self.scheduler.maintain()
        if time.monotonic() > self._save_seen_at:
            self._save_seen()

    def _save_seen(self) -> None:
        self._save_seen_at = time.monotonic() + ONLINE_SECONDS / 4
        if self._seen:
            self.members.record_seen(self._seen)
        self._seen.clear()


def is_online(member: Member) -> bool:
    if member.revoked or member.last_seen is None:
        return False
    # A time far in the future was read from a wrong clock.
    return abs(time.time() - member.last_seen.timestamp()) < ONLINE_SECONDS
