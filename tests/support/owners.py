"""Two sites whose agents run on threads of the test, against a real coordinator."""

import threading
import time
from contextlib import ExitStack

import numpy as np

from clearradius.request import build_request
from clearradius_site.agent.policy import settings, studies
from clearradius_site.agent.service import serve
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.table_store import TableStore

PURPOSE = "Subtypes"


def write_table(path, seed=0, records=range(90)):
    """Three separated clusters. A record's values do not depend on which others are written."""
    values = np.random.default_rng(seed).normal(size=(200, 2)) + 8 * (np.arange(200) % 3)[:, None]
    rows = [f"patient-{i:03},{values[i, 0]:.3f},{values[i, 1]:.3f}\n" for i in records]
    path.write_text("id,x,y\n" + "".join(rows))
    return path


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def files_holding(folder, secret):
    return [path for path in folder.rglob("*") if path.is_file() and secret in path.read_bytes()]


def drop_links(folder):
    """Make the site in `folder` link afresh in its next job."""
    for file in folder.glob("tables/*/link-*"):
        file.unlink()


class Owner:
    """`before_send(step)` is called in the job's thread before each attempt to post."""

    def __init__(self, folder, source, invite):
        self.site, self.source = Site.create(folder), source
        self.site.join(invite)
        settings.set_table(self.site.policy, "main", source, None, None)
        self.posted = []
        self.before_send = lambda step: None
        self._thread = None

    def approve(self, table="main", **terms):
        version = TableStore(self.site).reread(table)
        return studies.approve(
            self.site, self.site.policy.read(), studies.Terms(purpose=PURPOSE, **terms), version
        )

    def set(self, **rules):
        with self.site.policy.edit() as document:
            document.update(rules)

    def start(self):
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def stop(self):
        if self._thread:
            self._stopping.set()
            self._thread.join()

    def ended(self, job):
        def find():
            return [each for each in list_jobs(self.site, id=job) if each.state != "running"]

        return eventually(find)[0]

    def memberships(self, status):
        return (results.results_folder(self.site, status.plan.job) / "memberships.csv").read_text()

    def _serve(self):
        with Site(self.site.folder) as self.agent_site:
            connection = self.agent_site.connect()
            exchange = connection.exchange

            def watched(job, step, envelope, **options):
                self.before_send(step)
                self.posted.append((job, step, envelope))
                return exchange(job, step, envelope, **options)

            connection.exchange = watched
            self.agent_site.connect = lambda: connection
            serve(self.agent_site, self._stopping, write_files=False)


class Pair(ExitStack):
    """The target `clinic` and its partner `lab`, set up to accept `request()`."""

    def __init__(self, folder, coordinator):
        super().__init__()
        self.analyst = coordinator.analyst()
        self.clinic, self.lab = owners = [
            Owner(
                folder / name, write_table(folder / f"{name}.csv", seed), coordinator.invite(name)
            )
            for seed, name in enumerate(["clinic", "lab"])
        ]
        for owner, other in (owners, owners[::-1]):
            self.enter_context(owner.site)
            self.callback(owner.stop)
            settings.pin(owner.site.policy, other.site.name, other.site.identity.public.fingerprint)
            owner.set(analysts=[self.analyst.credential.name], targets=["clinic"])
            owner.approve()
            owner.start()

    def submit(self, lab_table="main", partner="lab", **options):
        options = {"purpose": PURPOSE, "clusters": 3, "starts": 1} | options
        request = build_request({"clinic": "main", partner: lab_table}, **options)
        return self.analyst.submit(request).plan.job

    def wait(self, job):
        eventually(lambda: self.analyst.status(job, wait=5).state.ended)
        return self.analyst.status(job)

    def run(self, **options):
        return self.wait(self.submit(**options))
