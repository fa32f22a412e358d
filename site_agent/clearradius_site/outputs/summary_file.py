"""summary.json, selection.csv and survival.csv: the result's facts, for programs to read."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from clearradius_shared.plan import Assignment
from clearradius_site.jobs.result import (
    Candidate,
    Contribution,
    Findings,
    LinkCheck,
    Result,
    Traffic,
    Verdict,
)
from clearradius_site.methods.tiers import FUZZY, TIERS
from clearradius_site.outputs.validation import Recurrence, recurrences
from clearradius_site.outputs.warnings import clusters_without_clear_record, warnings
from clearradius_site.protocol.statistics import SiteStatistics, SurvivalStatistics
from clearradius_site.tables import ColumnNote, Table

FORMAT = "clearradius summary"
VERSION = 1


@dataclass(frozen=True)
class SiteFacts:
    """None stands for what the writing site cannot know, or may not pass on."""

    table: str
    linked: int | None
    bytes_sent: int | None
    records: int | None
    table_hash: str | None
    columns: Sequence[ColumnNote] | None


@dataclass(frozen=True, kw_only=True)
class SummaryFile:
    """The keys of summary.json, which docs/results.md explains."""

    format: str = FORMAT
    version: int = VERSION
    job: str
    purpose: str
    site: str
    target: str
    method: str
    distinct: bool | None
    verdict: Verdict | None
    clusters: int
    records: int
    rounds: int
    converged: bool
    stopped: str
    movement: Sequence[float]
    sizes: list[int]
    tiers: dict[str, list[int]]
    refined: bool
    fuzzy_before: int
    fuzzy_after: int
    far: int
    radii: Sequence[float]
    clusters_without_clear_record: list[int]
    selection: Sequence[Candidate]
    stability: dict[str, Any] | None
    contributions: dict[str, Contribution]
    link_checks: dict[str, LinkCheck]
    linkage: dict[str, dict[str, Any]]
    treatments: Mapping[str, Sequence[str]]
    components: int
    validation: list[Recurrence] | None
    survival: dict[str, SurvivalStatistics]
    not_released: list[str]
    warnings: list[str]
    exact: bool
    group_size: int
    released: Sequence[Traffic]
    seed: int
    plan: dict[str, Any]
    versions: dict[str, str]
    files: Sequence[str]
    sites: dict[str, SiteFacts]


def summary_file(
    result: Result,
    tables: Mapping[str, Table],
    statistics: Sequence[SiteStatistics],
    files: Sequence[str],
) -> SummaryFile:
    """Collect a result's facts. Only the columns and checksums of `tables` are listed."""
    findings, plan = result.findings, result.findings.plan
    cells = result.labels * np.int16(len(TIERS)) + result.tiers
    counts = np.bincount(cells, minlength=findings.clusters * len(TIERS)).reshape(-1, len(TIERS))
    is_target = findings.site == plan.target
    described = {each.site for each in statistics}
    return SummaryFile(
        job=plan.job,
        purpose=plan.purpose,
        site=findings.site,
        target=plan.target,
        method=plan.method,
        distinct=findings.verdict.distinct if findings.verdict else None,
        verdict=findings.verdict,
        clusters=findings.clusters,
        records=len(result.records),
        rounds=findings.rounds,
        converged=findings.stopped in ("converged", "assigned"),
        stopped=findings.stopped,
        movement=findings.movement,
        sizes=counts.sum(axis=1).tolist(),
        tiers=dict(zip(TIERS, counts.T.tolist(), strict=True)),
        refined=result.refined,
        fuzzy_before=len(result.fuzzy),
        fuzzy_after=int(counts[:, FUZZY].sum()),
        far=int(np.count_nonzero(result.far)),
        radii=findings.radii,
        clusters_without_clear_record=clusters_without_clear_record(result),
        selection=findings.selection,
        stability={"refits": plan.stability, "jaccard": findings.jaccard}
        if findings.jaccard
        else None,
        contributions=findings.contributions,
        link_checks=findings.link_checks,
        linkage={
            peer: {"linked": link.linked, "firm": link.firm, **link.model_dump()}
            for peer, link in findings.linkage.items()
        },
        treatments=findings.treatments,
        components=findings.components,
        validation=recurrences(result) if is_target and isinstance(plan.kind, Assignment) else None,
        survival={each.site: each.survival for each in statistics if each.survival},
        not_released=[site for site in plan.partners if is_target and site not in described],
        warnings=warnings(result, statistics),
        exact=plan.exact,
        group_size=findings.group_size,
        released=findings.released,
        seed=plan.seed,
        plan=plan.model_dump(mode="json", exclude={"keys"}),
        versions=_software_versions(),
        files=files,
        sites={site: _site_facts(findings, site, tables.get(site)) for site in plan.sites},
    )


def selection_frame(findings: Findings) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "clusters": candidate.clusters,
            "fit": round(candidate.fit, 6) + 0.0,
            "clarity": round(candidate.clarity, 6),
            "sizes": " ".join(map(str, candidate.sizes)),
            "chosen": candidate.chosen,
            "stability": candidate.stability and round(candidate.stability, 6),
        }
        for candidate in findings.selection
    )


def survival_frame(survival: Mapping[str, SurvivalStatistics]) -> pl.DataFrame:
    """Make one row per site, cluster and time of the grid."""
    figures = dict.fromkeys(("survival", "low", "high"), pl.Float64)
    return pl.DataFrame(
        [
            {"site": site, "cluster": cluster, **point.model_dump()}
            for site, outcome in survival.items()
            for cluster, curve in enumerate(outcome.curves, 1)
            for point in curve
        ],
        {
            "site": pl.String,
            "cluster": pl.Int64,
            "time": pl.Float64,
            "at_risk": pl.Int64,
            **figures,
        },
    )


def _site_facts(findings: Findings, site: str, table: Table | None) -> SiteFacts:
    return SiteFacts(
        table=findings.plan.tables[site],
        linked=findings.linked.get(site),
        bytes_sent=findings.bytes_sent.get(site),
        records=table.values.shape[0] if table else None,
        table_hash=table.digest if table else None,
        columns=table.notes if table else None,
    )


@cache
def _software_versions() -> dict[str, str]:
    return {
        "clearradius": version("clearradius"),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "polars": pl.__version__,
    }
