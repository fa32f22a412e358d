"""The contract of the service, which holds on SQLite and on PostgreSQL."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sa

from clearradius.request import assignment_request, build_request
from clearradius_coordinator import admin, protocol
from clearradius_coordinator.jobs import envelopes
from clearradius_coordinator.refusal import DatabaseDown
from clearradius_coordinator.store import database, schema
from clearradius_shared.api import Failure, State
from clearradius_shared.errors import Reason
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.messages import InboxHead, unframe
from clearradius_site.client.connection import JobEnded, Refused, Unauthorized, Unavailable
from support.coordinator import DONE, envelope, failure, read_elsewhere, running
from support.postgres import postgres_url  # noqa: F401
from support.steps import Step


@pytest.fixture(scope="module", params=["sqlite", pytest.param("pg", marks=pytest.mark.services)])
def shared(request, tmp_path_factory):
    url = request.getfixturevalue("postgres_url") if request.param == "pg" else ""
    folder = tmp_path_factory.mktemp("jobs")
    with running(folder, database=url, max_running_jobs=2, max_queued_jobs=2) as started:
        yield started


@pytest.fixture
def service(shared):
    yield shared
    for status in shared.analyst().jobs():
        if not status.state.ended:
            shared.analyst().cancel(status.plan.job)
    assert stored_steps(shared) == set()


def stored_steps(service):
    with service.database.transaction() as connection:
        return set(connection.scalars(sa.select(schema.chunks.c.step)))


def failure_of(service, plan):
    return service.analyst().status(plan.job, wait=10).failure


def test_the_signed_plan_survives_storage_and_transport(service):
    alpha = [[0, 0.1 + 0.2, 1e-17], [1 / 3, 0, 999.9999999999999], [5e-324, 2, 0]]
    plan = service.submit("zeta", "Ünï 文", "a", alpha=alpha, purpose='"quoted" \\ 😀')
    assert list(plan.tables) == ["zeta", "Ünï 文", "a"]
    assert plan.keys["a"] == service.member("a").me().keys
    assert plan.weights("zeta") == {"a": 1e-17, "Ünï 文": 0.1 + 0.2}
    service.restart()
    (active,) = service.member("a").work().jobs
    assert active.plan.digest == plan.digest


def test_inboxes_are_the_machines_and_come_with_the_post(service):
    plan = service.submit("a", "b", "c", alpha=[[0, 1, 1], [1, 0, 0], [0, 0, 0]])
    sent = dict.fromkeys(plan.sites, 0)
    with ThreadPoolExecutor(3) as threads:
        for step in range(6):
            posts = {site: envelope(plan, step, site) for site in plan.sites}
            sent = {site: sent[site] + len(posts[site]) for site in sent}
            replies = {
                site: threads.submit(service.member(site).exchange, plan.job, step, posts[site])
                for site in posts
            }
            for site, reply in replies.items():
                assert reply.result() == protocol.inbox(plan, site, posts.get, sent)
            assert stored_steps(service) == {step}
    service.play(plan, [6], lambda *_: DONE)
    status = service.analyst().status(plan.job)
    assert status.state == State.FINISHED
    assert status.sites["b"].bytes_sent == sent["b"] + len(DONE)
    assert service.member("a").work(wait=0).jobs == ()


def test_status_names_the_awaited_sites_and_a_late_inbox_can_be_fetched(service):
    plan = service.submit("a", "b", "c")
    site = service.member("b")
    assert site.exchange(plan.job, 0, envelope(plan, 0, "b"), wait=0.01) is None
    assert site.fetch(plan.job, 0, wait=0) is None
    status = service.analyst().status(plan.job)
    assert (status.phase, status.awaiting) == ("plan", ("a", "c"))
    service.play(plan, [0])
    assert b"sealed by a in step 0" in site.fetch(plan.job, 0)


def test_only_an_identical_repeat_is_accepted(service):
    plan = service.submit("a", "b")
    site, first = service.member("a"), envelope(plan, 0, "a", b"first")
    for settled in (False, True):
        assert [bool(site.exchange(plan.job, 0, first, 0)) for _ in range(2)] == [settled] * 2
        for body in (b"other", b"a longer one"):
            with pytest.raises(Refused, match="different envelope"):
                site.exchange(plan.job, 0, envelope(plan, 0, "a", body), 0)
        service.member("b").exchange(plan.job, 0, envelope(plan, 0, "b"), 0)
    service.play(plan, [1])
    for step in (0, 3):
        with pytest.raises(Refused, match="at step 2"):
            site.exchange(plan.job, step, envelope(plan, step, "a"), 0)


def test_the_last_post_can_be_repeated_after_the_job_has_finished(service):
    plan = service.submit("a", "b")
    service.finish(plan)
    site = service.member("a")
    assert site.exchange(plan.job, 4, DONE) == site.fetch(plan.job, 4) != b""
    with pytest.raises(JobEnded) as ended:
        site.exchange(plan.job, 4, failure(Reason.INTERNAL))
    assert ended.value.failure is None
    assert service.analyst().status(plan.job).state == State.FINISHED


def test_long_messages_are_relayed_across_a_restart_in_mid_upload(service, monkeypatch):
    monkeypatch.setattr(envelopes, "CACHE_BYTES", 1)
    plan = service.submit("a", "b")
    service.play(plan, range(Step.TAGS))
    lists = {site: np.random.default_rng(0).bytes(2_400_000 + ord(site)) for site in "ab"}
    posts = {site: envelope(plan, 2, site, lists[site], (300_000, 100_000)) for site in lists}
    service.member("a").exchange(plan.job, 2, posts["a"], 0)

    def put(offset):
        return service.raw("b").put(
            f"/v1/jobs/{plan.job}/steps/2",
            params={"offset": offset, "size": len(posts["b"])},
            content=posts["b"][offset : offset + CHUNK_BYTES],
        )

    assert [put(offset).status_code for offset in (CHUNK_BYTES, 10**7, 0)] == [409, 422, 202]
    service.restart()
    assert service.analyst().status(plan.job).awaiting == ("b",)
    assert put(CHUNK_BYTES).status_code == 202
    _, bodies = unframe(service.member("b").exchange(plan.job, 2, posts["b"]), InboxHead)
    assert bodies == [lists["a"]] * 2
    service.restart()
    service.play(plan, [Step.CONFIRM])
    progress = service.analyst().status(plan.job).sites["b"]
    assert (progress.records, progress.linked) == (300_000, 100_000)


def test_an_overlap_that_a_site_refuses_is_never_reported(service):
    plan = service.submit("a", "b")
    service.play(plan, range(Step.CONFIRM))
    assert service.analyst().status(plan.job).sites["b"].linked is None
    service.member("b").post_failure(plan.job, Step.CONFIRM, failure(Reason.MIN_OVERLAP))
    assert service.analyst().status(plan.job).sites["b"].linked is None


@pytest.mark.parametrize("step", [0, 1, 99])
def test_a_failure_at_any_step_ends_the_job_and_wakes_the_others(service, step):
    plan = service.submit("a", "b", "c")
    service.play(plan, [0])
    service.member("b").exchange(plan.job, 1, envelope(plan, 1, "b"), 0)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(service.member("a").exchange, plan.job, 1, envelope(plan, 1, "a"))
        while "a" in service.analyst().status(plan.job).awaiting:
            time.sleep(0.01)
        service.member("b").post_failure(plan.job, step, failure(Reason.STUDY))
        with pytest.raises(JobEnded, match="'b' has approved no study"):
            waiting.result(timeout=10)
    assert failure_of(service, plan) == Failure(party="b", reason=Reason.STUDY)


@pytest.mark.parametrize("junk", [b"junk", DONE, None], ids=["junk", "early end", "another's"])
def test_a_malformed_envelope_fails_the_job_naming_its_sender(service, junk):
    plan = service.submit("a", "b")
    with pytest.raises(JobEnded):
        service.member("b").exchange(plan.job, 0, junk or envelope(plan, 0, "a"))
    assert failure_of(service, plan) == Failure(party="b", reason=Reason.MALFORMED)


def test_jobs_queue_in_order_and_the_queue_is_bounded(service):
    plans = [service.submit("a", "b") for _ in range(4)]
    with pytest.raises(Unavailable, match="queue is full"):
        service.submit("a", "b")
    with pytest.raises(Refused, match="not started"):
        service.play(plans[2], [0])
    service.restart()
    site, analyst = service.member("a"), service.analyst()
    assert [analyst.status(plan.job).ahead for plan in plans] == [0, 0, 2, 3]
    before = site.work()
    assert site.work(before.tag, wait=0.01) == before
    with ThreadPoolExecutor(1) as threads:
        change = threads.submit(site.work, before.tag)
        assert analyst.cancel(plans[0].job).failure == Failure(party="ana", reason="cancelled")
        assert [job.plan for job in change.result(timeout=10).jobs] == plans[1:3]


def test_revocation_fails_the_job_even_if_the_name_joins_again(service):
    plan, other = service.submit("a", "gone"), service.submit("a", "b")
    old = service.members.pop("gone")
    admin.revoke(service.state, "gone")
    with old, pytest.raises(Unauthorized):
        old.me()
    later = service.submit("a", "gone")
    assert later.keys["gone"] != plan.keys["gone"]
    assert failure_of(service, plan) == Failure(party="gone", reason=Reason.REVOKED)
    assert [job.plan for job in service.member("a").work().jobs] == [other, later]


def test_requests_that_cannot_run_are_refused_by_name(service):
    plan = service.submit("a", "b")
    for absent in ("typo", "ana"):
        request = build_request({"a": "main", absent: "main"}, clusters=2, purpose="A test")
        with pytest.raises(Refused, match=f"No site named '{absent}'"):
            service.analyst().submit(request)
    with pytest.raises(Refused, match="your own finished jobs"):
        service.submit("a", "b", assign=plan.job)
    service.finish(plan)
    assignment = service.submit("a", "b", assign=plan.job)
    with pytest.raises(Refused, match="your own finished jobs"):
        service.analyst("rival").submit(assignment_request(assignment, ["a"]))
    assert service.submit("a", "b", assign="0" * 32).assign == "0" * 32


def test_a_silent_site_is_named_but_downtime_does_not_count(tmp_path):
    with running(tmp_path) as service:
        plan = service.submit("a", "b")
        service.member("a").exchange(plan.job, 0, envelope(plan, 0, "a"), 0)
        service.stop()
        settings = service.state / "coordinator.toml"
        settings.write_text(settings.read_text().replace("seconds = 3600", "seconds = 0.6"))
        time.sleep(0.7)
        restarted = time.time()
        service.start()
        status = service.analyst().status(plan.job, wait=10)
    assert status.failure == Failure(party="b", reason=Reason.DEADLINE)
    assert status.since.timestamp() >= restarted + 0.6


@pytest.mark.parametrize("end", ["finish", "cancel"])
def test_no_relayed_byte_is_left_in_any_file(coordinator, end):
    marker = random.Random(0).randbytes(16)
    plan = coordinator.submit("a", "b")

    def holders():
        return [path for path in coordinator.state.iterdir() if marker in read_elsewhere(path)]

    coordinator.play(plan, range(5), lambda *slot: envelope(*slot, marker * 40_000))
    assert holders()
    if end == "finish":
        coordinator.play(plan, [5], lambda *_: DONE)
    else:
        coordinator.analyst().cancel(plan.job)
    assert holders() == []


def test_data_that_a_backup_was_reading_is_erased_once_it_is_done(coordinator):
    plan = coordinator.submit("a", "b")
    coordinator.play(plan, [0])
    log = coordinator.state / "coordinator.db-wal"
    with coordinator.database.transaction() as backup:
        backup.exec_driver_sql("BEGIN")
        assert len(backup.execute(schema.chunks.select()).all()) == 2
        coordinator.analyst().cancel(plan.job)
        assert b"sealed by" in read_elsewhere(log)
    for _ in range(200):
        if b"sealed by" not in read_elsewhere(log):
            break
        time.sleep(0.05)
    assert b"sealed by" not in b"".join(map(read_elsewhere, coordinator.state.iterdir()))


@pytest.mark.parametrize("nearly", [False, True])
def test_a_full_disk_fails_the_job_by_name_and_the_next_one_runs(coordinator, monkeypatch, nearly):
    plan = coordinator.submit("a", "b")
    coordinator.play(plan, range(Step.LINK))
    if nearly:
        monkeypatch.setattr(database, "RESERVE_BYTES", 2**62)
    else:
        shrink = "PRAGMA max_page_count = 60"
        sa.event.listen(coordinator.database.engine, "checkout", lambda db, *_: db.execute(shrink))
    large = envelope(plan, Step.LINK, "a", bytes(3 * CHUNK_BYTES))
    with pytest.raises((Unavailable, JobEnded), match=r"coordinator'? has a full disk"):
        coordinator.member("a").exchange(plan.job, Step.LINK, large)
    with pytest.raises(JobEnded, match="'coordinator' has a full disk"):
        coordinator.member("a").exchange(plan.job, Step.LINK, large)
    coordinator.finish(later := coordinator.submit("a", "b"))
    assert coordinator.analyst().status(later.job).state == State.FINISHED
    with coordinator.database.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def test_a_commit_whose_answer_is_lost_is_picked_up_from_the_database(service, monkeypatch):
    plan = service.submit("a", "b")
    service.member("a").exchange(plan.job, 0, envelope(plan, 0, "a"), 0)
    store = service.server.service.scheduler.store
    add_chunk = store.add_chunk

    def lose_the_answer(*arguments):
        add_chunk(*arguments)
        raise DatabaseDown

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="database"):
        patch.setattr(store, "add_chunk", lose_the_answer)
        service.member("b").exchange(plan.job, 0, envelope(plan, 0, "b"))
    service.finish(plan)
    assert service.analyst().status(plan.job).state == State.FINISHED
