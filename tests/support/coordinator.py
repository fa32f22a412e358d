"""A real coordinator on loopback, and sites that speak to it with made-up envelopes."""

import secrets
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager

import httpx

from clearradius.request import build_request
from clearradius_coordinator import admin
from clearradius_coordinator.server import open_server
from clearradius_shared.api import Role
from clearradius_shared.messages import (
    EnvelopeHead,
    Label,
    Phase,
    RecordCounts,
    Status,
    addresses_from,
    frame,
)
from clearradius_shared.plan import PublicKeys
from clearradius_shared.progress import Progress, Stage
from clearradius_site.client.connection import Connection, enrol
from support.steps import Step

DONE = frame(EnvelopeHead(kind="done"))


class Coordinator:
    """uvicorn in a thread. `stop` and `start` keep the state folder and the port."""

    def __init__(self, folder, scheme="http", **settings):
        self.folder, self.state = folder, folder / "coordinator"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"{scheme}://127.0.0.1:{self.port}"
        admin.init(self.state, self.url, **settings)
        self.members = {}
        self._running = ExitStack()
        self._raw = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=30)

    def start(self):
        server = self._running.enter_context(open_server(self.state))
        self.server, self.app, self.database = server, server.config.app, server.service.database
        thread = threading.Thread(target=server.run)
        thread.start()
        self._running.callback(thread.join)
        self._running.callback(setattr, server, "should_exit", True)

    def stop(self):
        self._running.close()

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        for client in (self._raw, *self.members.values()):
            client.close()
        self.stop()

    def raw(self, name=None):
        """A bare HTTP client, with the token of the member `name`."""
        token = name and self.members[name].credential.token
        self._raw.headers = {"authorization": f"Bearer {token}"} if name else {}
        return self._raw

    def invite(self, name, role=Role.SITE, **options):
        return admin.invite(self.state, name, role, **options)

    def credential_path(self, name):
        return self.folder / "members" / name.encode().hex()[:100] / "credential.json"

    def member(self, name, role=Role.SITE, **options):
        """The connection of a member, which is enrolled on first use."""
        if name not in self.members:
            keys = made_up_keys() if role == Role.SITE else None
            enrol(self.invite(name, role), self.credential_path(name), keys=keys, **options)
            self.members[name] = Connection(self.credential_path(name))
        return self.members[name]

    def analyst(self, name="ana"):
        return self.member(name, Role.ANALYST)

    def operator(self, name="olu"):
        return self.member(name, Role.OPERATOR)

    def submit(self, *sites, **options):
        """Enrol `sites` and return the plan of a new job among them."""
        for site in sites:
            self.member(site)
        # In one study, a job would wait for the links of the one before.
        options = {"clusters": 3, "purpose": f"Test {secrets.token_hex(4)}", **options}
        return self.analyst().submit(build_request(dict.fromkeys(sites, "main"), **options)).plan

    def play(self, plan, steps, make=None):
        """Post every site's envelope in each of `steps`, without waiting for inboxes."""
        for step in steps:
            for site in plan.sites:
                self.member(site).exchange(plan.job, step, (make or envelope)(plan, step, site), 0)

    def finish(self, plan):
        self.play(plan, range(Step.ROUNDS))
        self.play(plan, [Step.ROUNDS], lambda *_: DONE)


@contextmanager
def running(folder, scheme="http", **settings):
    coordinator = Coordinator(folder, scheme, **settings)
    coordinator.start()
    try:
        yield coordinator
    finally:
        coordinator.close()


def read_elsewhere(path):
    """Closing a file in this process would drop the locks that SQLite holds on it."""
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


def made_up_keys():
    return PublicKeys(signing=secrets.token_hex(32), sealing=secrets.token_hex(32))


def envelope(plan, step, site, body=None, counts=None):
    """Well formed, as far as a coordinator can tell."""
    phase = Phase.ROUNDS if step >= Step.ROUNDS else Phase.LINK if step else Phase.PLAN
    owed = addresses_from(plan, phase, site)
    labels = tuple(Label(address=address, step=step, signature="0" * 128) for address in owed)
    stages = {Phase.PLAN: Stage.SIGNING, Phase.LINK: Stage.LINKING, Phase.ROUNDS: Stage.CLUSTERING}
    status = Status(
        counts=counts and RecordCounts(records=counts[0], linked=counts[1]),
        progress=Progress(stage=stages[phase]) if site == plan.target else None,
        round=max(0, step - Step.CONFIRM) if site == plan.target else 0,
    )
    body = f"sealed by {site} in step {step}".encode() if body is None else body
    return frame(EnvelopeHead(kind="parts", labels=labels, status=status), [body] * len(labels))


def failure(reason):
    return frame(EnvelopeHead(kind="failure", reason=reason))
