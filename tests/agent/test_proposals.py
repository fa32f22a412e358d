"""A study is proposed once, approved by its code, and run through the analyst's client."""

from contextlib import ExitStack
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from clearradius import Client, InputError, JobFailed
from clearradius.cli import app, site_approval
from clearradius_coordinator.store import schema
from clearradius_coordinator.web.console import COOKIE
from clearradius_shared.api import Role
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.study import Proposal, checked_code
from clearradius_site.agent.policy import consent, settings, studies
from support.coordinator import made_up_keys, running
from support.owners import Owner, write_table

SITES = ("clinic", "lab", "imaging")


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


def site_command(owner, *words):
    return command("site", *words, "--state", owner.site.folder)


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("proposals")
    with running(folder) as coordinator, ExitStack() as stack:
        owners = {}
        for seed, name in enumerate(SITES):
            source = write_table(folder / f"{name}.csv", seed)
            owners[name] = owner = Owner(folder / name, source, coordinator.invite(name))
            stack.enter_context(owner.site)
            stack.callback(owner.stop)
            owner.start()
        clients = {
            name: stack.enter_context(
                Client.join(coordinator.invite(name, Role.ANALYST), folder / name)
            )
            for name in ("ada", "eve")
        }
        yield SimpleNamespace(coordinator=coordinator, owners=owners, **owners, **clients)


@pytest.fixture
def approve(monkeypatch):
    """Approve by code without the trial job, which takes seconds and has a test of its own."""
    monkeypatch.setattr(site_approval, "_disclosure", lambda *_: "")

    def run(proposal, *owners):
        for owner in owners:
            done = site_command(owner, "approve", proposal.purpose, "--code", proposal.code)
            assert done.exit_code == 0, done.exception

    return run


def approved(owner, purpose):
    return [study for study in studies.list_studies(owner.site) if study.purpose == purpose]


def refusal(client, *sites, **options):
    with pytest.raises(JobFailed) as failed:
        client.submit(sites, clusters=2, **options).wait(60)
    return failed.value.status.failure.reason


def test_a_job_through_the_client_has_the_memberships_of_simulate(federation, approve, tmp_path):
    client = federation.ada
    assert {site.name for site in client.sites()} >= set(SITES)
    approve(client.propose("Whole", SITES), *federation.owners.values())
    job = client.submit(SITES, purpose="Whole", clusters=3, seed=4)
    status = job.wait(120)
    assert (status.plan.job, status.sites["lab"].linked) == (job.id, 90)
    sources = [owner.source for owner in federation.owners.values()]
    command("simulate", *sources, "--clusters", 3, "--seed", 4, "--out", tmp_path)
    assert federation.clinic.memberships(status) == (tmp_path / "memberships.csv").read_text()


def test_a_job_can_be_awaited_for_a_while_and_cancelled(federation):
    federation.coordinator.member("away")
    job = federation.ada.submit(["away"], purpose="Nobody answers", clusters=2)
    with pytest.raises(TimeoutError):
        job.wait(0)
    assert job.cancel().failure.reason == Reason.CANCELLED
    with pytest.raises(JobFailed, match="'ada' cancelled"):
        federation.ada.job(job.id[:8]).wait()


def test_everyone_sees_what_waits_and_who_has_approved(federation):
    def analyst(*words):
        return command("job", *words, "--state", federation.ada.state_dir).stdout

    def listed():
        (line,) = [each for each in analyst("studies").splitlines() if each.startswith("Seen")]
        return line.split()[3:]

    lab, coordinator = federation.lab, federation.coordinator
    proposed = analyst("propose", "Seen", "--site", "clinic", "--site", "lab", "--max-jobs", 7)
    code = proposed.split()[-1]
    status = site_command(lab, "status").stdout
    assert "Seen" in status.partition("waiting proposal")[2] and code not in status
    assert "Seen" not in site_command(federation.imaging, "status").stdout

    shown = site_command(lab, "approve", "Seen", "--code", code.upper(), "--dry-run").stdout
    assert "at most 7" in shown and "messages predict" in shown
    assert not approved(lab, "Seen") and listed() == ["-", "clinic,", "lab", "-"]
    assert site_command(lab, "approve", "Seen", "--code", code).exit_code == 0
    assert listed() == ["lab", "clinic", "-"]
    assert "Seen" not in site_command(lab, "status").stdout.partition("waiting proposal")[2]
    cookie = {"cookie": f"{COOKIE}={coordinator.operator().credential.token}"}
    console = coordinator.raw().get("/console/", headers=cookie).text.partition("Seen")[2]
    assert "approved</span> <b><bdi>lab" in console

    site_command(lab, "withdraw", "Seen")
    assert listed() == ["-", "clinic", "lab"]


