"""A real coordinator and agents on loopback, with durable writes: latency, traffic and memory."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from generated import write_sites
from measuring import approve_and_link, by_stem, request_for
from relay import Relay

from clearradius.simulation.loopback import COORDINATOR, Federation, loopback
from clearradius_shared.api import JobStatus
from clearradius_site.client.credential import Credential
from study import OPTIONS

CLUSTERS = 5
ROUND_TRIP = 0.1
QUEUED_JOBS = 50
SITE_COUNTS, RECORDS = (3, 50), 20_000


def over_the_network(folder: Path) -> Iterator[list[str]]:
    """Time jobs of three sites and 1,000 records, without and with a delay in the network."""
    files = write_sites(folder, 1000, 10, CLUSTERS, apart=1)
    plain = request_for(files, clusters=CLUSTERS)
    yield ["Job", "Steps", "On loopback", f"With {1000 * ROUND_TRIP:.0f} ms round trips"]
    with Relay() as relay, loopback(by_stem(files), write_files=(), via=relay.via) as federation:
        first = federation.run(plain)
        yield ["A study's first, which links", str(first.step + 1), job_seconds(first), ""]
        for name, request in {"Plain": plain, "Whole study": request_for(files, **OPTIONS)}.items():
            direct = federation.run(request)
            relay.one_way = ROUND_TRIP / 2
            delayed = federation.run(request)
            relay.one_way = 0
            yield [name, str(direct.step + 1), job_seconds(direct), job_seconds(delayed)]
        queued = [federation.submit(plain) for _ in range(QUEUED_JOBS)]
        ended = [federation.wait(job) for job in queued]
        span = max(status.since for status in ended) - ended[0].submitted_at
        yield [f"{QUEUED_JOBS} plain jobs at once", "", f"{span.total_seconds():.2f} s", ""]


def by_number_of_sites(folder: Path) -> Iterator[list[str]]:
    """Count one partner's bytes on the wire in a plain job, and each party's peak memory."""
    yield [
        "Sites",
        "Time",
        "Partner sends",
        "Receives",
        "Its memory",
        "Target's",
        "Coordinator's",
    ]
    for count in SITE_COUNTS:
        files = write_sites(folder, RECORDS, 10, CLUSTERS, apart=1, sites=count)
        request = request_for(files, clusters=CLUSTERS)
        partner = request.partners[0]
        with (
            Relay() as relay,
            loopback(by_stem(files), methods=["joint"], write_files=(), via=relay.via) as parties,
        ):
            approve_and_link(parties, request)
            token = Credential.load(parties.folder(partner) / "credential.json").token
            before = relay.traffic(token)
            status = parties.wait(parties.submit(request))
            traffic = np.subtract(relay.traffic(token), before)
            peaks = [
                peak_memory(parties, party) for party in (partner, request.target, COORDINATOR)
            ]
        yield [
            str(count),
            job_seconds(status),
            *(f"{size / 1e3:,.0f} kB" for size in traffic),
            *peaks,
        ]


def job_seconds(status: JobStatus) -> str:
    return f"{(status.since - status.submitted_at).total_seconds():.2f} s"


def peak_memory(federation: Federation, party: str) -> str:
    """Read a process's peak resident memory, which only Linux records."""
    status = Path(f"/proc/{federation.pid(party)}/status").read_text()
    kibibytes = int(re.search(r"VmHWM:\s+(\d+)", status)[1])
    return f"{kibibytes / 1024:.0f} MiB"
