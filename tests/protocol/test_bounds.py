"""The release module holds every message of the rounds to bounds that follow from the plan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel, Status
from clearradius_site.jobs import exploration
from clearradius_site.methods.messages import (
    Agreement,
    Evidence,
    FinalLabels,
    Labels,
    MatrixMessage,
    Memberships,
    Opening,
)
from clearradius_site.protocol.bit_planes import from_bit_planes, to_bit_planes
from clearradius_site.protocol.release import Outbox
from clearradius_site.protocol.rounding import Encoder, decode
from clearradius_site.protocol.sealing import SiteSeal
from clearradius_site.summarise.build import summarise
from support.federation import SITES, blobs, identity_of, job_secret, plan_of, run_job, table_of


class Undeclared(MatrixMessage):
    pass


def cells(width=3, value=0, dtype=np.uint8):
    return np.full((5, width), value, dtype)


def outbox_of(site, plan):
    return Outbox(plan, site, SiteSeal(plan, site, identity_of(site), job_secret(site)))


def release(outbox, *messages):
    by_channel = {channel: [] for channel in Channel} | {Channel.PARTITION: messages}
    return outbox.round(5, by_channel, Status())


@pytest.mark.parametrize(
    ("site", "message"),
    [
        pytest.param("lab", Evidence(cells=cells(width=4), scale=1), id="too wide"),
        pytest.param("lab", Opening(cells=cells(width=40), tie_variances=()), id="wide opening"),
        pytest.param("lab", Evidence(cells=cells(value=4), scale=1), id="a fifth level"),
        pytest.param("lab", Evidence(cells=cells(3, 65_535, "u2"), scale=1), id="65,536 levels"),
        pytest.param("lab", Evidence(cells=cells(3, -1, "i2"), scale=1), id="a negative cell"),
        pytest.param("lab", Evidence(cells=cells(3, 0.25, float), scale=1), id="unrounded"),
        pytest.param("lab", Opening(cells=cells(), tie_variances=[1.0] * 5000), id="5,000 floats"),
        pytest.param("lab", Undeclared(cells=cells()), id="a type without bounds"),
        pytest.param("lab", Memberships(cells=cells()), id="another method's"),
        pytest.param("lab", Labels(cells=cells(width=1)), id="the target's"),
        pytest.param(
            "clinic", FinalLabels(cells=cells(width=1), order=(), verdict=()), id="unshared labels"
        ),
    ],
)
def test_a_message_past_its_bounds_does_not_leave(site, message):
    with pytest.raises(JobError, match="did not leave"):
        release(outbox_of(site, plan_of()), message)


def test_every_partition_is_counted_and_none_leaves_past_the_jobs_cost():
    plan, evidence = plan_of(max_rounds=2), Evidence(cells=cells(), scale=1)
    outbox = outbox_of("lab", plan)
    assert most_matrices(plan, "lab") == 5
    assert [release(outbox, evidence).matrices for _ in range(5)] == [1] * 5
    with pytest.raises(JobError, match="more messages than the plan allows"):
        release(outbox, evidence)


def test_scores_cannot_be_multiplied_by_repeating_a_message():
    with pytest.raises(JobError, match="more messages than the plan allows"):
        release(outbox_of("lab", plan_of()), *[Agreement(adjusted_rand=0.5)] * 2)


@pytest.mark.parametrize(("exact", "arrives"), [(False, 0.12), (True, 0.12345)])
def test_scores_are_rounded_unless_the_job_is_exact(exact, arrives):
    plan = plan_of(exact=exact)
    body = Encoder(plan, "lab").content([Agreement(adjusted_rand=0.12345)]).body
    assert decode(plan, "lab", body) == [Agreement(adjusted_rand=arrives)]


def test_a_site_refuses_what_a_peer_should_not_have_sent():
    wide = Encoder(plan_of(clusters=4), "lab").content([Evidence(cells=cells(4), scale=1)]).body
    for body in (wide, wide[:-1], b"junk"):
        with pytest.raises(JobError) as raised:
            decode(plan_of(), "lab", body)
        assert raised.value.reason == Reason.MALFORMED


def test_evidence_costs_two_bits_a_cell():
    evidence = Evidence(cells=np.full((4000, 3), 3, np.uint8), scale=1)
    assert 8 * len(Encoder(plan_of(), "lab").content([evidence]).body) / 12_000 < 2.1


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(2, 401), st.integers(0, 20), st.integers(1, 5))
def test_bit_planes_give_the_cells_back(levels, records, width):
    sent = np.random.default_rng(0).integers(levels, size=(records, width))
    back = from_bit_planes(to_bit_planes(sent, levels), sent.shape, levels)
    np.testing.assert_array_equal(back, sent)


@pytest.mark.parametrize("method", ["joint", "classic"])
def test_a_job_that_runs_every_round_stays_within_its_cost(method):
    summaries = {site: summarise(table_of(blobs(seed))) for seed, site in enumerate(SITES)}
    plan = plan_of(method=method, max_rounds=3, tol=0, stability=2, share_labels=True)
    for site, machine in run_job(plan, summaries).machines.items():
        sent = sum(each.matrices for each in machine.outcome.traffic)
        assert 3 < sent <= most_matrices(plan, site)


def test_a_thorough_joint_job_sends_no_more_from_a_partner_than_a_plain_one():
    apart = 4 * (np.arange(120) % 3)[:, None]
    summaries = {site: summarise(table_of(blobs(seed) + apart)) for seed, site in enumerate(SITES)}
    thorough = run_job(plan_of(clusters="auto", stability=50), summaries)
    plain = run_job(plan_of(clusters=3), summaries)
    sizes = [[len(part[2]) for part in job.plain["lab"]] for job in (thorough, plain)]
    assert sizes[0] == sizes[1]


def test_a_partner_opens_no_more_records_than_the_limit_whatever_the_target_asks(monkeypatch):
    summaries = {site: summarise(table_of(blobs(seed))) for seed, site in enumerate(SITES)}
    greedy = exploration.Subset.of(np.arange(120), 120)
    monkeypatch.setattr(exploration, "_most_opened", lambda plan: 100)
    monkeypatch.setattr(exploration.Subset, "of", lambda chosen, records: greedy)
    site, _, error = run_job(plan_of(), summaries).failure
    assert site == "lab" and "too many records" in str(error)
