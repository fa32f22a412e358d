"""The report's sentences: the finding, what to be careful of, and the method."""

from collections.abc import Sequence

from clearradius_site.jobs.result import Findings
from clearradius_site.outputs.report.page import counted, percent
from clearradius_site.outputs.summary import Summary

STABLE = 0.75
"""The usual line for a stable cluster's mean Jaccard index."""

_METHODS = {
    "joint": "collaborative fuzzy clustering in which the sites' evidence multiplies",
    "classic": "Pedrycz's collaborative fuzzy c-means with the clear radius of Gao et al., 2018",
}
_REFINEMENTS = {
    "joint": "refined by cubing their memberships and weighting them by the clear radius.",
    "classic": "refined by the clear radius.",
}
_STOPS = {
    "converged": "The job converged after {rounds}.",
    "cycle": "The job stopped after {rounds}, when the partitions began to repeat in a cycle.",
    "max_rounds": "The job reached its limit of {rounds} before it converged.",
    "assigned": "The prototypes were fixed, so the records were placed without iterating.",
}


def headline(findings: Findings, records: int) -> str:
    if findings.clusters == 1:
        return f"No cluster structure in {counted(records, 'record')}"
    if findings.plan.assign:
        return f"{counted(records, 'record')} assigned to {findings.clusters} existing clusters"
    kind = "record" if findings.site == findings.plan.target else "linked record"
    return f"{counted(records, kind)} fall into {findings.clusters} clusters"


def finding(findings: Findings, summary: Summary) -> str:
    plan = findings.plan
    if findings.clusters == 1:
        return (
            f"{_tried(findings)} clusters were tried, and none described the records better than "
            "a single group: no cluster structure was found in these columns. A job with a fixed "
            "number of clusters would still split the records, but the split would be arbitrary."
        )
    clear = sum(summary["tiers"]["clear"]) / summary["records"]
    share = {0: "None of the", 1: "All"}.get(clear, f"{percent(clear)} of the")
    sentences = [f"{share} records belong clearly to one cluster."]
    before, after = summary["fuzzy_before"], summary["fuzzy_after"]
    if after < before and summary["refined"]:
        sentences.append(
            f"Refinement cut the fuzzy records, which lie between clusters, "
            f"from {before:,} to {after:,}."
        )
    elif after:
        lie = "lies between clusters and is" if after == 1 else "lie between clusters and are"
        sentences.append(f"{counted(after, 'record')} {lie} called fuzzy.")
    if plan.assign:
        far = counted(summary["far"], "record") if summary["far"] else "No record"
        sentences.append(f"{far} lay far from every cluster.")
    if findings.selection:
        sentences.append(
            f"Of {_tried(findings)} clusters, {findings.clusters} were chosen by their fit."
        )
    if findings.contributions:
        site, most = max(findings.contributions.items(), key=lambda item: item[1].moved_without)
        moved = f"{percent(most.moved_without)} of the records would change cluster."
        if not most.moved_without:
            sentences.append("Leaving out any one partner's evidence would move no record.")
        elif len(plan.partners) == 1:
            sentences.append(f"Without the evidence of ‘{site}’, {moved}")
        else:
            sentences.append(f"The partner that mattered most was ‘{site}’: without it, {moved}")
    if findings.jaccard and min(findings.jaccard) >= STABLE:
        sentences.append(f"Every cluster held together in {counted(plan.stability, 'refit')}.")
    return " ".join(sentences)


def cautions(findings: Findings, summary: Summary) -> list[str]:
    found = list(findings.warnings)
    if findings.plan.exact and findings.plan.partners:
        found.insert(
            0,
            "This job was exact: records were not grouped and partitions were not rounded. "
            "A site that knows some of another's rows may be able to recover the rest from "
            "the messages it received.",
        )
    if findings.clusters == 1:
        return found
    if findings.stopped == "max_rounds" and findings.plan.tol:
        found.append(stop(findings))
    if unclear := summary["clusters_without_clear_record"]:
        found.append(f"{_clusters(unclear)} had no clear record, and so no clear radius.")
    if unstable := [k for k, jaccard in enumerate(findings.jaccard, 1) if jaccard < STABLE]:
        found.append(f"{_clusters(unstable)} did not hold together when refitted on subsamples.")
    return found


def stop(findings: Findings) -> str:
    return _STOPS[findings.stopped].format(rounds=counted(findings.rounds, "round"))


def methods(findings: Findings, summary: Summary) -> str:
    """A paragraph for a paper."""
    plan, versions = findings.plan, summary["versions"]
    weights = set(plan.weights(plan.target).values()) or {0}
    alpha = f"{min(weights):g}" + f" to {max(weights):g}" * (len(weights) > 1)
    action = f"assigned to the clusters of job {plan.assign}" if plan.assign else "clustered"
    sentences = [
        f"The records of ‘{plan.target}’ were {action} with clearradius {versions['clearradius']}, "
        f"using its {plan.method} method ({_METHODS[plan.method]}) and seed {plan.seed}."
    ]
    if plan.partners:
        partners = listed([f"‘{partner}’" for partner in plan.partners])
        sentences.append(
            f"Further columns were held by {partners} and linked by keyed pseudonyms; "
            f"the target weighted their evidence by α = {alpha}."
        )
        sentences.append(
            "Sites exchanged exact partitions."
            if plan.exact
            else f"Sites exchanged only rounded partitions and scores; this site computed its own "
            f"from the means of groups of at least {findings.group_size} similar records."
        )
    if findings.selection:
        sentences.append(f"The fit was compared for {_tried(findings)} clusters.")
    sentences.append(stop(findings))
    if findings.clusters > 1:
        sentences.append(
            f"A record is clear if its top membership is above {plan.clear_above:g}, fuzzy if it "
            f"is below {plan.fuzzy_below:g}, and sub-clear otherwise; fuzzy records were "
            + (_REFINEMENTS[plan.method] if summary["refined"] else "not refined.")
        )
    if findings.jaccard:
        sentences.append(f"Stability was measured over {counted(plan.stability, 'refit')}.")
    sentences.append(
        f"Software: Python {versions['python']}, NumPy {versions['numpy']}, "
        f"Polars {versions['polars']}."
    )
    return " ".join(sentences)


def listed(names: Sequence[object], most: int = 6) -> str:
    words = [str(name) for name in names]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _clusters(numbers: Sequence[int]) -> str:
    return f"Cluster{'s' * (len(numbers) > 1)} {listed(numbers, 12)}"


def _tried(findings: Findings) -> str:
    tried = findings.plan.clusters
    if len(tried) > 2 and tried[-1] - tried[0] == len(tried) - 1:
        return f"{tried[0]} to {tried[-1]}"
    return listed(tried, len(tried))
