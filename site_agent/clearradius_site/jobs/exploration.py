"""The first part of a job: partners send openings, and the target works out what they show.

The link check, the choice of c and the verdict all come from the same openings, so a thorough job
sends no more than a plain one. A second opening, of more records, is asked for only if the first
leaves a link or the verdict in doubt.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.cost import MOST_OPENINGS
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_shared.progress import Progress, Stage
from clearradius_site.jobs.link_check import check_links
from clearradius_site.jobs.result import Candidate, LinkCheck, Verdict
from clearradius_site.jobs.selection import compare
from clearradius_site.jobs.verdict import judge
from clearradius_site.methods.interface import Inbound, Outbound, SiteContext, Steps
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.mixture import SitePoints
from clearradius_site.methods.joint.opening import make_opening, own_points, points_of
from clearradius_site.methods.joint.search import Clustering, Openings, search
from clearradius_site.methods.messages import Decision, Opening, Subset
from clearradius_site.numerics.sampling import evenly

# Values of c are compared on at most this many opened records, as that takes most of a job's time.
_COMPARED_RECORDS = 600
# A partner that is unrelated to the target is looked at on its own with this many clusters.
_TRIAL_CLUSTERS = 3
# A valley is given a second look only if it is at least this deep.
_PROMISING_Z = 1.0


@dataclass(frozen=True)
class Exploration:
    verdict: Verdict
    clustering: Clustering | None
    """The clustering of the opened records, or None when the answer is one cluster."""
    selection: tuple[Candidate, ...]
    link_checks: Mapping[str, LinkCheck]

    def decision(self, sites: tuple[str, ...]) -> Decision:
        left_out = [sites.index(name) for name, check in self.link_checks.items() if check.left_out]
        return Decision(
            clusters=self.clustering.memberships.shape[1] if self.clustering else 1,
            distinct=self.verdict.distinct,
            z=self.verdict.z,
            left_out=tuple(left_out),
        )


def explore(site: SiteContext, secret: bytes) -> Steps[Exploration]:
    """Ask for openings and judge them, as the target. `site` must have the grouping view."""
    plan, records = site.plan, len(site.groups)
    # The order is secret, or a partner could count the target's IDs between its own.
    order = np.random.default_rng(int.from_bytes(secret)).permutation(records)
    most = _most_opened(plan)
    first = most if site.exact or not site.weights else min(most, _first_opened(site))
    received: list[dict[str, SitePoints]] = []
    for wanted in (first, most):
        opened = np.sort(order[:wanted])
        if site.weights:
            yield Outbound(Subset.of(opened, records))
            received.append(_partners_points(site, (yield Outbound()), opened))
        sites = {site.name: own_points(site.only(opened))}
        for partner in site.weights:
            sites[partner] = _averaged([each[partner].only(opened) for each in received])
        link_checks = check_links(sites, site.name)
        is_last = site.exact or not site.weights or len(received) == MOST_OPENINGS
        if is_last or all(check.relation == "related" for check in link_checks.values()):
            exploration = _conclude(site, Openings(opened, sites, plan.clusters[-1]), link_checks)
            if is_last or exploration.verdict.distinct or exploration.verdict.z < _PROMISING_Z:
                break
    return exploration


def open_records(site: SiteContext, secret: bytes) -> Steps[Inbound]:
    """Send a partner's openings, and return the step that brings the target's decision."""
    target = site.plan.target
    inbound = yield Outbound()
    for number in range(MOST_OPENINGS):
        if inbound.has(Subset, target):
            chosen = inbound.matrix(Subset, target, (len(site.groups), 1)).chosen
            if len(chosen) > _most_opened(site.plan):
                raise JobError(Reason.MALFORMED, "The target asked to open too many records.")
            is_wanted = site.plan.hears(target, site.name)
            seed = secret + number.to_bytes()
            yield Outbound(make_opening(site, chosen, seed)) if is_wanted else Outbound()
            inbound = yield Outbound()
    return inbound


def _most_opened(plan: Plan) -> int:
    return max(tuning.MOST_OPENED, tuning.OPENED_PER_CLUSTER * plan.clusters[-1])


def _first_opened(site: SiteContext) -> int:
    """Enough records for every cluster, and for a partner that holds only some of them."""
    wanted = max(tuning.OPENED_RECORDS, tuning.OPENED_PER_CLUSTER * site.plan.clusters[-1])
    least_held = min(site.held[partner].mean() for partner in site.weights)
    return int(max(wanted / max(least_held, 0.1), tuning.OPENED_SHARE * len(site.groups)))


def _partners_points(
    site: SiteContext, inbound: Inbound, opened: NDArray[np.intp]
) -> dict[str, SitePoints]:
    """What each partner's opening says of the sample. Only opened records count as present."""
    is_opened = np.zeros(len(site.groups), bool)
    is_opened[opened] = True
    return {
        partner: points_of(inbound.get(Opening, partner), site.held[partner] & is_opened, alpha)
        for partner, alpha in site.weights.items()
    }


