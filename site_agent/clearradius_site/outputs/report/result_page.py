"""report.html."""

from collections.abc import Sequence

from clearradius_site.jobs.result import Findings, Result
from clearradius_site.outputs.profiles import Profiles
from clearradius_site.outputs.report import wording
from clearradius_site.outputs.report.charts import line_chart, share_bars, size_bars
from clearradius_site.outputs.report.drawing import Figure, colour
from clearradius_site.outputs.report.heat_map import heat_map, traits
from clearradius_site.outputs.report.page import percent, render
from clearradius_site.outputs.report.record_map import record_maps
from clearradius_site.outputs.summary import Summary
from clearradius_site.tables import ColumnNote

_MAX_CARDS = 12
_MAX_NOTES = 25


def result_page(result: Result, summary: Summary, profiles: Profiles) -> str:
    findings = result.findings
    clustered = findings.clusters > 1
    cards = min(findings.clusters, _MAX_CARDS) if clustered else 0
    return render(
        "report.html",
        findings=findings,
        plan=findings.plan,
        summary=summary,
        clustered=clustered,
        headline=wording.headline(findings, summary["records"]),
        finding=wording.finding(findings, summary),
        cautions=wording.cautions(findings, summary),
        methods=wording.methods(findings, summary),
        stop=wording.stop(findings),
        stable=wording.STABLE,
        colour=colour,
        cards=[traits(profiles, k, 3 if cards <= 6 else 2) for k in range(cards)],
        maps=record_maps(result),
        shown=result.view.shape,
        sizes=size_bars(summary["tiers"]),
        used=heat_map(profiles, "used") if clustered else None,
        described=heat_map(profiles, "described") if clustered else None,
        charts={chart.name: chart for chart in _charts(findings, summary["records"])},
        columns={
            site: _column_notes(facts["columns"])
            for site, facts in summary["sites"].items()
            if facts["columns"]
        },
    )


def _charts(findings: Findings, records: int) -> list[Figure]:
    """Those for which the job has the facts."""
    charts = []
    if findings.contributions:
        moved = {
            site: (part.moved_without, percent(part.moved_without))
            for site, part in findings.contributions.items()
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
    if findings.jaccard:
        jaccard = {f"Cluster {k}": (x, f"{x:.2f}") for k, x in enumerate(findings.jaccard, 1)}
        fills = [colour(k) for k in range(len(jaccard))]
        charts.append(share_bars("stability", "Mean Jaccard index", jaccard, fills))
    return charts


def _column_notes(notes: Sequence[ColumnNote]) -> tuple[int, list[str]]:
    """How many columns were used, and a sentence on each that was not simply used as it came."""
    remarks = [
        note.sentence
        for note in notes
        if note.action != "id"
        and (note.action != "used" or note.missing or note.stray or note.wild or note.detail)
    ]
    if len(remarks) > _MAX_NOTES:
        remarks[_MAX_NOTES:] = [f"summary.json lists {len(remarks) - _MAX_NOTES:,} more."]
    return sum(note.action == "used" for note in notes), remarks
