"""Releases between two running sites: who allows them, what is recorded, and who can open them."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from clearradius import Client
from clearradius.cli import app, site_approval
from clearradius.released_report import NotReleased
from clearradius_shared.api import Role
from clearradius_shared.errors import ClearRadiusError, JobError
from clearradius_site.agent import releasing
from clearradius_site.agent.store import results
from clearradius_site.agent.store.release_history import ReleaseHistory
from clearradius_site.client.releases import send_release, waiting_releases
from clearradius_site.protocol import release
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.sealed_files import STATISTICS, open_files, seal_files
from clearradius_site.tables.hashing import hash_ids
from support.coordinator import running
from support.owners import Owner, eventually, write_table

SITES = ("clinic", "lab")


def command(owner, *words):
    arguments = ["site", *map(str, words), "--state", str(owner.site.folder)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releasing")
    with running(folder) as coordinator, ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(site_approval, "_disclosure", lambda *_: "")
        owners = {}
        for seed, name in enumerate(SITES):
            source = write_table(folder / f"{name}.csv", seed)
            owners[name] = owner = Owner(folder / name, source, coordinator.invite(name))
            stack.enter_context(owner.site)
            stack.callback(owner.stop)
            owner.start()
        invite = coordinator.invite("ada", Role.ANALYST)
        client = stack.enter_context(Client.join(invite, folder / "ada"))
        for purpose, in_advance in (("By hand", False), ("In advance", True)):
            terms = client.propose(purpose, SITES, share_labels=True, release_in_advance=in_advance)
            for owner in owners.values():
                command(owner, "approve", purpose, "--code", terms.code)
        yield SimpleNamespace(client=client, **owners)


def run(federation, purpose="By hand", **options):
    options = {"clusters": 3, "share_labels": True} | options
    job = federation.client.submit(SITES, purpose=purpose, **options)
    job.wait(120)
    for owner in (federation.clinic, federation.lab):
        owner.ended(job.id)
    return job


@pytest.fixture(scope="module")
def job(federation):
    return run(federation)


def awaited_by(target, job):
    folder = results.results_folder(target.site, job.id)
    return json.loads((folder / "summary.json").read_bytes())["not_released"]


def releases_in_ledger(owner, job):
    return [each for each in owner.site.ledger.entries(job.id) if "statistics" in each.contents]


def test_the_report_grows_as_owners_release_and_not_before(federation, tmp_path):
    job, clinic, lab = run(federation), federation.clinic, federation.lab
    assert "Nothing was sent" in command(lab, "release", job.id, "--dry-run", "--out", tmp_path)
    assert (awaited_by(clinic, job), releases_in_ledger(lab, job)) == (["lab"], [])
    with pytest.raises(NotReleased, match="site release"):
        job.results()
    command(clinic, "release", job.id)
    assert job.results().summary["not_released"] == ["lab"]
    assert "Not released yet: ‘lab’" in job.results().files["report.html"]

    command(lab, "release", job.id)
    eventually(lambda: awaited_by(clinic, job) == [])
    (kept,) = (clinic.site.outcomes / job.id).glob("statistics-*")
    assert json.loads(kept.read_bytes()) == json.loads((tmp_path / STATISTICS).read_bytes())
    command(clinic, "release", job.id)
    assert set(job.results().table1["site"]) == set(SITES)
    assert [len(releases_in_ledger(owner, job)) for owner in (clinic, lab)] == [2, 1]
    lab.site.ledger.verify()


def test_a_study_may_allow_release_in_advance(federation):
    job = run(federation, "In advance")

    def is_complete():
        try:
            return job.results().summary["not_released"] == []
        except NotReleased:
            return False

    eventually(is_complete)
    assert len(releases_in_ledger(federation.lab, job)) == 1


def test_without_a_study_code_the_owner_is_told_to_confirm_the_analysts_key(federation):
    clinic = federation.clinic
    command(clinic, "accept", "--analyst", "ada")
    command(clinic, "pin", "lab", federation.lab.site.identity.public.fingerprint)
    command(federation.lab, "pin", "clinic", clinic.site.identity.public.fingerprint)
    command(federation.lab, "accept", "--analyst", "ada", "--target", "clinic")
    for owner in (clinic, federation.lab):
        command(owner, "approve", "Pinned", "--share-labels")
    job = run(federation, "Pinned")
    with pytest.raises(NotReleased, match=job.plan.analyst_key):
        job.results()
    shown = command(clinic, "release", job.id)
    assert job.plan.analyst_key in shown and "came through the coordinator" in shown
    assert job.results().summary["sizes"] == [30, 30, 30]


def test_a_release_is_in_the_ledger_even_if_it_never_arrives(federation, job, monkeypatch):
    def cut_off(*_):
        raise ClearRadiusError("The coordinator is away.")

    monkeypatch.setattr(releasing, "send_release", cut_off)
    with pytest.raises(ClearRadiusError, match="away"):
        command(federation.lab, "release", job.id)
    assert len(releases_in_ledger(federation.lab, job)) == 1


def test_the_cap_counts_clusterings_and_a_partner_needs_the_labels(federation, job):
    lab = federation.lab
    lab.set(max_releases=1)
    command(lab, "release", job.id)
    command(lab, "release", job.id)
    with pytest.raises(ClearRadiusError, match="max_releases"):
        command(lab, "release", run(federation, clusters=2).id)
    lab.set(max_releases=5)
    with pytest.raises(ClearRadiusError, match="--share-labels"):
        command(lab, "release", run(federation, share_labels=False).id)


def test_only_the_reader_opens_a_release_and_only_for_its_job_and_sender(federation, job):
    lab, reader = federation.lab.site.identity, federation.clinic.site.identity
    sealed = seal_files(job.plan, "lab", lab, reader.public.sealing, {"a": "b"})
    assert open_files(job.plan, "lab", reader.sealing, sealed) == {"a": "b"}
    forged = seal_files(job.plan, "lab", Identity.generate(), reader.public.sealing, {"a": "b"})
    for attempt in (
        (job.plan, "lab", lab.sealing, sealed),
        (job.plan, "lab", reader.sealing, forged),
        (job.plan, "clinic", reader.sealing, sealed),
        (job.plan.model_copy(update={"job": "0" * 32}), "lab", reader.sealing, sealed),
    ):
        with pytest.raises(JobError, match="altered"):
            open_files(*attempt)


def test_unguarded_figures_cannot_leave_and_malformed_ones_are_dropped(federation):
    job, lab, clinic = run(federation), federation.lab.site, federation.clinic.site
    draft = releasing.draft_release(lab, results.find_result(lab, job.id))
    (statistics,) = draft.statistics
    column = statistics.columns[0].model_copy(update={"records": (30, 2)})
    bad = statistics.model_copy(update={"columns": (column,)})
    with pytest.raises(JobError, match="Unguarded"):
        release.statistics_of_clusters(job.plan, 0, lab.identity, draft.reader_key, bad, {})
    files = {STATISTICS: bad.model_dump_json()}
    with lab.connect() as sender, clinic.connect() as reader:
        send_release(
            sender, job.id, seal_files(job.plan, "lab", lab.identity, draft.reader_key, files)
        )
        eventually(lambda: not waiting_releases(reader, 0))
    assert awaited_by(federation.clinic, job) == ["lab"]


def test_a_forgotten_record_cannot_be_subtracted_and_a_withdrawn_study_releases_nothing(
    federation, job
):
    lab = federation.lab
    command(lab, "release", job.id)
    command(lab, "forget", "patient-007")
    assert not np.isin(hash_ids(pl.Series(["patient-007"])), ReleaseHistory.load(lab.site).records)
    with pytest.raises(ClearRadiusError, match="differ from those of an earlier release"):
        command(lab, "release", job.id)
    command(federation.clinic, "withdraw", "By hand")
    with pytest.raises(ClearRadiusError, match="no study"):
        command(federation.clinic, "release", job.id)