def _averaged(openings: list[SitePoints]) -> SitePoints:
    """A record that was opened twice gets the mean of its two positions, which has less noise."""
    if len({each.points.shape for each in openings}) > 1:
        raise JobError(Reason.MALFORMED)
    times = np.sum([each.present for each in openings], axis=0)
    total = np.sum([each.points * each.present[:, None] for each in openings], axis=0)
    return replace(openings[-1], points=total / np.maximum(times, 1)[:, None])


def _conclude(site: SiteContext, openings: Openings, checks: dict[str, LinkCheck]) -> Exploration:
    if site.plan.keep_unrelated:
        checks = {
            name: each.model_copy(update={"left_out": False}) for name, each in checks.items()
        }
    kept = [name for name, check in checks.items() if not check.left_out]
    found = _cluster(site, openings.among([site.name, *kept]))
    # Sites of noise are unrelated too, and for them the verdict is the truer thing to say.
    is_alone = checks and not kept
    if is_alone and (found.verdict.distinct or any(_has_groups(openings, name) for name in checks)):
        raise JobError(Reason.UNRELATED)
    return replace(found, link_checks=checks)


def _has_groups(openings: Openings, partner: str) -> bool:
    """Whether a partner's opening shows distinct groups on its own."""
    alone = _only(openings.among([partner]), np.flatnonzero(openings.sites[partner].present))
    return judge(search(alone, _TRIAL_CLUSTERS, np.random.default_rng(0))).distinct


def _cluster(site: SiteContext, openings: Openings) -> Exploration:
    plan, counts = site.plan, _possible_counts(site, openings)
    if plan.clusters == (1,):
        return Exploration(Verdict(distinct=False, z=0), None, (), {})
    if not counts:
        raise JobError(Reason.TOO_FEW_RECORDS)
    selection = _candidates(site, openings, counts) if len(plan.clusters) > 1 else ()
    clusters = next((each.clusters for each in selection if each.chosen), counts[0])
    site.on_progress(Progress(stage=Stage.TESTING))
    clustering = search(openings, clusters, site.random(clusters), plan.starts)
    verdict = judge(clustering)
    if selection and not verdict.distinct:
        none_chosen = tuple(each.model_copy(update={"chosen": False}) for each in selection)
        return Exploration(verdict, None, none_chosen, {})
    return Exploration(verdict, clustering, selection, {})


def _candidates(site: SiteContext, openings: Openings, counts: list[int]) -> tuple[Candidate, ...]:
    most = max(_COMPARED_RECORDS, tuning.OPENED_PER_CLUSTER * counts[-1])
    if len(openings.records) > most:
        openings = _only(openings, evenly(np.arange(len(openings.records)), most).astype(np.intp))
    clusterings = []
    for number, clusters in enumerate(counts, 1):
        site.on_progress(Progress(stage=Stage.CHOOSING, done=number, total=len(counts)))
        clusterings.append(search(openings, clusters, site.random(clusters), site.plan.starts))
    return compare(site.plan, clusterings)


def _only(openings: Openings, records: NDArray[np.intp]) -> Openings:
    sites = {name: points.only(records) for name, points in openings.sites.items()}
    return replace(openings, records=openings.records[records], sites=sites)


def _possible_counts(site: SiteContext, openings: Openings) -> list[int]:
    """The plan's values of c for which there are enough distinct records."""
    rows = openings.stack.points.reshape(-1, len(openings.records)).T
    distinct = len({row.tobytes() for row in rows.round(4)})
    return [clusters for clusters in site.plan.clusters if clusters <= distinct]
