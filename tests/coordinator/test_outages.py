"""Whatever goes silent, stands idle or tells the wrong time, the coordinator keeps serving."""

import logging
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy as sa

from clearradius_coordinator import admin, log_limit
from clearradius_coordinator.jobs import presence
from clearradius_coordinator.store import database, members, schema
from clearradius_coordinator.web import listener
from clearradius_shared.api import Failure, State
from clearradius_shared.errors import Reason
from clearradius_site.client.connection import Unauthorized, Unavailable, enrol
from support.coordinator import made_up_keys, running
from support.owners import eventually
from support.postgres import postgres_url  # noqa: F401
from support.relays import relay_to


def readiness(coordinator):
    return httpx.get(f"{coordinator.url}/health/ready", trust_env=False, timeout=30).status_code


@pytest.mark.services
def test_a_silent_database_hangs_neither_requests_nor_shutdown(tmp_path, request, monkeypatch):
    url = sa.make_url(request.getfixturevalue("postgres_url"))
    monkeypatch.setattr("clearradius_coordinator.store.postgres.SILENCE_SECONDS", 2)
    with (
        relay_to(url.port) as relay,
        running(tmp_path, database=str(url.set(port=relay.port))) as coordinator,
        ThreadPoolExecutor(30) as threads,
    ):
        plan = coordinator.submit("a", "b")
        relay.silent = True
        assert set(threads.map(readiness, [coordinator] * 30)) == {503}
        relay.silent = False
        eventually(lambda: readiness(coordinator) == 200)
        coordinator.finish(plan)
        assert coordinator.analyst().status(plan.job).state == State.FINISHED
        relay.silent = True
        threads.submit(coordinator.stop).result(timeout=30)


@pytest.mark.services
def test_a_read_only_database_is_not_ready_and_logs_no_traceback(tmp_path, request, caplog):
    url = request.getfixturevalue("postgres_url")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)

    def set_read_only(value):
        with engine.connect() as connection:
            connection.exec_driver_sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
            connection.exec_driver_sql("SELECT pg_reload_conf()")

    with running(tmp_path, database=url) as coordinator:
        coordinator.member("c")
        analyst = coordinator.analyst("bo")
        set_read_only("on")
        eventually(lambda: readiness(coordinator) == 503)
        with pytest.raises(Unavailable, match="cannot use its database"):
            analyst.rotate()
        set_read_only("off")
        eventually(lambda: readiness(coordinator) == 200)
        analyst.rotate()
    assert "read-only" in repr([vars(record) for record in caplog.records])
    assert not [record for record in caplog.records if record.exc_info]


def test_a_read_only_sqlite_database_is_not_ready(coordinator):
    engine = coordinator.database.engine
    sa.event.listen(engine, "checkout", lambda db, *_: db.execute("PRAGMA query_only = ON"))
    assert readiness(coordinator) == 503


def is_closed(connection):
    """Wait until the server closes the connection, discarding what it sends."""
    try:
        while connection.recv(4096):
            pass
    except (ConnectionError, ssl.SSLError):
        pass
    return True


def test_connections_without_a_token_time_out_and_a_members_does_not(tmp_path, monkeypatch):
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    with running(tmp_path, "https") as coordinator, ExitStack() as stack:
        token = coordinator.member("a").credential.token
        monkeypatch.setattr(listener, "ANONYMOUS_SECONDS", 2)

        def connect(first_bytes=None):
            plain = socket.create_connection(("127.0.0.1", coordinator.port), timeout=30)
            if first_bytes is None:
                return stack.enter_context(plain)
            secure = stack.enter_context(unverified.wrap_socket(plain))
            secure.sendall(first_bytes)
            return secure

        request = f"GET /v1/me HTTP/1.1\r\nauthorization: Bearer {token}\r\n".encode()
        member = connect(request + b"\r\n")
        idle = [
            connect(),
            connect(b"GET /health/li"),
            connect(b"GET /health/live HTTP/1.1\r\n\r\n"),
            connect(b"POST /v1/enrol HTTP/1.1\r\ncontent-length: 9\r\n\r\n{"),
        ]
        assert all(map(is_closed, idle))
        member.sendall(request + b"connection: close\r\n\r\n")
        with member.makefile("rb") as replies:
            assert replies.read().count(b"HTTP/1.1 200") == 2


