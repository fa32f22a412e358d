"""Durable state: what is kept for a restart, and what is gone afterwards."""

import hashlib
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest
from sqlalchemy import update

from clearradius_shared.errors import Reason
from clearradius_site.agent import journal, table_store
from clearradius_site.agent.backoff import Stopped
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import schema
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.client.connection import Unavailable
from support.owners import drop_links, eventually, files_holding, write_table
from support.steps import Step


def crash_at(pair, owner, step):
    """Start a job, and stop `owner` between recording its message of `step` and sending it."""
    reached = threading.Event()

    def crash(now):
        if now == step:
            reached.set()
            raise Stopped

    owner.before_send = crash
    job = pair.submit()
    eventually(reached.is_set)
    owner.stop()
    owner.before_send = lambda step: None
    return job


def assert_sent_what_the_ledger_holds(owner):
    entered = [(each.job, each.step, each.sha256) for each in owner.site.ledger.entries()]
    posted = [(job, step, hashlib.sha256(data).hexdigest()) for job, step, data in owner.posted]
    assert sorted(set(posted)) == sorted(entered)
    assert owner.site.ledger.verify().number == len(entered)


@pytest.mark.parametrize("row_bytes", [journal._ROW_BYTES, 0], ids=["rows", "files"])
def test_a_restart_at_any_step_gives_the_undisturbed_result(pair, monkeypatch, row_bytes):
    monkeypatch.setattr(journal, "_ROW_BYTES", row_bytes)
    pair.run(link_only=True)
    calm = pair.run()
    last = pair.lab.site.ledger.entries()[-1].step
    for step in [*range(Step.ROUNDS + 2), last]:
        owner = (pair.clinic, pair.lab)[(step + bool(row_bytes)) % 2]
        if step < Step.ROUNDS:
            drop_links(owner.site.folder)
        job = crash_at(pair, owner, step)
        owner.start()
        assert pair.clinic.memberships(pair.wait(job)) == pair.clinic.memberships(calm)
        assert pair.clinic.ended(job).state == pair.lab.ended(job).state == "finished"
    assert_sent_what_the_ledger_holds(pair.clinic)
    assert_sent_what_the_ledger_holds(pair.lab)


def test_a_job_resumes_on_its_own_version_of_a_table_that_changed(pair):
    calm = pair.run()
    job = crash_at(pair, pair.lab, Step.ROUNDS)
    write_table(pair.lab.source, seed=7)
    pair.lab.approve()
    pair.lab.start()
    assert pair.clinic.memberships(pair.wait(job)) == pair.clinic.memberships(calm)


def test_an_outage_is_outlasted_with_the_same_bytes(pair):
    outages = [Step.LINK] * 3

    def flaky(step):
        if outages and step == outages[-1]:
            raise Unavailable(f"Outage {outages.pop()}.")

    pair.lab.before_send = flaky
    assert pair.run().failure is None
    assert not outages
    assert_sent_what_the_ledger_holds(pair.lab)


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ({"software": "clearradius 0.0"}, Reason.DIVERGED),
        ({"processor": "abacus"}, Reason.OTHER_PROCESSOR),
    ],
)
def test_a_replay_that_differs_sends_only_a_failure_that_names_the_cause(pair, before, reason):
    job = crash_at(pair, pair.lab, Step.ROUNDS)
    with pair.lab.site.database.transaction() as connection:
        connection.execute(update(schema.steps).filter_by(step=Step.LINK).values(plain_digest=""))
        connection.execute(update(schema.jobs).values(before))
    posted = len(pair.lab.posted)
    pair.lab.start()
    assert pair.wait(job).failure.reason == reason
    assert len(pair.lab.posted) == posted + 1
    assert all(value in pair.lab.ended(job).detail for value in before.values())


def test_a_second_agent_on_a_copy_of_the_folder_is_named(pair, tmp_path):
    pair.lab.stop()
    shutil.copytree(pair.lab.site.folder, tmp_path / "copy")
    pair.lab.start()
    job = crash_at(pair, pair.lab, Step.ROUNDS)
    pair.lab.site = pair.enter_context(Site(tmp_path / "copy"))
    pair.lab.start()
    assert pair.wait(job).failure.reason == Reason.OUT_OF_STEP


def test_a_reader_of_the_database_holds_up_no_job(pair):
    with closing(sqlite3.connect(pair.lab.site.folder / "site.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM jobs").fetchall()
        job = pair.submit()
        assert pair.wait(job).failure is None
        assert pair.lab.ended(job).state == "finished"
        assert not pair.lab.site.database.scrub()
    assert pair.lab.site.database.scrub(patient=True)


@pytest.mark.parametrize("ending", ["finished", "cancelled while down", "refused"])
def test_the_key_and_messages_are_gone_from_disk_however_a_job_ends(pair, monkeypatch, ending):
    monkeypatch.setattr(journal, "_ROW_BYTES", 1000)
    clinic = pair.clinic
    job = crash_at(pair, clinic, Step.ROUNDS)
    secrets = [list_jobs(clinic.site)[0].job_key, *(data[-32:] for *_, data in clinic.posted)]
    held = [secret for secret in secrets if files_holding(clinic.site.folder, secret)]
    assert secrets[0] in held and len(held) > 2 and any(clinic.site.spool.iterdir())
    if ending == "cancelled while down":
        pair.analyst.cancel(job)
    if ending == "refused":
        clinic.set(analysts=[])
    clinic.start()
    pair.wait(job)
    assert clinic.ended(job).state == ("finished" if ending == "finished" else "failed")
    assert not [secret for secret in held if files_holding(clinic.site.folder, secret)]
    assert not any(clinic.site.spool.iterdir())


def test_a_job_id_is_used_once(pair):
    job = crash_at(pair, pair.lab, Step.LINK)
    journal.Journal(pair.lab.site, list_jobs(pair.lab.site)[0].plan).end(None)
    pair.lab.start()
    assert pair.wait(job).failure.reason == Reason.JOB_REUSED
    assert pair.lab.ended(job).state == "finished"


def test_a_full_database_ends_the_job_by_name_and_the_next_one_runs(pair):
    def limit_pages(pages):
        with pair.lab.agent_site.database.transaction() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    pair.lab.before_send = lambda step: limit_pages(1)
    assert pair.run(starts=8).failure.reason == Reason.DISK_FULL
    pair.lab.before_send = lambda step: None
    limit_pages(10**6)
    assert pair.run().failure is None
    assert_sent_what_the_ledger_holds(pair.lab)


def test_concurrent_jobs_on_two_tables_reuse_what_was_prepared(pair, monkeypatch, tmp_path):
    with pair.lab.site.policy.edit() as policy:
        policy["tables"]["half"] = {"source": str(write_table(tmp_path / "h.csv", 2, range(45)))}
    pair.lab.approve("half")
    monkeypatch.delattr(table_store, "read_table")
    monkeypatch.delattr(table_store, "summarise")
    jobs = [pair.submit(lab_table=table) for table in ("main", "half") * 2]
    statuses = [pair.wait(job) for job in jobs]
    assert [status.failure for status in statuses] == [None] * 4
    assert [status.sites["lab"].linked for status in statuses] == [90, 45, 90, 45]
