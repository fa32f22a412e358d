"""No single reading of the clock destroys a result."""

from datetime import UTC, datetime, timedelta

import pytest

from clearradius_site.agent import retention
from clearradius_site.agent.store import clock, results
from support.owners import eventually


@pytest.fixture
def set_clock(pair, monkeypatch):
    def to(days):
        monkeypatch.setattr(clock, "system_time", lambda: datetime.now(UTC) + timedelta(days))

    eventually(pair.clinic.site.clock_file.exists)
    return to


def test_a_fast_clock_is_believed_only_after_days_of_running(pair, set_clock, caplog):
    site, job = pair.clinic.site, pair.run().plan.job
    pair.clinic.ended(job)
    for days, hours in [(400, 0), (400, 0), (400, 48), (2, 0), (400, 48)]:
        set_clock(days)
        retention.expire(site, timedelta(hours=hours))
        assert results.model_file(site, job).exists()
    assert "The clock has jumped" in caplog.text
    with caplog.at_level("INFO"):
        retention.expire(site, timedelta(hours=24))
    assert not results.model_file(site, job).exists()
    assert "Results deleted" in caplog.text


def test_a_job_that_began_under_a_slow_clock_is_not_taken_for_an_old_one(pair, set_clock):
    set_clock(-4000)
    retention.expire(pair.clinic.site)
    job = pair.clinic.ended(pair.run().plan.job)
    set_clock(0)
    retention.expire(pair.clinic.site)
    assert results.model_file(pair.clinic.site, job.id).exists()
