"""The sentences that open the report. Each must hold for noise as well as for real clusters."""

from collections.abc import Iterator
from itertools import chain

from clearradius_shared.formats import clusters_named, counted, listed, percent
from clearradius_shared.plan import Assignment
from clearradius_site.jobs.result import Contribution, Findings
from clearradius_site.outputs.summary_file import SummaryFile
from clearradius_site.outputs.warnings import STABLE_JACCARD

_SLICES = (
    "No gap sets any of the clusters apart from the rest. Such slices differ in their means, and "
    "can look clear and stable, but their borders could as well lie elsewhere."
)
_STOPS = {
    "converged": "The job converged after {rounds}.",
    "cycle": "The job stopped after {rounds}, when the partitions began to repeat in a cycle.",
    "max_rounds": "The job reached its limit of {rounds} before it converged.",
    "assigned": "The prototypes were fixed, so the records were placed without iterating.",
}


def headline(findings: Findings, records: int) -> str:
    counted_records = counted(records, "record" if _is_target(findings) else "linked record")
    if findings.clusters == 1:
        return f"No cluster structure in {counted_records}"
    if _assigns(findings):
        return f"{counted_records} assigned to {findings.clusters} existing clusters"
    if findings.verdict is None:
        return f"{counted_records} were split into {findings.clusters} clusters"
    if findings.verdict.distinct:
        return f"{counted_records} fall into {findings.clusters} clusters"
    return f"No distinct groups in {counted_records}"


def verdict(findings: Findings) -> str:
    """Answer the question whether these are distinct groups, or slices of one population."""
    if findings.clusters == 1:
        return "The records look like one population."
    if findings.verdict is None:
        return "The job that made these clusters did not test whether they are distinct groups."
    if _assigns(findings):
        found = "distinct groups" if findings.verdict.distinct else "only slices of one population"
        return f"The earlier job found {found}."
    if findings.verdict.distinct:
        return "These are distinct groups, not just slices of one population."
    return (
        f"The records look like one population, and the {findings.clusters} clusters are "
        "slices of it."
    )


def finding(findings: Findings, summary: SummaryFile) -> str:
    """Write the paragraph that follows the verdict."""
    if findings.clusters == 1:
        return (
            f"{tried(findings)} clusters were tried, and none gave distinct groups in these "
            "columns. A job with a fixed number of clusters would still split the records, but "
            "the split would be arbitrary."
        )
    if summary.distinct is False:
        return " ".join([_SLICES, *_about_assignment(findings, summary)])
    if findings.site in findings.plan.describing:
        return "This site had no say in the clusters. It was sent their labels, to describe them."
    sentences = _about_records(summary), _about_assignment(findings, summary), _about_fit(findings)
    return " ".join(chain(*sentences))


def credited(findings: Findings) -> dict[str, Contribution]:
    """Select the partners whose effect on the result means something."""
    if findings.verdict and not findings.verdict.distinct:
        return {}
    unrelated = [
        site for site, check in findings.link_checks.items() if check.relation != "related"
    ]
    return {
        site: contribution
        for site, contribution in findings.contributions.items()
        if site not in (*unrelated, *findings.plan.describing)
    }


def stop(findings: Findings) -> str:
    return _STOPS[findings.stopped].format(rounds=counted(findings.rounds, "round"))


def tried(findings: Findings) -> str:
    """List the numbers of clusters that the job compared."""
    counts = findings.plan.clusters
    if len(counts) > 2 and counts[-1] - counts[0] == len(counts) - 1:
        return f"{counts[0]} to {counts[-1]}"
    return listed(counts, len(counts))


def _assigns(findings: Findings) -> bool:
    return isinstance(findings.plan.kind, Assignment)


def _is_target(findings: Findings) -> bool:
    return findings.site == findings.plan.target


def _about_records(summary: SummaryFile) -> Iterator[str]:
    clear = sum(summary.tiers["clear"]) / summary.records
    share = {0.0: "None of the", 1.0: "All"}.get(clear, f"{percent(clear)} of the")
    yield f"{share} records belong clearly to one cluster."
    before, after = summary.fuzzy_before, summary.fuzzy_after
    if summary.refined and after != before:
        yield (
            "Refinement changed the number of fuzzy records, which lie between clusters, "
            f"from {before:,} to {after:,}."
        )
    elif after:
        lie = "lies between clusters and is" if after == 1 else "lie between clusters and are"
        yield f"{counted(after, 'record')} {lie} called fuzzy."


def _about_assignment(findings: Findings, summary: SummaryFile) -> Iterator[str]:
    if _assigns(findings):
        far = counted(summary.far, "record") if summary.far else "No record"
        yield f"{far} lay far from every cluster."
    if summary.validation:
        unconfirmed = [each.cluster for each in summary.validation if not each.recurs]
        yield (
            f"{clusters_named(unconfirmed)} could not be shown to recur in these records."
            if unconfirmed
            else "Every cluster recurs in these records."
        )


def _about_fit(findings: Findings) -> Iterator[str]:
    if findings.selection:
        yield f"Of {tried(findings)} clusters, {findings.clusters} were chosen."
    if partners := credited(findings):
        site = max(partners, key=lambda site: partners[site].moved_without)
        moved = f"{percent(partners[site].moved_without)} of the records would change cluster."
        if partners[site].moved_without and len(partners) == 1:
            yield f"Without the evidence of ‘{site}’, {moved}"
        elif partners[site].moved_without:
            yield f"The partner that mattered most was ‘{site}’: without it, {moved}"
    if findings.jaccard and min(findings.jaccard) >= STABLE_JACCARD:
        yield f"Every cluster held together in {counted(findings.plan.stability, 'refit')}."
