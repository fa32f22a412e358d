"""A job is finished only when its result is stored, and a failure says nothing of exact rows."""

import errno
import threading
import time

import pytest

from clearradius.request import build_request
from clearradius_shared.errors import InputError, Reason
from clearradius_site.agent import runner
from clearradius_site.agent.store import results
from support.owners import PURPOSE, write_table


def fail_to_store(monkeypatch, name, errors):
    """Make the site raise each of `errors` in turn when it comes to store its result."""
    save, errors = results.save, iter(errors)

    def failing(site, *arguments):
        if site.name == name and (error := next(errors, None)):
            raise error
        save(site, *arguments)

    monkeypatch.setattr(results, "save", failing)


def test_a_site_that_runs_out_of_memory_tries_again(pair, monkeypatch):
    calm = pair.run()
    fail_to_store(monkeypatch, "clinic", [MemoryError(), OSError(errno.ENOMEM, "No memory")])
    assert pair.clinic.memberships(pair.run()) == pair.clinic.memberships(calm)


@pytest.mark.parametrize(
    ("name", "error", "reason"),
    [
        ("clinic", ValueError("patient-007 has an odd value"), Reason.NOT_STORED),
        ("lab", MemoryError(), Reason.OUT_OF_MEMORY),
        ("lab", OSError(errno.ENOSPC, "No space"), Reason.DISK_FULL),
    ],
)
def test_a_result_that_is_not_stored_fails_the_job(pair, monkeypatch, name, error, reason):
    earlier = pair.run().plan.job
    monkeypatch.setattr(runner, "_MEMORY_SECONDS", 0.001)
    fail_to_store(monkeypatch, name, [error] * 100)
    failure = pair.run().failure
    assert (failure.party, failure.reason) == (name, reason)
    with pytest.raises(InputError, match=f"has no result.*that has one is {earlier[:12]}"):
        results.find_result(getattr(pair, name).site, None)


def test_a_partners_fault_over_exact_rows_is_told_to_its_owner_alone(pair, monkeypatch, caplog):
    fail_to_store(monkeypatch, "lab", [ValueError("patient-007 has an odd value")])
    status = pair.run()
    assert status.failure is None
    assert "patient-007" in pair.lab.ended(status.plan.job).detail
    assert "ValueError" in caplog.text and "patient-007" not in caplog.text


def test_a_table_that_cannot_be_read_puts_no_id_in_the_log(pair, caplog):
    write_table(pair.lab.source, 1, [7, *range(90)])
    assert "patient-007" in pair.lab.ended(pair.run().plan.job).detail
    assert "site check" in caplog.text and "patient-007" not in caplog.text


def test_large_jobs_take_turns_to_compute(pair, monkeypatch):
    storing, overlaps = threading.Lock(), []
    conclude = runner.Runner._conclude

    def watched(self, *arguments):
        if self._site.name == "clinic":
            overlaps.append(not storing.acquire(blocking=False))
            time.sleep(0.3)
            storing.release()
        conclude(self, *arguments)

    monkeypatch.setattr(runner, "_LARGE_MEMBERSHIPS", 0)
    monkeypatch.setattr(runner.Runner, "_conclude", watched)
    jobs = [pair.submit() for _ in range(3)]
    assert [pair.wait(job).failure for job in jobs] == [None] * 3
    assert overlaps == [False] * 3


def test_a_job_at_one_site_uses_the_groups_unless_exact_jobs_are_allowed(pair):
    def failure(clusters):
        request = build_request({"clinic": "main"}, purpose=PURPOSE, clusters=clusters, starts=1)
        return pair.wait(pair.analyst.submit(request).plan.job).failure

    # The 90 records are in at most 18 groups.
    assert failure(3) is None
    assert failure(19).reason == Reason.TOO_FEW_RECORDS
    pair.clinic.set(allow_exact=True)
    assert failure(19) is None
