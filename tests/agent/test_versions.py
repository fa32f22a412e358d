"""Table versions, withdrawn consent and retention."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import update

from clearradius_shared.errors import InputError, Reason
from clearradius_site.agent import retention
from clearradius_site.agent.forget import forget
from clearradius_site.agent.policy import settings
from clearradius_site.agent.store import results, schema
from clearradius_site.agent.store.table_versions import live_versions
from clearradius_site.agent.table_store import TableStore
from clearradius_site.tables import Table, description_path
from support.owners import files_holding, write_table
from support.steps import Step


def group_means(owner):
    table_store = TableStore(owner.site)
    copy = table_store.open(table_store.current("main").copy)
    means = copy.summary.views["joint"].means[copy.summary.groups]
    return dict(zip(copy.table.ids.gather(copy.summary.rows), map(tuple, means), strict=True))


def stored_ids(site):
    return {each for folder in site.copies.iterdir() for each in Table.load(folder).ids}


def test_a_changed_table_waits_for_approval_and_a_resaved_one_does_not(pair):
    first = pair.clinic.memberships(pair.run()).splitlines()
    write_table(pair.clinic.source, 0, reversed(range(90)))
    assert pair.clinic.memberships(pair.run()).splitlines()[:0:-1] == first[1:]
    write_table(pair.clinic.source, 0, range(93))
    assert pair.run().failure.reason == Reason.TABLE_CHANGED
    assert pair.clinic.approve().number == 2
    assert len(pair.clinic.memberships(pair.run()).splitlines()) == 1 + 93


def test_a_half_saved_file_does_not_regroup_the_records(pair):
    before = group_means(pair.lab)
    write_table(pair.lab.source, 1, range(20))
    assert pair.run().failure.reason == Reason.TABLE_CHANGED
    write_table(pair.lab.source, 1)
    assert pair.run().failure is None
    write_table(pair.lab.source, 1, range(20))
    group_means(pair.lab)
    write_table(pair.lab.source, 1, range(92))
    assert before.items() < group_means(pair.lab).items()


def test_a_description_edited_after_approval_decides_the_columns(pair):
    def features():
        table_store = TableStore(pair.lab.site)
        table = table_store.open(table_store.current("main").copy).table
        return [feature.name for feature in table.encoding.features]

    description_path(pair.lab.source).write_text('ignore = ["y"]')
    assert pair.run().failure.reason == Reason.TABLE_CHANGED
    pair.lab.approve()
    assert features() == ["x"]
    description_path(pair.lab.source).unlink()
    assert features() == ["x", "y"]


def test_a_query_is_run_again_only_when_the_owner_approves(pair, tmp_path):
    def add(records):
        with closing(sqlite3.connect(tmp_path / "lab.db")) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS results (id, x)")
            rows = [(f"patient-{i:03}", 8 * (i % 3) + i / 100) for i in records]
            connection.executemany("INSERT INTO results VALUES (?, ?)", rows)

    source = tmp_path / "query.table.toml"
    source.write_text(
        f'[sql]\nurl = "sqlite:///{tmp_path}/lab.db"\nquery = "SELECT * FROM results"'
    )
    settings.set_table(pair.lab.site.policy, "main", source, None, None)
    add(range(60))
    pair.lab.approve()
    add(range(60, 70))
    forget(pair.lab.site, ["patient-007"])
    assert pair.run().sites["lab"].records == 59
    pair.lab.approve()
    assert pair.run().sites["lab"].records == 69


def test_only_eligible_records_are_offered(pair):
    (pair.lab.site.folder / "ok.txt").write_text("".join(f"patient-{i:03}\n" for i in range(60)))
    pair.lab.set(eligible="ok.txt")
    pair.lab.approve()
    assert pair.run().sites["lab"].records == 60
    (pair.lab.site.folder / "ok.txt").write_text("".join(f"patient-{i:03}\n" for i in range(59)))
    assert pair.run().failure.reason == Reason.TABLE_CHANGED


def test_a_running_job_outlives_a_longer_eligible_list_but_not_a_shorter_one(pair):
    def allow(count):
        (pair.lab.site.folder / "ok.txt").write_text(
            "".join(f"patient-{i:03}\n" for i in range(count))
        )

    allow(60)
    pair.lab.set(eligible="ok.txt")
    pair.lab.approve()
    pair.lab.before_send = lambda step: allow({Step.LINK: 61, Step.CONFIRM: 59}.get(step, 60))
    assert pair.run().failure.reason == Reason.TABLE_CHANGED
    assert [entry.kind for entry in pair.lab.site.ledger.entries()] == ["parts"] * 4 + ["failure"]


def test_new_records_are_assigned_with_the_stored_models(pair):
    fitted = pair.run()
    for seed, owner in enumerate((pair.clinic, pair.lab)):
        write_table(owner.source, seed, range(90, 150))
        owner.approve()
    assigned = pair.run(assign=fitted.plan.job)

    def clusters(status):
        return [line.split(",")[1] for line in pair.clinic.memberships(status).splitlines()[1:]]

    assert clusters(assigned) == clusters(fitted)[:60]
    results.discard(pair.lab.site, fitted.plan.job)
    assert pair.run(assign=fitted.plan.job).failure.reason == Reason.NO_MODEL


@pytest.mark.parametrize("name", ["clinic", "lab"])
def test_forgetting_removes_a_record_everywhere_and_changes_no_other(pair, name):
    owner, gone = getattr(pair, name), "patient-007"
    old = pair.run()
    write_table(owner.source, 0, [7, *range(90)])
    assert gone in owner.ended(pair.run().plan.job).detail
    write_table(owner.source, int(name == "lab"), range(91))
    owner.approve()
    new = pair.run()
    owner.ended(new.plan.job)
    before = [owner.memberships(status).splitlines() for status in (old, new)]
    means, (version,) = group_means(owner), live_versions(owner.site)
    assert files_holding(owner.site.folder, gone.encode())

    done = forget(owner.site, [f" {gone} ", "nobody"])

    assert (done.found, done.results) == ({gone}, 2)
    assert not files_holding(owner.site.folder, gone.encode())
    assert gone not in stored_ids(owner.site)
    for lines, status in zip(before, (old, new), strict=True):
        assert owner.memberships(status).splitlines() == [x for x in lines if gone not in x]
    assert set(group_means(owner).values()) <= set(means.values())
    (after,) = live_versions(owner.site)
    assert (after.id, after.matrices, after.approved) == (version.id, version.matrices, True)
    # The source still holds the record; reading it again needs no new approval.
    owner.source.touch()
    assert pair.run().sites[name].records == 90


def test_forgetting_stops_a_running_job(pair):
    def withdraw_consent(step):
        if step == Step.ROUNDS:
            forget(pair.lab.site, ["patient-007"])

    pair.lab.before_send = withdraw_consent
    assert pair.run().failure.reason == Reason.TABLE_CHANGED
    assert [entry.step for entry in pair.lab.site.ledger.entries() if entry.kind == "parts"] == [
        *range(Step.ROUNDS + 1)
    ]


def test_retention_deletes_old_results_and_the_copy_that_only_they_needed(pair):
    site, old = pair.clinic.site, pair.run()
    pair.clinic.memberships(old)
    write_table(pair.clinic.source, 0, range(1, 90))
    pair.clinic.approve()
    new = pair.run()
    retention.expire(site)
    assert "patient-000" in stored_ids(site)
    with site.database.transaction() as connection:
        long_ago = update(schema.jobs).values(started="2020-01-01T00:00:00+00:00")
        connection.execute(long_ago.filter_by(id=old.plan.job))
    retention.expire(site)
    assert "patient-000" not in stored_ids(site)
    assert not files_holding(site.folder, b"patient-000")
    assert not results.model_file(site, old.plan.job).exists()
    with pytest.raises(InputError, match="has no result"):
        pair.clinic.memberships(old)
    assert pair.clinic.memberships(new)