def test_idle_connections_make_room_for_members(tmp_path, monkeypatch):
    monkeypatch.setattr(listener, "MAX_ANONYMOUS_CONNECTIONS", 5)
    monkeypatch.setattr(listener, "ANONYMOUS_SECONDS", 3600)
    with running(tmp_path, "https") as coordinator, ExitStack() as stack:
        address = ("127.0.0.1", coordinator.port)
        idle = [stack.enter_context(socket.create_connection(address, 30)) for _ in range(40)]
        assert coordinator.member("a").me().name == "a"
        assert all(map(is_closed, idle[:35]))


def test_refused_requests_cannot_flood_the_log(coordinator, caplog, monkeypatch):
    for _ in range(log_limit.LINES_PER_MINUTE + 30):
        assert coordinator.raw().get("/nothing").status_code == 404
    assert coordinator.raw().get("/health/live").status_code == 200
    assert len(caplog.records) == log_limit.LINES_PER_MINUTE
    monkeypatch.setattr(log_limit, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 61))
    coordinator.raw().get("/nothing")
    eventually(lambda: getattr(caplog.records[-1], "suppressed", None) == 30)
    assert caplog.records[-1].levelno == logging.WARNING


def test_jobs_that_await_an_absent_site_hold_up_no_others(tmp_path, monkeypatch):
    monkeypatch.setattr(presence.Presence, "is_absent", lambda _, site: site == "away")
    with running(tmp_path, max_running_jobs=2) as coordinator:
        stalled = [coordinator.submit("a", "away") for _ in range(4)]
        others = [coordinator.submit("a", "b") for _ in range(3)]
        states = [coordinator.analyst().status(plan.job).state for plan in (*stalled, *others)]
    assert states == ["running"] * 2 + ["queued"] * 2 + ["running"] * 2 + ["queued"]


def test_a_site_is_present_while_it_waits_for_work(coordinator, monkeypatch):
    monkeypatch.setattr(presence, "ABSENT_AFTER_SECONDS", 0)
    is_absent = coordinator.server.service.scheduler.presence.is_absent
    site = coordinator.member("a")
    with ThreadPoolExecutor(1) as threads:
        threads.submit(site.work, site.work(wait=0).tag)
        eventually(lambda: not is_absent("a"))
        coordinator.submit("a", "b")
    eventually(lambda: is_absent("a"))


@contextmanager
def fast_clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(members, "time", SimpleNamespace(time=lambda: time.time() + 400 * 86_400))
        yield


def test_a_revocation_under_a_fast_clock_does_not_outlive_a_rejoin(coordinator):
    before = coordinator.submit("a", "b")
    coordinator.members.pop("b").close()
    with fast_clock():
        admin.revoke(coordinator.state, "b")
    after = coordinator.submit("a", "b")
    failure = coordinator.analyst().status(before.job, wait=20).failure
    assert failure == Failure(party="b", reason=Reason.REVOKED)
    assert coordinator.analyst().status(after.job).state == State.RUNNING


def test_a_fast_clock_neither_destroys_an_invite_nor_prolongs_one(coordinator, tmp_path):
    def join(invite, name):
        return enrol(invite, tmp_path / name, keys=made_up_keys())

    timely = coordinator.invite("timely")
    with fast_clock():
        postdated = coordinator.invite("postdated")
        with pytest.raises(Unauthorized, match="expired"):
            join(timely, "timely")
    assert join(timely, "timely").name == "timely"
    with pytest.raises(Unauthorized, match="future date"):
        join(postdated, "postdated")


def test_a_job_left_open_by_another_protocol_version_fails_by_name(coordinator):
    plan = coordinator.submit("a", "b")
    coordinator.stop()
    older = plan.model_copy(update={"protocol": plan.protocol - 1}).model_dump_json()
    store = database.Database(coordinator.state)
    with store.transaction() as connection:
        connection.execute(schema.jobs.update(), {"plan": older})
    store.close()
    coordinator.start()
    failure = coordinator.analyst().status(plan.job, wait=20).failure
    assert failure == Failure(party="coordinator", reason=Reason.UPGRADED)
