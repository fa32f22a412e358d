"""The course of a job once its records are linked. Every site runs it in lock-step."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.methods import METHODS
from clearradius_shared.plan import Plan
from clearradius_shared.progress import Progress, Stage
from clearradius_site.jobs.contributions import contributions
from clearradius_site.jobs.exploration import explore, open_records
from clearradius_site.jobs.finish import Grading, Source, finish
from clearradius_site.jobs.result import Candidate, Contribution, LinkCheck, Verdict
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.classic.equations import ClassicModel
from clearradius_site.methods.interface import Fit, Outbound, SiteContext, Steps
from clearradius_site.methods.messages import Decision, FinalLabels, Partition
from clearradius_site.methods.registry import IMPLEMENTATIONS
from clearradius_site.summary.summary import View

# The rounds of a larger table run on a sample, and only the closing ones cover every record.
_SAMPLE, _SAMPLE_PER_CLUSTER = 20_000, 200


@dataclass(frozen=True)
class Conclusion:
    """All that a site has worked out from its summary and the messages of a job."""

    site: SiteContext
    fit: Fit
    """The fit's partitions cover all of the job's records."""
    verdict: Verdict | None
    link_checks: Mapping[str, LinkCheck] = field(default_factory=dict)
    selection: tuple[Candidate, ...] = ()
    contributions: Mapping[str, Contribution] = field(default_factory=dict)
    earlier: StoredModel | None = None
    """The model that an assignment placed the records with."""
    shared_grading: Grading | None = None
    """At a target that shared its labels, the result that they came from."""
    shared_labels: FinalLabels | None = None
    """At a partner, the labels that the target shared."""

    def labels(self) -> NDArray[np.intp]:
        """Label the job's records as far as the summary shows them, before any refinement."""
        labels: NDArray[np.intp] = self.fit.memberships(self.site).argmax(axis=1)
        return labels


def draw_sample(plan: Plan, records: int, secret: bytes) -> NDArray[np.bool_]:
    """Mark the target's records that the rounds use."""
    size = max(_SAMPLE, _SAMPLE_PER_CLUSTER * plan.clusters[-1])
    if records <= size or not (plan.partners or IMPLEMENTATIONS[plan.method].samples_alone):
        return np.ones(records, bool)
    sampled = np.zeros(records, bool)
    sampled[np.random.default_rng(int.from_bytes(secret)).choice(records, size, False)] = True
    return sampled


def cluster(
    site: SiteContext, components: View, sampled: NDArray[np.intp] | None, secret: bytes
) -> Steps[Conclusion]:
    """Find clusters. `sampled` holds the site's records in the sample, or None if that is all.

    Whatever the method, openings are made from `components`, the summary's grouping view.
    """
    in_sample = site if sampled is None else site.only(sampled)
    found = yield from (_lead if site.is_target else _follow)(in_sample, components, secret)
    site, fit = replace(site, left_out=found.site.left_out), found.fit
    if sampled is not None:
        refits = [replace(each, records=sampled[each.records]) for each in fit.refits]
        fit = replace(fit, refits=refits)
        if len(fit.model.prototypes) > 1:
            fit = yield from _cover(site, fit, METHODS[site.plan.method].closing_rounds)
    return (yield from _share_labels(replace(found, site=site, fit=fit)))


def assign(site: SiteContext, earlier: StoredModel) -> Steps[Conclusion]:
    """Place the records in the clusters of an earlier job."""
    site = replace(site, left_out=earlier.left_out)
    fit = Fit(earlier.model, {}, rounds=0, stopped="assigned")
    if len(fit.model.prototypes) > 1:
        fit = yield from _cover(site, fit, rounds=1)
    found = Conclusion(site, fit, earlier.verdict, earlier=earlier)
    return (yield from _share_labels(found))


def await_labels(plan: Plan, records: int) -> Steps[FinalLabels]:
    """The part of a site that only describes the clusters. It sends nothing."""
    inbound = yield Outbound()
    while not inbound.has(FinalLabels, plan.target):
        inbound = yield Outbound()
    return inbound.matrix(FinalLabels, plan.target, (records, 1))


def _lead(site: SiteContext, components: View, secret: bytes) -> Steps[Conclusion]:
    plan = site.plan
    found = yield from explore(replace(site, view=components), secret)
    decision = found.decision(plan.sites)
    site = _after(decision, site)
    site.on_progress(Progress(stage=Stage.CLUSTERING))
    if found.clustering is None:
        yield Outbound(decision)
        return Conclusion(
            site, _one_cluster(site), found.verdict, found.link_checks, found.selection
        )
    fit = yield from IMPLEMENTATIONS[plan.method].lead(site, decision, found.clustering)
    added = contributions(site, fit)
    return Conclusion(site, fit, found.verdict, found.link_checks, found.selection, added)


def _follow(site: SiteContext, components: View, secret: bytes) -> Steps[Conclusion]:
    plan = site.plan
    inbound = yield from open_records(replace(site, view=components), secret)
    decision = inbound.get(Decision, plan.target)
    site = _after(decision, site)
    if decision.clusters == 1:
        fit = _one_cluster(site)
    else:
        fit = yield from IMPLEMENTATIONS[plan.method].follow(site, decision.clusters, inbound)
    unrelated = LinkCheck(relation="unrelated", z=None, left_out=True)
    link_checks = {site.name: unrelated} if site.name in site.left_out else {}
    return Conclusion(site, fit, Verdict(distinct=decision.distinct, z=decision.z), link_checks)


def _after(decision: Decision, site: SiteContext) -> SiteContext:
    """The site once it knows which partners are left out."""
    plan = site.plan
    if decision.clusters not in (1, *plan.clusters):
        raise JobError(Reason.MALFORMED)
    left_out = (name for place, name in enumerate(plan.sites) if place in decision.left_out)
    return replace(site, left_out=tuple(left_out))


def _one_cluster(site: SiteContext) -> Fit:
    centre = site.view.means.mean(axis=0, keepdims=True, dtype=np.float64)
    return Fit(ClassicModel(centre), {}, rounds=0, stopped="converged")


def _cover(site: SiteContext, fit: Fit, rounds: int) -> Steps[Fit]:
    """Exchange partitions of all records, with the prototypes fixed."""
    partitions: Mapping[str, Partition] = {}
    for _ in range(rounds if site.plan.partners else 0):
        partitions = yield from fit.model.exchange(site, partitions)
    return replace(
        fit, partitions=partitions, rounds=fit.rounds + rounds * bool(site.plan.partners)
    )


def _share_labels(found: Conclusion) -> Steps[Conclusion]:
    """Labels that leave must come from the summary, so this result never reads exact rows."""
    site, plan = found.site, found.site.plan
    if not (plan.share_labels and plan.partners):
        return found
    if not site.is_target:
        inbound = yield Outbound()
        labels = inbound.matrix(FinalLabels, plan.target, (len(site.groups), 1))
        if sorted(labels.order) != list(range(len(found.fit.model.prototypes))):
            raise JobError(Reason.MALFORMED)
        return replace(found, shared_labels=labels)
    peers = site.peers(found.fit.partitions)
    layout = found.earlier.layout if found.earlier else None
    grading = finish(site, found.fit.model, peers, Source.of_means(site), layout)
    order, verdict = grading.layout.order, found.verdict
    labels = FinalLabels.of(
        np.argsort(order)[grading.labels],
        order=order.tolist(),
        verdict=(verdict.distinct, verdict.z) if verdict else (),
    )
    yield Outbound(labels, all_records=True)
    return replace(found, shared_grading=grading)
