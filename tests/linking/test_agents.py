"""Links at running agents: kept, limited, resumed and forgotten."""

import threading

import polars as pl
import pytest

from clearradius_shared.errors import Reason
from clearradius_shared.progress import Stage
from clearradius_site.agent.backoff import Stopped
from clearradius_site.agent.forget import forget
from clearradius_site.protocol import intersection, psi
from support.coordinator import running
from support.federation import blobs
from support.owners import Pair, drop_links, eventually
from support.people import some_people, write_people

KEPT_LINK_STEPS = 2


@pytest.fixture
def pair(tmp_path):
    with running(tmp_path / "coordinator") as coordinator, Pair(tmp_path, coordinator) as pair:
        yield pair


def link(pair):
    """Run a job that only links. Return its refusal, or its overlap and whether it linked anew."""
    status = pair.run(link_only=True)
    for owner in (pair.clinic, pair.lab) if not status.failure else ():
        owner.ended(status.plan.job)
    if status.failure:
        return status.failure.party, status.failure.reason
    return status.sites["lab"].linked, status.step > KEPT_LINK_STEPS


def link_files(owner):
    return list(owner.site.folder.rglob("link-*"))


def test_a_link_outlives_restarts_but_not_a_forgotten_record(pair):
    assert link(pair) == (90, True)
    for owner in (pair.clinic, pair.lab):
        owner.stop()
        owner.start()
    assert link(pair) == (90, False)
    for left, owner, record in [(89, pair.lab, "patient-003"), (88, pair.clinic, "patient-004")]:
        assert link_files(owner)
        forget(owner.site, [record])
        assert not link_files(owner)
        assert [link(pair), link(pair)] == [(left, True), (left, False)]
    pair.lab.set(min_overlap=89)
    assert link(pair) == ("lab", Reason.MIN_OVERLAP)


@pytest.mark.parametrize("site", ["clinic", "lab"])
def test_listed_ids_are_counted_over_the_study_in_both_directions(pair, site):
    owner = getattr(pair, site)
    owner.set(max_listed=179)
    assert [link(pair), link(pair)] == [(90, True), (90, False)]
    drop_links(pair.lab.site.folder)
    assert link(pair) == (site, Reason.MAX_LISTED)
    # The list that was refused does not count.
    owner.set(max_listed=180)
    assert link(pair) == (90, True)


def test_jobs_submitted_together_link_once(pair):
    pair.lab.set(max_listed=90)
    jobs = [pair.submit(), pair.submit(link_only=True), pair.submit(link_only=True)]
    assert [pair.wait(job).failure for job in jobs] == [None] * 3


def test_a_restart_between_batches_repeats_no_work_and_progress_is_shown(pair, monkeypatch):
    monkeypatch.setattr(intersection, "BATCH_POINTS", 30)
    blinded, blind = [], psi.blind
    monkeypatch.setattr(
        psi, "blind", lambda keys, *rest: blinded.extend(keys) or blind(keys, *rest)
    )
    stopped = {pair.clinic: threading.Event(), pair.lab: threading.Event()}

    def stop_at(owner, at):
        def before_send(step):
            if step == at and not stopped[owner].is_set():
                stopped[owner].set()
                raise Stopped

        owner.before_send = before_send

    stop_at(pair.clinic, 3)
    stop_at(pair.lab, 4)
    job, shown = pair.submit(link_only=True), []
    for owner, event in stopped.items():
        eventually(event.is_set)
        shown.append(pair.analyst.status(job).progress)
        owner.stop()
        owner.start()
    assert pair.wait(job).sites["lab"].linked == 90
    assert len(blinded) == 2 * 90
    assert [(each.stage, each.done, each.total) for each in shown] == [
        (Stage.LINKING, 18, 90),
        (Stage.LINKING, 36, 90),
    ]


def test_forgetting_eligibility_and_assignment_work_when_linking_by_person(pair):
    def serve(people):
        for seed, owner in enumerate((pair.clinic, pair.lab)):
            values = pl.DataFrame(3 * blobs(seed, 80, 2), ["x", "y"], orient="row")
            own_ids = pl.format(f"{owner.site.name}{{}}", (pl.int_range(80) + 7 * seed) % 80)
            details = some_people(80).select("given_name", "surname", "birth_date", id=own_ids)
            write_people(owner.source, details.hstack(values)[people])
            owner.approve()

    serve(slice(0, 50))
    fitted = pair.run()
    assert fitted.sites["lab"].linked == 50
    pair.lab.ended(fitted.plan.job)
    assert "lab7," in pair.lab.memberships(fitted) and "clinic" not in pair.lab.memberships(fitted)
    forget(pair.lab.site, ["lab7"])
    assert link(pair) == (49, True)
    serve(slice(0, 80))
    (pair.lab.site.folder / "ok.txt").write_text("".join(f"lab{i}\n" for i in range(70)))
    pair.lab.set(eligible="ok.txt")
    pair.lab.approve()
    assigned = pair.run(assign=fitted.plan.job)
    assert (assigned.failure, assigned.sites["lab"].linked) == (None, 69)
