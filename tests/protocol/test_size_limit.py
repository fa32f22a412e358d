"""A job whose messages would pass the size limit is refused at its plan."""

import pytest

from clearradius_shared.cost import largest_envelope_bytes
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MAX_RECORDS
from clearradius_site.methods.messages import FinalLabels, Opening
from clearradius_site.protocol import guards
from clearradius_site.protocol.bounds import bounds_for
from clearradius_site.summarise.build import summarise
from support.federation import SITES, blobs, plan_of, run_job, table_of


@pytest.mark.parametrize("method", ["joint", "classic"])
@pytest.mark.parametrize("clusters", [2, 3, 16, 200])
def test_the_bound_covers_every_cell_that_a_step_may_hold(method, clusters):
    plan = plan_of(method=method, clusters=clusters, share_labels=True)
    bits = {
        message: bound.width * max(bound.levels - 1, 0).bit_length()
        for message, bound in bounds_for(plan).items()
        if message is not Opening
    }
    bits_a_record = largest_envelope_bytes(plan, 8) - largest_envelope_bytes(plan, 0)
    assert bits_a_record >= max(bits.values()) + 2 * bits[FinalLabels]


def test_only_a_plan_that_needs_more_than_the_limit_is_refused():
    guards.check_size(plan_of(clusters=20), MAX_RECORDS)
    guards.check_size(plan_of(clusters=200, link_only=True), MAX_RECORDS)
    with pytest.raises(JobError, match="ask for fewer clusters") as refused:
        guards.check_size(plan_of(clusters=30, exact=True), 10_000_000)
    assert refused.value.reason == Reason.TOO_LARGE


def test_the_target_refuses_in_the_first_step(monkeypatch):
    summaries = {site: summarise(table_of(blobs(seed))) for seed, site in enumerate(SITES)}
    plan = plan_of()
    monkeypatch.setattr(guards, "MAX_MESSAGE_BYTES", largest_envelope_bytes(plan, 1))
    site, step, error = run_job(plan, summaries).failure
    assert (site, step, error.reason) == (plan.target, 0, Reason.TOO_LARGE)
