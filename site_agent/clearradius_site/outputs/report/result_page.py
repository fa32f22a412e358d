"""report.html, for the site that holds the result or for the study's analyst."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clearradius_shared.formats import percent
from clearradius_site.jobs.result import Findings, Result
from clearradius_site.outputs.report import wording
from clearradius_site.outputs.report.charts import line_chart, share_bars, size_bars
from clearradius_site.outputs.report.drawing import Figure, colour
from clearradius_site.outputs.report.heat_map import heat_map, telling_rows, traits
from clearradius_site.outputs.report.methods_paragraph import methods_paragraph
from clearradius_site.outputs.report.page import render
from clearradius_site.outputs.report.record_map import record_maps
from clearradius_site.outputs.report.survival_figure import survival_figure
from clearradius_site.outputs.summary_file import SummaryFile
from clearradius_site.outputs.table1 import Row
from clearradius_site.outputs.warnings import STABLE_JACCARD
from clearradius_site.protocol.statistics import SiteStatistics, Use
from clearradius_site.tables import ColumnNote

_MAX_CARDS = 12
_MAX_NOTES = 25
# Table 1 on the page is cut to about this many cells; table1.csv has them all.
_MAX_CELLS = 4000
_COLUMNS_PER_SITE: dict[Use, int] = {"used": 6, "described": 25}


class _SiteRows(NamedTuple):
    """One site's part of Table 1 on the page."""

    statistics: SiteStatistics
    rows: list[Row]


def result_page(
    result: Result,
    summary: SummaryFile,
    statistics: Sequence[SiteStatistics],
    rows: Sequence[Row],
    *,
    for_analyst: bool = False,
    simulated: bool = False,
) -> str:
    """Render the page. The analyst's has no figure in which a record is a point."""
    findings, plan = result.findings, result.findings.plan
    treatments = {each.site: each.treatment for each in statistics}
    clustered, fitted = findings.clusters > 1, findings.site not in plan.describing
    cards = min(findings.clusters, _MAX_CARDS) if clustered else 0
    by_use = {use: [row for row in rows if row.column.use == use] for use in _COLUMNS_PER_SITE}
    defining = by_use["used"] or by_use["described"]
    return render(
        "report.html",
        findings=findings,
        plan=plan,
        summary=summary,
        clustered=clustered,
        fitted=fitted,
        for_analyst=for_analyst,
        simulated=simulated,
        headline=wording.headline(findings, summary.records),
        verdict=wording.verdict(findings),
        finding=wording.finding(findings, summary),
        methods=methods_paragraph(findings, summary, statistics),
        stop=wording.stop(findings),
        credited=wording.credited(findings),
        stable=STABLE_JACCARD,
        colour=colour,
        cards=[traits(defining, k, 3 if cards <= 6 else 2) for k in range(cards)],
        maps=record_maps(result) if fitted and not for_analyst else [],
        shown=result.view.shape,
        sizes=size_bars(summary.tiers),
        heat_maps={
            use: heat_map(
                f"{use}-columns", some, sum(s.column_counts.get(use, 0) for s in statistics)
            )
            for use, some in by_use.items()
        },
        table1=_table1(statistics, rows, findings.clusters),
        survival_figures={
            site: survival_figure(f"survival-{number}", outcome)
            for number, (site, outcome) in enumerate(summary.survival.items(), 1)
        },
        charts={chart.name: chart for chart in _charts(findings, summary.records)},
        columns={
            site: _column_account(facts.columns, treatments.get(site, ""), site in plan.describing)
            for site, facts in summary.sites.items()
            if facts.columns
        },
    )


def _table1(
    statistics: Sequence[SiteStatistics], rows: Sequence[Row], clusters: int
) -> list[_SiteRows]:
    """Pick each site's describe-only columns, and the most telling that made the clusters."""
    room = max(1, _MAX_CELLS // clusters // len(statistics))
    parts = []
    for site in statistics:
        own, names = [row for row in rows if row.site == site.site], []
        for use, most in _COLUMNS_PER_SITE.items():
            ranked = telling_rows([row for row in own if row.column.use == use], room)
            names += list(dict.fromkeys(row.column.name for row in ranked))[:most]
        shown = [row for row in own if row.column.name in names]
        parts.append(_SiteRows(site, sorted(shown, key=lambda row: row.column.use)[:room]))
    return parts


def _charts(findings: Findings, records: int) -> list[Figure]:
    """Draw the charts for which the job has the facts."""
    charts = []
    if credited := wording.credited(findings):
        moved = {
            site: (part.moved_without, percent(part.moved_without))
            for site, part in credited.items()
        }
        title = "Records that change cluster without it"
        full = max(0.1, *(share for share, _ in moved.values()))
        charts.append(share_bars("partners", title, moved, full=full))
    if findings.site == findings.plan.target and findings.plan.partners:
        linked = {
            site: (count / records, f"{count:,} ({percent(count / records)})")
            for site, count in findings.linked.items()
            if site != findings.site
        }
        charts.append(share_bars("linkage", "Records that each partner holds", linked))
    if len(findings.movement) > 1:
        movement = dict(enumerate(findings.movement, 1))
        charts.append(line_chart("convergence", "Change in each round", "Round", movement, floor=0))
    if findings.selection:
        fits = {candidate.clusters: round(candidate.fit, 4) for candidate in findings.selection}
        title = "Fit (higher is better)"
        charts.append(line_chart("selection", title, "Clusters", fits, marked=findings.clusters))
    if stabilities := {
        candidate.clusters: round(candidate.stability, 4)
        for candidate in findings.selection
        if candidate.stability is not None
    }:
        title = "Stability (1 if all starts agree)"
        name, chosen = "selection-stability", findings.clusters
        charts.append(line_chart(name, title, "Clusters", stabilities, marked=chosen))
    if findings.jaccard:
        jaccard = {f"Cluster {k}": (x, f"{x:.2f}") for k, x in enumerate(findings.jaccard, 1)}
        fills = [colour(k) for k in range(len(jaccard))]
        charts.append(share_bars("stability", "Mean Jaccard index", jaccard, fills))
    return charts


def _column_account(
    notes: Sequence[ColumnNote], treatment: str, describing: bool
) -> tuple[int, list[str]]:
    """Count the columns that were clustered on, and list all that was done to the columns."""
    if describing:
        notes = [
            replace(note, action="described") if note.action == "used" else note for note in notes
        ]
    remarks = [
        note.sentence
        for note in notes
        if note.action not in ("id", "link")
        and (note.action != "used" or note.missing or note.stray or note.wild or note.detail)
    ]
    if len(remarks) > _MAX_NOTES:
        remarks[_MAX_NOTES:] = [f"summary.json lists {len(remarks) - _MAX_NOTES:,} more."]
    return sum(note.action == "used" for note in notes), [treatment] * bool(treatment) + remarks
