"""Real processes behind a recording proxy: what the network and the coordinator get to see."""

import hashlib
import re
import selectors
import socket
import socketserver
import struct
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import h11
import numpy as np
import polars as pl
import pytest

from clearradius.request import build_request
from clearradius.simulation.loopback import COORDINATOR, loopback
from clearradius_shared import limits
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel, EnvelopeHead, unframe
from clearradius_site.client.credential import Credential
from clearradius_site.summarise.ids import digests_of
from support.federation import blobs
from support.owners import eventually

SITES = ("clinic", "lab")
IDS = [f"PLANTED-{number:04}" for number in range(150)]
COLUMNS = ["planted_key", "planted_hiv_load", "planted_income"]
VALUES = {site: (blobs(seed, 150, 2) + 731).round(6) for seed, site in enumerate(SITES)}


class Recorder(socketserver.ThreadingTCPServer):
    """Keeps both directions of every connection that it passes on."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Relay)
        self.connections = []

    def in_front_of(self, url):
        self.upstream = ("127.0.0.1", urlsplit(url).port)
        return f"http://127.0.0.1:{self.server_address[1]}"


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections.append(kept := (bytearray(), bytearray()))
        with (
            suppress(OSError),
            socket.create_connection(self.server.upstream) as upstream,
            selectors.DefaultSelector() as ready,
        ):
            for source, sink, log in zip(
                ends := (self.request, upstream), ends[::-1], kept, strict=True
            ):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ready.register(source, selectors.EVENT_READ, (sink, log))
            while data := (key := ready.select()[0][0]).fileobj.recv(2**16):
                sink, log = key.data
                log += data
                sink.sendall(data)


@contextmanager
def recording():
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, args=(0.02,)).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()


def requests_in(stream):
    """Every byte of the stream belongs to one of the requests."""
    while stream:
        parser, body = h11.Connection(h11.SERVER), b""
        parser.receive_data(bytes(stream))
        request = parser.next_event()
        while isinstance(event := parser.next_event(), h11.Data):
            body += event.data
        yield request, body
        stream = parser.trailing_data[0]


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Three jobs that fail, one with an error that quotes the table; then three that finish."""
    folder = tmp_path_factory.mktemp("wire")
    files = {site: folder / f"planted_file_{site}.csv" for site in SITES}
    for site, file in files.items():
        rows = [f"{id},{x},{y}" for id, (x, y) in zip(IDS, VALUES[site], strict=True)]
        file.write_text("\n".join([",".join(COLUMNS), *rows, ""]))
    stored, failures = set(), {}

    def look(status):
        with suppress(FileNotFoundError):
            stored.update(files_in(federation.folder(COORDINATOR)).values())

    def cap_matrices(count):
        with federation.site("lab") as site, site.policy.edit() as policy:
            policy["max_matrices"] = count

    def run(**options):
        tables = dict.fromkeys(SITES, "main")
        request = build_request(tables, purpose="Trial", **{"clusters": 3} | options)
        try:
            federation.run(request, look)
        except JobError as error:
            failures[error.reason] = str(error)

    with (
        recording() as proxy,
        loopback(files, id_column=COLUMNS[0], write_files=(), via=proxy.in_front_of) as federation,
    ):
        clean = files["lab"].read_text()
        files["lab"].write_text(f"{clean}{IDS[7]},1,2\n")
        run()
        files["lab"].write_text(clean)
        run(clusters=limits.MAX_CLUSTERS, method="classic")
        cap_matrices(2)
        run(method="classic")
        cap_matrices(10**6)
        run(share_labels=True, max_rounds=3)
        run(method="classic", max_rounds=3)
        run(exact=True, max_rounds=2, starts=1)

        ledgers, tokens = {}, {}
        for name in SITES:
            with federation.site(name) as site:
                site.ledger.verify()
                ledgers[name] = site.ledger.entries()
            (credential,) = federation.folder(name).glob("credential*")
            tokens[f"Bearer {Credential.load(credential).token}".encode()] = name
        for name in SITES:
            federation.kill(name)
        yield SimpleNamespace(
            connections=proxy.connections,
            tokens=tokens,
            ledgers=ledgers,
            failures=failures,
            stored=stored,
            coordinator=federation.folder(COORDINATOR),
            lab=federation.folder("lab"),
        )


