"""With its summary fixed, a site's rows change no byte that it sends."""

from dataclasses import replace

import numpy as np
import pytest

from clearradius.request import assignment_request
from clearradius_shared.errors import Reason
from clearradius_shared.plan import Plan
from clearradius_site.agent import runner
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.jobs import course
from clearradius_site.protocol import guards
from clearradius_site.protocol.links import LinkStore
from clearradius_site.protocol.sealing import SiteSeal
from clearradius_site.summarise.build import ungrouped
from support.federation import plan_of, run_job
from support.steps import Step

both_methods = pytest.mark.parametrize("method", ["joint", "classic"])


def as_noise(table, seed=1):
    noise = np.random.default_rng(seed).normal(size=table.values.shape) * 5
    return replace(table, values=noise.astype(table.values.dtype))


class Agents:
    """Real agents, whose stored tables can be swapped for noise while their summaries stay."""

    def __init__(self, pair, monkeypatch):
        self.pair, self.noisy, self._parts = pair, False, []
        load, close = TableCopy.table.func, SiteSeal.close

        def table(copy):
            return as_noise(load(copy)) if self.noisy else load(copy)

        def recording(seal, address, step, content):
            self._parts.append((address.sender, step, address.channel, content))
            return close(seal, address, step, content)

        monkeypatch.setattr(TableCopy, "table", property(table))
        monkeypatch.setattr(SiteSeal, "close", recording)
        for owner in (pair.clinic, pair.lab):
            owner.set(max_clusters=200, max_matrices=10**6)
            owner.approve(share_labels=True, max_jobs=100)
        # Blinded keys differ by chance from job to job, so the jobs compared use a kept link.
        pair.run(link_only=True)

    def sent(self, noisy, **options):
        """The job's status, and each site's parts before sealing and its way of ending."""
        self.noisy, self._parts = noisy, []
        status = self.pair.run(**options)
        job, endings = status.plan.job, []
        for owner in (self.pair.clinic, self.pair.lab):
            owner.ended(job)
            last = owner.site.ledger.entries(job)[-1]
            if not status.failure or status.failure.party == owner.site.name:
                endings.append((last.step, last.kind, last.sha256))
        # After a failure, the other site may or may not have got as far as its next message.
        parts = [part for part in self._parts if not status.failure or part[1] < endings[0][0]]
        return status, (sorted(parts), endings)


@pytest.fixture
def agents(pair, monkeypatch):
    return Agents(pair, monkeypatch)


@both_methods
def test_agents_send_the_same_bytes_when_their_rows_are_noise(agents, method):
    short = {"method": method, "max_rounds": 4}
    for options in ({}, {"clusters": "2..4", "stability": 1}, {"share_labels": True}):
        real, sent = agents.sent(False, **short, **options)
        noisy, sent_from_noise = agents.sent(True, **short, **options)
        assert sent == sent_from_noise
        assert not real.failure and max(step for _, step, _, _ in sent[0]) > Step.ROUNDS
        # The noise was within reach: each site's own result, made after its last message, shows it.
        assert agents.pair.lab.memberships(real) != agents.pair.lab.memberships(noisy)

    # Each assignment uses the model that its own kind of rows left behind.
    _, sent = agents.sent(False, **short, assign=real.plan.job, share_labels=True)
    status, sent_from_noise = agents.sent(True, **short, assign=noisy.plan.job, share_labels=True)
    assert sent == sent_from_noise and not status.failure


@both_methods
def test_agents_fail_with_the_same_bytes_when_their_rows_are_noise(agents, method):
    def fails_alike(party, reason, **options):
        status, sent = agents.sent(False, method=method, **options)
        assert (status.failure.party, status.failure.reason) == (party, reason)
        assert agents.sent(True, method=method, **options)[1] == sent

    fails_alike("clinic", Reason.TOO_FEW_RECORDS, clusters=100)
    agents.pair.lab.set(max_matrices=0)
    fails_alike("lab", Reason.MAX_MATRICES)


def test_an_agent_that_let_its_rows_in_would_be_caught(agents, monkeypatch):
    machine = runner.Runner._machine

    def leaky(self, job, summary, model):
        exact = ungrouped(summary, self._agent.table_store.open(job.copy).table)
        return machine(self, job, replace(exact, group_size=5), model)

    monkeypatch.setattr(runner.Runner, "_machine", leaky)
    assert agents.sent(False, max_rounds=2)[1] != agents.sent(True, max_rounds=2)[1]


def assignment(fit, summaries, tables, **changes):
    """Assign with the models that a finished job leaves when it is concluded over `tables`."""
    models = {site: fit.conclude(site, summaries[site], tables[site])[1] for site in tables}
    plan = models["clinic"].plan
    request = assignment_request(plan, plan.sites, **changes)
    plan = Plan(**request.model_dump(), job="1" * 32, analyst="ana", keys=plan.keys)
    return run_job(plan, summaries, models=models)


@both_methods
@pytest.mark.parametrize("shared", [False, True])
def test_a_model_carries_no_row_into_an_assignment(tables, summaries, method, shared):
    fit = run_job(plan_of(method=method, share_labels=shared), summaries)
    noise = {site: as_noise(table) for site, table in tables.items()}
    real, noisy = (assignment(fit, summaries, t, share_labels=shared) for t in (tables, noise))
    assert real.plain == noisy.plain and not real.failure


def test_labels_are_not_shared_from_radii_that_exact_rows_gave(tables, summaries, monkeypatch):
    fit = run_job(plan_of(method="classic"), summaries)
    _, step, error = assignment(fit, summaries, tables, share_labels=True).failure
    assert step == 0 and "only if the earlier job shared" in str(error)

    monkeypatch.setattr(guards, "check_model", lambda *_: None)
    noises = [tables | {"clinic": as_noise(tables["clinic"], seed)} for seed in range(4)]
    jobs = [assignment(fit, summaries, noise, share_labels=True) for noise in noises]
    assert len({tuple(job.plain["clinic"]) for job in jobs}) > 1


def test_an_exact_jobs_model_serves_no_private_job(tables, summaries):
    exact = {site: ungrouped(summaries[site], tables[site]) for site in tables}
    fit = run_job(plan_of(exact=True), exact)
    models = {site: fit.conclude(site, exact[site], tables[site])[1] for site in tables}
    _, step, error = run_job(plan_of(assign="0" * 32), summaries, models=models).failure
    assert step == 0 and "only exact jobs" in str(error)


@both_methods
@pytest.mark.parametrize("sample", [10**6, 70])
def test_the_order_on_the_wire_changes_the_messages_and_not_the_result(
    tables, summaries, method, sample, monkeypatch
):
    monkeypatch.setattr(course, "_SAMPLE", sample)
    monkeypatch.setattr(course, "_SAMPLE_PER_CLUSTER", 0)
    plan = plan_of(method=method, stability=1)
    stores = [{site: LinkStore(secret) for site in plan.sites} for secret in (b"one", b"two")]
    jobs = [run_job(plan, summaries, stores=each) for each in stores]
    for site, table in tables.items():
        first, second = (job.conclude(site, summaries[site], table)[0] for job in jobs)
        assert first.memberships.tobytes() == second.memberships.tobytes()
        assert jobs[0].plain[site] != jobs[1].plain[site]
