"""Real processes that are killed, run out of disk or never return, in every phase of a job."""

import errno
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from clearradius.demo.datasets import write_demo_tables
from clearradius.request import build_request
from clearradius.simulation.loopback import COORDINATOR, loopback
from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.client.credential import Credential
from support.owners import drop_links, eventually
from support.steps import Step
from support.traps import Relay

pytestmark = pytest.mark.faults

SITES = TARGET, PARTNER, _ = ("minerals", "phenols", "colour")
REQUEST = build_request(dict.fromkeys(SITES, "main"), purpose="Faults", clusters=3)
PHASES = ("plan", "link", "tags", "confirm", "rounds", "end")


class Trial:
    """A federation behind a relay, and what its job gives when nothing goes wrong."""

    def __init__(self, federation, relay):
        self.federation, self._relay = federation, relay
        self._last_step = federation.run(REQUEST).step
        assert self._last_step > Step.ROUNDS + 1
        self._undisturbed = self._outcome()

    @contextmanager
    def job_held(self, party, phase, *, answered=False):
        """Submit the job and hold the party's message (for the coordinator, the target's)."""
        steps = dict(
            zip(PHASES, [*range(Step.ROUNDS), Step.ROUNDS + 1, self._last_step], strict=True)
        )
        folder = self.federation.folder(TARGET if party == COORDINATOR else party)
        token = Credential.load(folder / "credential.json").token
        trap = self._relay.set_trap(token, steps[phase], answered=answered)
        self._submit()
        with trap.holding():
            yield

    def assert_finishes(self):
        self.federation.wait(self.federation.job)
        assert self._outcome() == self._undisturbed
        self._assert_intact()

    def assert_fails(self, party, reason):
        job = self.federation.job
        with pytest.raises(JobError):
            self.federation.wait(job)
        failure = self.federation.analyst.status(job).failure
        assert failure.explain() == reason.explain(party.removeprefix("the "))

    def assert_recovers(self):
        eventually(lambda: not any(self._running_jobs(name) for name in SITES))
        self._submit()
        self.assert_finishes()

    def _submit(self):
        """Every job links afresh, so that each has the same steps."""
        drop_links(self.federation.folder(TARGET))
        self.federation.submit(REQUEST)

    def _outcome(self):
        """The target's file, and every site's memberships and entries in its ledger."""
        federation = self.federation
        found = [(federation.results_folder(TARGET) / "memberships.csv").read_text()]
        for name in SITES:
            with federation.site(name) as site:
                sent = [(each.step, each.matrices) for each in site.ledger.entries(federation.job)]
            found += [sent, federation.result(name).memberships.tolist()]
        return found

    def _running_jobs(self, name):
        with self.federation.site(name) as site:
            return list_jobs(site, state="running")

    def _assert_intact(self):
        """Ledgers verify, databases are sound, and no key or relayed byte outlives its job."""
        for name in SITES:
            with self.federation.site(name) as site:
                site.ledger.verify()
                assert not any(job.job_key for job in list_jobs(site))
            assert self._ask(name, "PRAGMA integrity_check") == "ok"
        assert self._ask(COORDINATOR, "PRAGMA integrity_check") == "ok"
        eventually(lambda: self._ask(COORDINATOR, "SELECT count(*) FROM chunks") == 0)

    def _ask(self, party, query):
        (file,) = self.federation.folder(party).glob("*.db")
        with closing(sqlite3.connect(file)) as database:
            return database.execute(query).fetchone()[0]


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    files = write_demo_tables(tmp_path_factory.mktemp("tables"))
    with Relay() as relay, loopback(files, via=relay.via, write_files=[TARGET]) as federation:
        yield Trial(federation, relay)


@pytest.mark.parametrize("answered", [False, True], ids=["envelope in flight", "inbox in flight"])
@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("party", [COORDINATOR, TARGET, PARTNER])
def test_a_job_survives_sigkill(trial, party, phase, answered):
    with trial.job_held(party, phase, answered=answered):
        trial.federation.kill(party)
    trial.federation.restart(party)
    trial.assert_finishes()


def test_a_job_survives_everyone_being_killed_at_once(trial):
    with trial.job_held(TARGET, "rounds"):
        for party in (COORDINATOR, *SITES):
            trial.federation.kill(party)
    for party in (*SITES, COORDINATOR):
        trial.federation.restart(party)
    trial.assert_finishes()


@contextmanager
def stopped(federation, party):
    federation.kill(party)
    try:
        yield federation.folder(party)
    finally:
        federation.restart(party)


@contextmanager
def on_a_small_disk(federation, party, scratch):
    """Move a party's state folder to a file system of its own; yields a function that fills it."""

    def fill():
        with pytest.raises(OSError) as full, (folder / "ballast").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**16))
        assert full.value.errno == errno.ENOSPC
        return folder / "ballast"

    with stopped(federation, party) as folder:
        shutil.copytree(folder, scratch / "before")
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "small", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("mounting a small file system takes root on Linux")
        shutil.copytree(scratch / "before", folder, dirs_exist_ok=True)
    try:
        yield fill
    finally:
        with stopped(federation, party):
            (folder / "ballast").unlink(missing_ok=True)
            shutil.copytree(folder, scratch / "after")
            subprocess.run(["umount", folder], check=True)
            shutil.rmtree(folder)
            shutil.copytree(scratch / "after", folder)


@pytest.mark.parametrize("party", [COORDINATOR, TARGET, PARTNER])
def test_a_full_disk_is_named_and_corrupts_nothing(trial, party, tmp_path):
    with on_a_small_disk(trial.federation, party, tmp_path) as fill:
        with trial.job_held(party, "rounds"):
            ballast = fill()
        trial.assert_fails(party, Reason.DISK_FULL)
        ballast.unlink()
        trial.assert_recovers()

        fill()
        with pytest.raises(ClearRadiusError, match="has a full disk"):
            trial.federation.wait(trial.federation.submit(REQUEST))
        ballast.unlink()
        trial.assert_recovers()


def test_a_site_that_never_returns_is_named(trial):
    def set_deadline(seconds):
        with stopped(trial.federation, COORDINATOR) as folder:
            file = folder / "coordinator.toml"
            file.write_text(re.sub(r"(deadline_seconds =).*", rf"\1 {seconds}", file.read_text()))

    federation = trial.federation
    with trial.job_held(PARTNER, "rounds"):
        federation.kill(PARTNER)
    eventually(lambda: federation.analyst.status(federation.job).awaiting == (PARTNER,))
    set_deadline(0.5)
    trial.assert_fails(PARTNER, Reason.DEADLINE)
    set_deadline(3600)
    federation.restart(PARTNER)
    trial.assert_recovers()
