"""Every rule by which this site refuses a job. Each raises the reason that names it."""

from datetime import date

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_shared.study import Proposal
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.policy.studies import Study


def check_plan(plan: Plan, site: str, policy: Policy, study: Study | None) -> Study:
    """Refuse a plan that the owner has not allowed. This is asked again before every send."""
    others = [name for name in plan.sites if name != site]
    if study and study.proposal:
        _check_proposed_terms(plan, study.proposal)
    else:
        _check_pinned_parties(plan, site, policy)
    _require(max(plan.clusters) <= policy.max_clusters, Reason.MAX_CLUSTERS)
    _require(policy.allow_exact or not plan.exact, Reason.ALLOW_EXACT)
    _require(plan.tables[site] in policy.tables, Reason.TABLE_UNKNOWN)
    if study is None or study.withdrawn or not set(others) <= set(study.partners):
        raise JobError(Reason.STUDY)
    _require(date.today() <= study.until, Reason.STUDY_ENDED)
    _require(study.share_labels or not plan.share_labels, Reason.STUDY_LABELS)
    return study


def check_start(study: Study, version: int) -> None:
    _require(study.version == version, Reason.TABLE_CHANGED)
    _require(study.jobs < study.max_jobs, Reason.STUDY_JOBS)


def check_listed(policy: Policy, listed: int) -> None:
    """Refuse a site that trawls for everyone. `listed` counts all its lists in the study."""
    _require(listed <= policy.max_listed, Reason.MAX_LISTED)


def check_overlap(policy: Policy, linked: int) -> None:
    """Refuse a target that probes for a few people."""
    _require(linked >= policy.min_overlap, Reason.MIN_OVERLAP)


def check_released(policy: Policy, matrices: int) -> None:
    """`matrices` counts the table version's releases, with the one about to be made."""
    _require(matrices <= policy.max_matrices, Reason.MAX_MATRICES)


def _check_pinned_parties(plan: Plan, site: str, policy: Policy) -> None:
    _require(plan.analyst in policy.analysts, Reason.ANALYSTS)
    for name in plan.sites:
        if name != site:
            _require(name in policy.partners, Reason.PARTNERS)
            _require(policy.partners[name] == plan.keys[name].fingerprint, Reason.PARTNER_KEY)
    _require(plan.target == site or plan.target in policy.targets, Reason.TARGETS)


def _check_proposed_terms(plan: Plan, proposal: Proposal) -> None:
    """Refuse a plan that adds to the study's terms. It may leave some of the sites out."""
    _require(plan.analyst == proposal.analyst, Reason.ANALYSTS)
    _require(plan.analyst_key in (None, proposal.analyst_key), Reason.STUDY_KEY)
    for name, table in plan.tables.items():
        _require(table in proposal.sites.get(name, ()), Reason.STUDY)
        _require(plan.keys[name] == proposal.keys[name], Reason.STUDY_KEY)
    _require(plan.target == proposal.target, Reason.TARGETS)
    _require(set(proposal.describing).isdisjoint(plan.clustering_sites), Reason.STUDY_DESCRIBING)


def _require(allowed: bool, reason: Reason) -> None:
    if not allowed:
        raise JobError(reason)
