"""Seeded schedules of lost, duplicated and delayed messages, and restarts."""

import logging
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import func, select

from clearradius.request import build_request
from clearradius_coordinator.store.schema import chunks
from clearradius_site.agent.store import results
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.jobs.result import Result
from support.chaos import PURPOSE, Chaos
from support.owners import drop_links, write_table

pytestmark = pytest.mark.faults

# Sites, options and seeds.
BATCHES = [
    ("ab", {"method": "classic"}, range(70)),
    ("ab", {"method": "classic", "target": "b"}, range(70, 140)),
    ("ab", {"method": "joint"}, range(140, 180)),
    ("abc", {"method": "joint"}, range(180, 220)),
]


@pytest.fixture
def chaos(caplog):
    caplog.set_level(logging.ERROR)
    # Crashes are simulated, so nothing is lost by keeping the files in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as name:
        folder = Path(name)
        files = {
            site: write_table(folder / f"{site}.csv", seed, range(seed, 36))
            for seed, site in enumerate("abc")
        }
        with Chaos(folder, files) as chaos:
            yield chaos


def outcome(chaos, job):
    """How the job ended, what each site sent, and each site's memberships."""
    found = {"state": job.state, "failure": job.failure, "step": job.step}
    for name in job.plan.sites:
        site = chaos.sites[name]
        (own,) = list_jobs(site, id=job.plan.job)
        assert (own.state, own.detail, own.job_key) == ("finished", None, None)
        sent = [(each.step, each.kind, each.matrices) for each in site.ledger.entries(own.id)]
        result = Result.load(results.result_file(site, own))
        found[name] = sent, result.memberships.tobytes()
        results.discard(site, own.id)
    return found


@pytest.mark.parametrize(("sites", "options", "seeds"), BATCHES, ids=str)
def test_every_schedule_ends_in_the_undisturbed_result(chaos, sites, options, seeds):
    tiny = {"purpose": PURPOSE, "clusters": 3, "starts": 1, "max_rounds": 1}
    request = build_request(dict.fromkeys(sites, "main"), **tiny, **options)
    linking, linked = (outcome(chaos, chaos.run(request)) for _ in range(2))
    for seed in seeds:
        links_afresh = seed % 4 == 0
        for site in chaos.sites.values() if links_afresh else ():
            drop_links(site.folder)
        undisturbed = linking if links_afresh else linked
        assert outcome(chaos, chaos.run(request, seed, rate=0.1)) == undisturbed, f"seed {seed}"

    assert len(chaos.faults) == 10 and all(chaos.faults.values()), chaos.faults
    for site in chaos.sites.values():
        site.ledger.verify()
    with chaos.database.transaction() as connection:
        assert connection.scalar(select(func.count()).select_from(chunks)) == 0