def test_a_wrong_code_changed_terms_and_a_substituted_key_are_refused_by_name(federation):
    lab, proposal = federation.lab, federation.ada.propose("Guarded", ["clinic", "lab"])

    def error(code=proposal.code, **changes):
        """The error when the coordinator serves the proposal with `changes`."""
        served = proposal.model_copy(update=changes).model_dump_json()
        this = schema.proposals.c.code == proposal.code
        with federation.coordinator.database.transaction() as connection:
            connection.execute(sa.update(schema.proposals).where(this), {"proposal": served})
        return str(site_command(lab, "approve", "Guarded", "--code", code).exception)

    assert "code is wrong" in error(proposal.code[::-1])
    assert "code is wrong" in error(proposal.code[:-9])
    assert "another study, 'Other'" in error(federation.ada.propose("Other", ["lab"]).code)
    for terms in ({"max_jobs": 21}, {"target": "lab"}, {"analyst": "eve"}, {"share_labels": True}):
        assert "terms of 'Guarded'" in error(**terms)
    assert "key was substituted" in error(analyst_key="0" * 64)
    for site in ("clinic", "lab"):
        assert "key was substituted" in error(keys=proposal.keys | {site: made_up_keys()})
    # Here the analyst was given the false key too, so the code covers it.
    false = proposal.model_copy(update={"keys": proposal.keys | {"lab": made_up_keys()}})
    assert "not this site's own" in error(false.code, keys=false.keys)
    settings.pin(lab.site.policy, "clinic", made_up_keys().fingerprint)
    assert "this site has pinned" in error()
    settings.remove(lab.site.policy, "partners", "clinic")
    assert not approved(lab, "Guarded")


def test_approving_one_study_opens_no_other(federation, approve):
    ada, lab = federation.ada, federation.lab
    policy = lab.site.policy.path.read_text()
    approve(ada.propose("Narrow", ["clinic", "lab"]), federation.clinic, lab)
    assert lab.site.policy.path.read_text() == policy
    pair = ("clinic", "lab")
    assert refusal(ada, *pair, purpose="Unapproved") == Reason.ANALYSTS
    assert refusal(federation.eve, *pair, purpose="Narrow") == Reason.ANALYSTS
    assert refusal(ada, *pair, purpose="Narrow", target="lab") == Reason.TARGETS
    assert refusal(ada, *pair, purpose="Narrow", share_labels=True) == Reason.STUDY_LABELS
    unpinned = site_command(lab, "approve", "By hand", "--partner", "clinic")
    assert "Pin 'clinic' first" in str(unpinned.exception)


def test_a_plan_may_add_nothing_to_the_terms_even_after_a_renewal(federation, approve):
    lab, coordinator = federation.lab, federation.coordinator
    coordinator.member("registry")
    approve(federation.ada.propose("Fixed", ["clinic", "lab"], describe=["registry"]), lab)
    assert site_command(lab, "approve", "Fixed").exit_code == 0
    (study,) = approved(lab, "Fixed")
    job = federation.ada.submit(purpose="Fixed", clusters=2)
    plan = job.plan
    assert (plan.target, plan.describing) == ("clinic", ("registry",))

    def check(**changes):
        changed = type(plan)(**plan.model_dump() | {"alpha": None} | changes)
        return consent.check_plan(changed, "lab", lab.site.policy.read(), study)

    assert check() == study
    further = {"tables": plan.tables | {"x": "main"}, "keys": plan.keys | {"x": made_up_keys()}}
    for changes, reason in [
        (further, Reason.STUDY),
        ({"tables": plan.tables | {"clinic": "other"}}, Reason.STUDY),
        ({"keys": plan.keys | {"clinic": made_up_keys()}}, Reason.STUDY_KEY),
        ({"analyst_key": "1" * 64}, Reason.STUDY_KEY),
        ({"describing": ()}, Reason.STUDY_DESCRIBING),
    ]:
        with pytest.raises(JobError) as refused:
            check(**changes)
        assert refused.value.reason == reason


def test_a_site_may_bring_several_tables_and_must_hold_them_all(federation, approve):
    owner = federation.imaging
    proposal = federation.ada.propose("Two cohorts", ["imaging", "imaging:validation"])
    missing = site_command(owner, "approve", proposal.purpose, "--code", proposal.code)
    assert "a table named 'validation'" in str(missing.exception)
    cohort = write_table(owner.source.with_name("validation.csv"), records=range(100, 190))
    site_command(owner, "table", "validation", cohort)
    approve(proposal, owner)
    assert [study.table_name for study in approved(owner, "Two cohorts")] == ["main", "validation"]


def test_a_new_proposal_replaces_the_last_of_its_purpose_and_a_repeat_nothing(federation, approve):
    def decisions():
        return [each.decisions for each in federation.eve.studies()]

    first = federation.eve.propose("Revised", ["lab"])
    approve(first, federation.lab)
    assert federation.eve.propose("Revised", ["lab"]).code == first.code
    assert decisions() == [{"lab": "approved"}]
    assert federation.eve.propose("Revised", ["lab"], max_jobs=3).code != first.code
    assert decisions() == [{"lab": "waiting"}]
    with pytest.raises(InputError, match="has passed"):
        federation.eve.propose("Late", ["lab"], until=date.today() - timedelta(1))


def test_a_code_depends_on_no_order_and_survives_being_retyped():
    keys = {name: made_up_keys() for name in "ab"}
    terms = {"purpose": "x", "target": "a", "analyst": "ada", "keys": keys}
    one, other = (Proposal(**terms, sites=dict.fromkeys(order, ("t",))) for order in ("ab", "ba"))
    assert one.code == other.code == checked_code(f" {one.code.upper().replace('-', ' ')}\n")
