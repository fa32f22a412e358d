"""The report's paragraph for a paper's Methods section, generated from what the job did."""

from collections.abc import Iterator, Sequence

from clearradius_shared.formats import counted, listed, named
from clearradius_shared.methods import METHODS
from clearradius_shared.plan import Assignment
from clearradius_site.jobs.result import Findings
from clearradius_site.outputs.report import wording
from clearradius_site.outputs.summary_file import SummaryFile
from clearradius_site.protocol.statistics import SiteStatistics

_LINKED_BY = {"id": "their IDs", "person": "match keys made of personal details"}


def methods_paragraph(
    findings: Findings, summary: SummaryFile, statistics: Sequence[SiteStatistics]
) -> str:
    versions = summary.versions
    software = (
        f"Python {versions['python']}, NumPy {versions['numpy']}, Polars {versions['polars']}"
    )
    sentences = [
        *_about_sites(findings, summary),
        *(site.treatment for site in statistics if site.treatment),
        *_about_fit(findings, summary),
        *_about_statistics(summary, statistics),
        f"Software: {software}.",
    ]
    return " ".join(sentences)


def _about_sites(findings: Findings, summary: SummaryFile) -> Iterator[str]:
    plan = findings.plan
    action = "clustered"
    if isinstance(plan.kind, Assignment):
        action = f"assigned to the clusters of job {plan.kind.earlier_job}"
    yield (
        f"The records of ‘{plan.target}’ were {action} with clearradius "
        f"{summary.versions['clearradius']}, using its {plan.method} method "
        f"({METHODS[plan.method].description}) and seed {plan.seed}."
    )
    if not plan.partners:
        return
    if ways := sorted({_LINKED_BY[link.by] for link in findings.linkage.values()}):
        yield f"Records were linked by {listed(ways)}."
    if any(check.relation != "too_few" for check in findings.link_checks.values()):
        yield "Links were checked by a permutation test of the relation between sites."
    left_out = [site for site, check in findings.link_checks.items() if check.left_out]
    weights = plan.weights(plan.target)
    by_weight: dict[float, list[str]] = {}
    for partner in plan.clustering_sites:
        if partner not in (plan.target, *left_out):
            by_weight.setdefault(weights.get(partner, 0), []).append(partner)
    if by_weight:
        weighted = [f"{named(sites)} by α = {alpha:g}" for alpha, sites in by_weight.items()]
        yield f"The target weighted the evidence of {listed(weighted, len(weighted))}."
    if left_out:
        yield f"The evidence of {named(left_out)} was left out as unrelated."
    if plan.describing:
        yield f"The columns of {named(plan.describing)} had no say in the clusters."
    if plan.exact:
        yield "Sites exchanged exact partitions."
    elif findings.site not in plan.describing:
        yield (
            f"Sites exchanged only rounded partitions and scores; ‘{findings.site}’ computed its "
            f"own from the means of groups of at least {findings.group_size} similar records."
        )


def _about_fit(findings: Findings, summary: SummaryFile) -> Iterator[str]:
    plan = findings.plan
    if findings.site in plan.describing:
        return
    if findings.selection:
        yield (
            f"The number of clusters was chosen from {wording.tried(findings)} by a score that "
            "adds penalised fit to the agreement between starts."
        )
    yield wording.stop(findings)
    if findings.verdict and not isinstance(plan.kind, Assignment):
        outcome = "distinct" if findings.verdict.distinct else "not distinct"
        yield (
            "Pairs of clusters were viewed along Fisher's discriminant, in search of a "
            f"valley in the records' density; the groups were {outcome} "
            f"(z = {findings.verdict.z:z.1f})."
        )
    if findings.clusters > 1:
        refined = f"refined by {METHODS[plan.method].refinement}" if plan.refine else "not refined"
        yield (
            f"A record is clear if its top membership is above {plan.clear_above:g}, fuzzy if it "
            f"is below {plan.fuzzy_below:g}, and sub-clear otherwise; fuzzy records were {refined}."
        )
    if findings.jaccard:
        yield f"Stability was measured over {counted(plan.stability, 'refit')} on subsamples."


def _about_statistics(summary: SummaryFile, statistics: Sequence[SiteStatistics]) -> Iterator[str]:
    if summary.clusters == 1:
        return
    if any(column.association for site in statistics for column in site.columns):
        yield (
            "Columns that had no say in the clusters were compared between them by the "
            "Kruskal-Wallis test or Pearson's chi-square test."
        )
    for site, outcome in summary.survival.items():
        adjusted = f", adjusted for {named(outcome.adjust)}" if outcome.adjust else ""
        yield (
            f"At ‘{site}’, survival was compared by Kaplan-Meier curves, the log-rank test and a "
            f"Cox model with Efron's rule for ties{adjusted}, computed with statsmodels."
        )
