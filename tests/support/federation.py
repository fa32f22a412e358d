"""A job in memory, one step at a time, through a coordinator that may tamper with inboxes."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from unittest import mock

import numpy as np
import polars as pl

from clearradius.request import build_request
from clearradius_coordinator import protocol as coordinator
from clearradius_shared.errors import JobError
from clearradius_shared.plan import Plan
from clearradius_site.outputs.conclude import conclude
from clearradius_site.protocol import release
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.links import LinkStore
from clearradius_site.protocol.machine import SiteMachine
from clearradius_site.protocol.sealing import SiteSeal
from clearradius_site.summarise.match_keys import exact_keys
from clearradius_site.tables import table_from_data

SITES = ("clinic", "lab", "registry")


def identity_of(site):
    return Identity(hashlib.sha512(site.encode()).digest())


def job_secret(site):
    return hashlib.sha256(site.encode()).digest()


def blobs(seed=0, records=120, columns=3):
    """Three clusters that overlap, so that some records are fuzzy."""
    random = np.random.default_rng(seed)
    return random.normal(size=(records, columns)) + 2.0 * (np.arange(records) % 3)[:, None]


def table_of(values, ids=None, columns="abcdefgh", encoding=None):
    frame = pl.DataFrame(values, schema=list(columns[: values.shape[1]]), orient="row")
    names = [f"r{number}" for number in (range(len(values)) if ids is None else ids)]
    table = table_from_data(frame, name="table", encoding=encoding)
    return replace(table, ids=pl.Series("id", names))


def plan_of(sites=SITES, job="0" * 32, **options):
    request = build_request(
        dict.fromkeys(sites, "main"), purpose="Test", **{"clusters": 3} | options
    )
    keys = {site: identity_of(site).public for site in sites}
    return Plan(**request.model_dump(), job=job, analyst="ana", keys=keys)


@dataclass
class Transcript:
    machines: dict
    plain: dict = field(default_factory=lambda: defaultdict(list))
    """Per site, the (step, channel, content) of each part before sealing, and its last words."""
    inboxes: dict = field(default_factory=dict)
    """By site and step, as they were delivered."""
    failure: tuple | None = None
    """The first site to fail, its step and its error."""

    def conclude(self, site, summary, table):
        return conclude(self.machines[site].outcome, summary, table)


def run_job(plan, summaries, *, models=None, shown=None, tamper=None, keys=None, stores=None):
    """`shown` gives some sites another plan; `tamper(transcript, site, step)` returns an inbox.

    The sites link afresh, unless `stores` hold the links of an earlier job.
    """

    def machine_of(site):
        own_plan, secret = (shown or {}).get(site, plan), job_secret(site)
        return SiteMachine(
            own_plan,
            site,
            summaries[site],
            keys[site] if keys else exact_keys(summaries[site]),
            seal=SiteSeal(own_plan, site, identity_of(site), secret),
            links=stores[site] if stores else LinkStore(site.encode()),
            secret=secret,
            model=(models or {}).get(site),
        )

    return run_machines(plan, {site: machine_of(site) for site in plan.sites}, tamper)


def run_machines(plan, machines, tamper=None):
    transcript, close = Transcript(machines), SiteSeal.close

    def recording(seal, address, step, content):
        transcript.plain[address.sender].append((step, address.channel, content))
        return close(seal, address, step, content)

    step, posted = 0, {}
    while True:
        for site, machine in machines.items():
            try:
                with mock.patch.object(SiteSeal, "close", recording):
                    inbox = transcript.inboxes.get((site, step - 1))
                    posted[site] = machine.receive(inbox) if step else machine.start()
            except JobError as error:
                posted[site] = release.failure(step, error.reason)
                transcript.failure = transcript.failure or (site, step, error)
            if posted[site].kind != "parts":
                transcript.plain[site].append((step, posted[site].kind, posted[site].payload))
        if any(each.kind != "parts" for each in posted.values()):
            return transcript
        for site in plan.sites:
            transcript.inboxes[site, step] = coordinator.inbox(
                plan, site, lambda sender: posted[sender].payload, {}
            )
        for site in plan.sites if tamper else ():
            transcript.inboxes[site, step] = tamper(transcript, site, step)
        step += 1
