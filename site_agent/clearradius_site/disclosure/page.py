"""One printable page on what a job would disclose, for the owner to read before approving one."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from clearradius_shared.formats import percent
from clearradius_site.disclosure.rehearsal import Driver, rehearse
from clearradius_site.outputs.report.charts import share_bars
from clearradius_site.outputs.report.page import render
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table


def write_disclosure(
    path: Path,
    table: Table,
    summary: Summary,
    *,
    site: str,
    clusters: int,
    policy_lines: Sequence[str],
    drive: Driver,
) -> None:
    """Write the page, which holds counts and figures but no ID, column name or value."""
    trial = rehearse(table, summary, clusters, drive)
    figures = {
        "Final labels alone": trial.labels,
        "One job's messages": trial.messages,
        "All groups and means": trial.ceiling,
    }
    page = render(
        "disclosure.html",
        site=site,
        table=table,
        today=date.today(),
        groups=len(summary.grouping_view.means),
        group_size=summary.group_size,
        trial=trial,
        policy_lines=policy_lines,
        bars=share_bars(
            "disclosure",
            "Share of the variation that a partner could predict (R²)",
            {name: (share, percent(share)) for name, share in figures.items()},
        ),
    )
    path.write_text(page, encoding="utf-8")
