"""Each rule of the policy, as the analyst meets it."""

import hashlib
from datetime import date, timedelta

from sqlalchemy import update

from clearradius.request import build_request
from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import Reason
from clearradius_site.agent.journal import Journal
from clearradius_site.agent.policy import settings, studies
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.store import schema
from clearradius_site.agent.store.table_versions import live_versions
from clearradius_site.client.connection import Unavailable
from support.owners import PURPOSE, write_table
from support.steps import Step


def refusal(pair, **options):
    """The reason for which the lab refused, and the kinds of all that it sent."""
    status = pair.run(**options)
    assert status.failure.party == "lab"
    kinds = [entry.kind for entry in pair.lab.site.ledger.entries(status.plan.job)]
    return status.failure.reason, kinds


def test_every_rule_refuses_by_name_before_anything_else_is_sent(pair):
    pair.clinic.set(allow_exact=True)
    pair.clinic.approve(share_labels=True)
    allowed = pair.lab.site.policy.path.read_bytes()
    for rules, options, reason in [
        ({"analysts": []}, {}, Reason.ANALYSTS),
        ({"partners": {}}, {}, Reason.PARTNERS),
        ({"partners": {"clinic": "ab" * 32}}, {}, Reason.PARTNER_KEY),
        ({"targets": []}, {}, Reason.TARGETS),
        ({"max_clusters": 3}, {"clusters": "2..4"}, Reason.MAX_CLUSTERS),
        ({}, {"exact": True}, Reason.ALLOW_EXACT),
        ({}, {"lab_table": "other"}, Reason.TABLE_UNKNOWN),
        ({}, {"share_labels": True}, Reason.STUDY_LABELS),
        ({"group_size": 6}, {}, Reason.TABLE_CHANGED),
        ({"eligible": "missing.txt"}, {}, Reason.TABLE_UNREADABLE),
    ]:
        pair.lab.set(**rules)
        assert refusal(pair, **options) == (reason, ["failure"])
        pair.lab.site.policy.path.write_bytes(allowed)
    pair.lab.site.policy.path.write_bytes(allowed + b"[surprise]\n")
    assert refusal(pair) == (Reason.POLICY_UNREADABLE, ["failure"])
    pair.lab.site.policy.path.write_bytes(allowed)
    assert pair.run().failure is None
    assert studies.list_studies(pair.lab.site)[0].jobs == 1


def test_a_study_covers_its_purpose_partners_jobs_and_days(pair):
    version = live_versions(pair.clinic.site)[0]
    studies.approve(
        pair.clinic.site,
        pair.clinic.site.policy.read(),
        studies.Terms(purpose="Marketing"),
        version,
    )
    assert refusal(pair, purpose="Marketing")[0] == Reason.STUDY
    pair.lab.approve(partners=[])
    assert refusal(pair)[0] == Reason.STUDY
    pair.lab.approve(partners=["clinic"], max_jobs=1, until=date.today())
    assert pair.run(link_only=True).failure is None
    assert refusal(pair)[0] == Reason.STUDY_JOBS
    assert pair.lab.approve(max_jobs=5).jobs == 1
    with pair.lab.site.database.transaction() as connection:
        connection.execute(update(schema.studies).values(until=date.today() - timedelta(1)))
    assert refusal(pair)[0] == Reason.STUDY_ENDED


def test_a_partner_checks_the_list_and_the_overlap_before_saying_whom_it_holds(pair):
    pair.lab.set(max_listed=89)
    assert refusal(pair) == (Reason.MAX_LISTED, ["parts"] * Step.LINK + ["failure"])
    pair.lab.set(min_overlap=91, max_listed=180)
    assert refusal(pair) == (Reason.MIN_OVERLAP, ["parts"] * Step.CONFIRM + ["failure"])
    pair.lab.set(min_overlap=90)
    assert pair.run().failure is None


def test_a_job_that_could_pass_the_cap_sends_nothing_and_a_new_version_starts_afresh(pair):
    most = most_matrices(pair.run().plan, "lab")
    spent = sum(entry.matrices for entry in pair.lab.site.ledger.entries())
    assert 0 < spent == live_versions(pair.lab.site)[0].matrices <= most
    pair.lab.set(max_matrices=spent + most - 1)
    assert refusal(pair) == (Reason.MAX_MATRICES, ["failure"])
    assert pair.run(method="classic", max_rounds=1).failure is None
    write_table(pair.lab.source, 1, range(91))
    pair.lab.approve()
    assert pair.run().failure is None


def test_a_running_job_reserves_its_greatest_cost_until_it_ends(pair):
    site, plan = pair.lab.site, pair.run().plan
    pair.lab.ended(plan.job)
    (version,) = live_versions(site)
    pair.lab.set(max_matrices=version.matrices + 2 * most_matrices(plan, "lab") - 1)
    other = Journal(site, plan.model_copy(update={"job": "0" * 32}))
    other.admit(version)
    assert refusal(pair) == (Reason.MAX_MATRICES, ["failure"])
    other.end("It was cancelled.")
    assert pair.run().failure is None


def test_the_default_policy_has_room_for_ten_thorough_jobs():
    tables = dict.fromkeys(["clinic", "lab"], "main")
    request = build_request(tables, purpose=PURPOSE, clusters="auto", stability=50)
    assert all(10 * most_matrices(request, site) <= Policy().max_matrices for site in tables)


def test_withdrawing_stops_a_running_job_at_its_next_message(pair):
    def withdraw(step):
        if step == Step.CONFIRM:
            studies.withdraw(pair.lab.site, PURPOSE)

    pair.lab.before_send = withdraw
    assert refusal(pair) == (Reason.STUDY, ["parts"] * Step.ROUNDS + ["failure"])


def test_a_message_held_up_by_an_outage_stays_here_if_consent_ends_meanwhile(pair):
    def cut_off(step):
        if step == Step.LINK:
            pair.lab.before_send = lambda step: None
            settings.remove(pair.lab.site.policy, "partners", "clinic")
            raise Unavailable("The cable is out.")

    pair.lab.before_send = cut_off
    assert refusal(pair)[0] == Reason.PARTNERS
    *_, pseudonyms, failure = pair.lab.site.ledger.entries()
    posted = [hashlib.sha256(envelope).hexdigest() for *_, envelope in pair.lab.posted]
    assert pseudonyms.sha256 not in posted
    assert failure.sha256 == posted[-1]
