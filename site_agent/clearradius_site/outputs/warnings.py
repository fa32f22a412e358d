"""Everything that a reader should check in a result: one list, for every interface."""

from collections.abc import Iterator, Sequence

import numpy as np

from clearradius_shared.formats import clusters_named, counted, named
from clearradius_site.jobs.result import Findings, Result
from clearradius_site.methods.tiers import CLEAR
from clearradius_site.outputs.statistics.moments import Floats
from clearradius_site.protocol.statistics import ColumnStatistics, SiteStatistics

STABLE_JACCARD = 0.75
"""The usual line for a stable cluster's mean Jaccard index (Hennig)."""
# A category repeats the clusters if it removes this share of the errors in guessing them.
_REPEATING_LAMBDA = 0.9
# A number does if the clusters explain this share of its variance, and little of any other's.
_REPEATING_VARIANCE, _LITTLE_VARIANCE = 0.7, 0.1


def warnings(result: Result, statistics: Sequence[SiteStatistics] = ()) -> list[str]:
    """List the warnings. Those about single columns need the sites' `statistics`."""
    findings, found = result.findings, []
    if findings.plan.exact and findings.plan.partners:
        found.append(
            "This job was exact: records were not grouped and partitions were not rounded. "
            "A site that knows some of another's rows may be able to recover the rest from "
            "the messages it received."
        )
    found += [*_about_links(findings), *findings.warnings]
    if findings.clusters > 1:
        found += [*_about_clusters(result), *_about_single_columns(statistics)]
    found += [f"At ‘{each.site}’: {text}" for each in statistics for text in each.omissions]
    return found


def clusters_without_clear_record(result: Result) -> list[int]:
    """List the clusters that had no clear record before refinement, and so no clear radius."""
    was_clear = result.tiers == CLEAR
    was_clear[result.fuzzy] = False
    # An assignment keeps the earlier job's radii, whatever records it is given.
    return [
        cluster + 1
        for cluster, radius in enumerate(result.findings.radii)
        if not radius and not was_clear[result.labels == cluster].any()
    ]


def _about_links(findings: Findings) -> Iterator[str]:
    for partner, check in findings.link_checks.items():
        if check.relation == "too_few":
            yield (
                f"The records shared with ‘{partner}’ are too few to tell whether its IDs mean "
                "the same people, so it was kept unchecked."
            )
        elif check.relation == "unrelated":
            fate = "It was left out." if check.left_out else "It was kept all the same."
            yield (
                f"The records of ‘{partner}’ bear no relation to those of "
                f"‘{findings.plan.target}’, so its IDs may not mean the same people. {fate}"
            )


def _about_clusters(result: Result) -> Iterator[str]:
    findings = result.findings
    if findings.verdict and not findings.verdict.distinct:
        yield "The clusters are not distinct groups, so do not report them as types or subtypes."
    if findings.stopped == "max_rounds" and findings.plan.tol:
        rounds = counted(findings.rounds, "round")
        yield f"The job reached its limit of {rounds} before it converged."
    if findings.site in findings.plan.describing:
        return
    if unclear := clusters_without_clear_record(result):
        yield f"{clusters_named(unclear)} had no clear record, and so no clear radius."
    if unstable := [k for k, each in enumerate(findings.jaccard, 1) if each < STABLE_JACCARD]:
        yield f"{clusters_named(unstable)} did not hold together when refitted on subsamples."


def _about_single_columns(statistics: Sequence[SiteStatistics]) -> Iterator[str]:
    for site in statistics:
        if names := [each.name for each in site.columns if _lambda(each) >= _REPEATING_LAMBDA]:
            yield (
                f"The clusters nearly repeat {named(names)} at ‘{site.site}’. If that is known "
                "already, or is a nuisance such as sex or batch, list it under 'adjust'."
            )
    used = [(site.site, each) for site in statistics for each in site.columns if each.use == "used"]
    differing = [(site, each) for site, each in used if _explained(each) > _LITTLE_VARIANCE]
    if len(used) > 2 and len(differing) == 1:
        ((owner, column),) = differing
        if column.numbers and _explained(column) >= _REPEATING_VARIANCE:
            yield (
                f"The clusters nearly repeat ‘{column.name}’ at ‘{owner}’: of the columns shown "
                "here, no other differs much between them."
            )


def _counts(column: ColumnStatistics) -> Floats:
    """Arrange a category's counts as levels × clusters, with a range at its middle."""
    return np.array([[n.middle if n else 0 for n in level] for level in column.levels.values()])


def _lambda(column: ColumnStatistics) -> float:
    """Compute Goodman and Kruskal's λ: the share of wrong guesses of the cluster a level saves."""
    if not column.levels:
        return 0.0
    counts = _counts(column)
    largest = counts.sum(axis=0).max()
    return float((counts.max(axis=1).sum() - largest) / max(counts.sum() - largest, 1))


def _explained(column: ColumnStatistics) -> float:
    """Compute the share of a column's variance between the clusters, or a category's λ."""
    cells = [
        (size, each.mean if each.mean is not None else each.median, each.sd or 0)
        for size, each in zip(column.records, column.numbers, strict=False)
        if each and (each.mean, each.median) != (None, None)
    ]
    if not cells:
        return _lambda(column)
    sizes, means, sds = np.array(cells, np.float64).T
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2
    return float(between / (between + sizes @ sds**2)) if between else 0.0
