"""The agent's job logic and the coordinator's store, joined by a seeded, faulty network.

Only HTTP is replaced. Each job runs on a thread, but one thread moves at a time and a seed decides
which, so a schedule that fails can be run again.
"""

import random
import threading
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from queue import SimpleQueue

import stamina

from clearradius_coordinator.jobs.relay import Relay
from clearradius_coordinator.jobs.scheduler import Scheduler
from clearradius_coordinator.metrics import Metrics
from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.settings import Settings
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.jobs import Chunk, Jobs, Slot
from clearradius_coordinator.store.members import Members
from clearradius_shared.api import Enrolment, Role, hash_secret
from clearradius_site.agent.backoff import Stopped
from clearradius_site.agent.policy import settings, studies
from clearradius_site.agent.runner import AgentContext, Runner
from clearradius_site.agent.state import Site
from clearradius_site.agent.table_store import TableStore
from clearradius_site.client.connection import JobEnded, Refused, Unavailable

PURPOSE = "Chaos"
_MOST_EVENTS = 5000


@dataclass
class Request:
    site: str
    job: str
    step: int | None = None
    """None asks for the job's status."""
    envelope: bytes | None = None
    answer: SimpleQueue | None = None
    """None once nobody waits for the reply."""


class Line:
    """Stands in for a site's `Connection`. A call hands control back to the schedule."""

    def __init__(self, site, turns):
        self._site, self._turns = site, turns

    def exchange(self, job, step=None, envelope=None):
        answer = SimpleQueue()
        self._turns.put(Request(self._site, job, step, envelope, answer))
        reply = answer.get()
        if isinstance(reply, BaseException):
            raise reply
        return reply

    status = fetch = post_failure = exchange


class Chaos(ExitStack):
    def __init__(self, folder, files):
        super().__init__()
        self.enter_context(stamina.set_testing(True, attempts=_MOST_EVENTS))  # It never pauses.
        self.faults = Counter()
        self._rate, self._random, self._dead = 0, random.Random(), False
        self._turns, self._flying = SimpleQueue(), []
        self._settings, self._metrics = Settings.for_url("http://127.0.0.1"), Metrics()
        self.database = self.enter_context(closing(Database(folder)))
        self._enrolled = Members(self.database)
        self._analyst = self._enrol("analyst", Role.ANALYST)
        self.sites = {name: self.enter_context(Site.create(folder / name)) for name in files}
        self._members = {name: self._set_up(name, files[name]) for name in files}
        self._table_stores = {name: TableStore(site) for name, site in self.sites.items()}
        for site in self.sites.values():
            self._make_mortal(site.database, "site", 0.03)
        self._make_mortal(self.database, "coordinator", 0.1)
        self._start_coordinator()

    def run(self, request, seed=0, rate=0):
        """Run one job until all is quiet, with each fault striking at about `rate`."""
        self._random.seed(seed)
        self._plan = self._scheduler.submit(self._analyst, request).plan
        self._rate = rate
        for name in request.sites:
            self._start_site(name)
        for _ in range(_MOST_EVENTS):
            if not any(each.answer for each in self._flying):
                break
            # Any message in flight may come next, so each can be delayed for any time.
            self._move(self._flying.pop(self._random.randrange(len(self._flying))))
        else:
            raise AssertionError(f"The job hangs with seed {seed}.")
        self._rate = 0
        while self._flying:
            self._move(self._flying.pop())
        self._scheduler.maintain()
        return self._scheduler.find(self._analyst, self._plan.job)

    @contextmanager
    def _calm(self):
        rate, self._rate = self._rate, 0
        yield
        self._rate = rate

    def _strikes(self, fault, weight=1.0):
        struck = self._random.random() < self._rate * weight
        self.faults[fault] += struck
        return struck

    def _move(self, request):
        if not request.answer and self._strikes("delay", 8):
            self._flying.append(request)
        elif self._strikes("lost request"):
            self._reply(request, Unavailable("The request was lost."))
        elif request.answer and self._strikes("duplicate"):
            self._flying += [request, Request(**vars(request) | {"answer": None})]
        else:
            reply = self._serve(request)
            if self._strikes("lost reply"):
                self._reply(request, Unavailable("The reply was lost."))
            elif request.answer and self._strikes("site killed while waiting", 0.15):
                self._reply(request, Stopped())
            elif reply is None and request.answer and not self._strikes("poll timed out"):
                self._flying.append(Request(**vars(request) | {"envelope": None}))
            else:
                self._reply(request, reply)

    def _serve(self, request):
        member, job, step = self._members[request.site], request.job, request.step
        try:
            if step is None:
                return self._scheduler.status(self._scheduler.find(member, job))
            if data := request.envelope:
                self._relay.post(member, Chunk(Slot(job, step, member.name), 0, len(data), data))
            inbox = self._relay.inbox(member, job, step)
            return inbox and inbox.data
        except Refusal as refusal:
            return (JobEnded if refusal.problem.code == "ended" else Refused)(refusal.problem)
        except Stopped:
            self._start_coordinator()
            return Unavailable("The coordinator died.")

    def _reply(self, request, reply):
        if request.answer:
            self._dead = isinstance(reply, Stopped)
            request.answer.put(reply)
            self._await(request.site)

    def _await(self, name):
        """Let a site run until it calls the coordinator, ends or dies."""
        if request := self._turns.get():
            self._flying.append(request)
        elif self._dead:
            self._start_site(name)

    def _start_site(self, name):
        line = Line(name, self._turns)
        place = AgentContext(
            self.sites[name], self._table_stores[name], line, threading.Event(), False
        )
        with self._calm():
            step = self._scheduler.find(self._analyst, self._plan.job).step

        def take_part():
            try:
                Runner(place, self._plan).run(step)
            finally:
                self._turns.put(None)

        self._dead = False
        threading.Thread(target=take_part, daemon=True).start()
        self._await(name)

    def _start_coordinator(self):
        members, jobs = Members(self.database), Jobs(self.database)
        self._scheduler = Scheduler(self._settings, jobs, members, self._metrics, lambda _: None)
        self._relay = Relay(self._scheduler)

    def _make_mortal(self, database, party, weight):
        """The party may die just before any commit, or just after."""
        transaction = database.transaction

        def perhaps_die(moment):
            if self._strikes(f"{party} killed {moment} a commit", weight):
                self._dead = True
                raise Stopped

        @contextmanager
        def mortal(**options):
            with transaction(**options) as connection:
                yield connection
                perhaps_die("before")
            perhaps_die("after")

        database.transaction = mortal

    def _enrol(self, name, role, keys=None):
        code = self._enrolled.invite([name], role, 60)[name]
        return self._enrolled.enrol(Enrolment(code=code, token_hash=hash_secret(name), keys=keys))

    def _set_up(self, name, source):
        site = self.sites[name]
        site.name = name
        settings.set_table(site.policy, "main", source, None, None)
        for other in self.sites.keys() - {name}:
            settings.pin(site.policy, other, self.sites[other].identity.public.fingerprint)
        with site.policy.edit() as policy:
            policy.update(analysts=["analyst"], targets=list(self.sites), max_matrices=10**9)
        terms = studies.Terms(purpose=PURPOSE, max_jobs=10**9)
        studies.approve(site, site.policy.read(), terms, TableStore(site).current("main"))
        return self._enrol(name, Role.SITE, site.identity.public)