@pytest.fixture(scope="module")
def traffic(seen):
    """The envelopes by site, job and step, and every other request."""
    envelopes, others = defaultdict(list), []
    for sent, _ in seen.connections:
        for request, body in requests_in(sent):
            url = urlsplit(request.target.decode())
            step = re.fullmatch(r"/v1/jobs/(\w+)/steps/(\d+)", url.path)
            if step and request.method == b"PUT":
                site = seen.tokens[dict(request.headers)[b"authorization"]]
                envelopes[site, step[1], int(step[2])].append(body)
            else:
                others.append((request.method, url.path, body))
            assert parse_qs(url.query).keys() <= {"offset", "size", "wait", "tag", "limit"}
    return envelopes, others


def test_the_bytes_on_the_wire_are_the_ones_in_the_ledger(seen, traffic):
    envelopes, others = traffic
    on_the_wire = {
        (*where, len(body), hashlib.sha256(body).hexdigest())
        for where, bodies in envelopes.items()
        for body in bodies
    }
    in_ledgers = {
        (site, entry.job, entry.step, entry.size, entry.sha256)
        for site, entries in seen.ledgers.items()
        for entry in entries
    }
    assert on_the_wire == in_ledgers and len(in_ledgers) > 50
    # The rest is each site's enrolment, and polls without a body.
    with_content = [each[:2] for each in others if each[0] != b"GET" or each[2]]
    assert with_content == [(b"POST", "/v1/enrol")] * len(SITES)


def test_a_message_is_in_the_ledger_before_it_is_sent(pair):
    entered = []
    pair.lab.before_send = lambda step: entered.append(pair.lab.site.ledger.entries()[-1].sha256)
    assert not pair.run().failure
    assert entered == [hashlib.sha256(body).hexdigest() for _, _, body in pair.lab.posted]


def planted():
    """IDs, names and values, in each form that a careless build might send."""
    yield from (b"PLANTED", b"planted", "PLANTED".encode("utf-16-le"), b"PLANTED".hex().encode())
    for half in digests_of(pl.Series(IDS)).flat:
        yield from (half.tobytes(), half.tobytes().hex().encode())
    for values in VALUES.values():
        for value, centred in zip(values.flat, (values - np.median(values, 0)).flat, strict=True):
            yield from (
                f"{value:.6f}".encode(),
                struct.pack("<d", value),
                struct.pack("<d", centred),
            )


def joined(contents):
    """Without the empty space and the repeats that make up most of a database's snapshots."""
    return b"".join({piece for each in contents for piece in re.split(rb"\0{16,}", bytes(each))})


def found_in(contents):
    everything = joined(contents)
    return [secret for secret in planted() if secret in everything]


def test_nothing_planted_reaches_the_coordinators_traffic_files_or_log(seen):
    assert seen.failures.keys() == {
        Reason.TOO_FEW_RECORDS,
        Reason.MAX_MATRICES,
        Reason.TABLE_UNREADABLE,
    }
    assert IDS[7] in seen.failures[Reason.TABLE_UNREADABLE]
    at_rest = files_in(seen.coordinator)
    assert at_rest["process.log"]
    assert not found_in(stream for streams in seen.connections for stream in streams)
    assert not found_in([*at_rest.values(), *seen.stored])
    # The same search does find them where they belong.
    assert len(found_in(files_in(seen.lab).values())) > 2 * len(IDS)


def test_partitions_are_unreadable_on_the_wire(traffic):
    bodies = [body for label, body in parts(traffic) if label.address.channel == Channel.PARTITION]
    counts = np.bincount(np.frombuffer(b"".join(bodies), np.uint8), minlength=256)
    assert counts.mean() > 20 and counts.max() < 2 * counts.mean()


def parts(traffic):
    for bodies in traffic[0].values():
        head, contents = unframe(bodies[0], EnvelopeHead)
        yield from zip(head.labels, map(bytes, contents), strict=True)


def test_after_its_jobs_the_coordinator_holds_no_relayed_data(seen, traffic):
    traces = {
        trace for label, body in parts(traffic) for trace in (label.signature.encode(), body[-16:])
    }
    traces.discard(b"")

    def held(contents):
        everything = joined(contents)
        return any(trace in everything for trace in traces)

    assert held(seen.stored)
    eventually(lambda: not held(files_in(seen.coordinator).values()))
