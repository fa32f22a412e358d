"""Write a result as the files that people read."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pydantic_core import to_json

from clearradius_shared.files import atomic_path
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_site.jobs.result import Result
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.outputs.labels import carry_labels, row_labels
from clearradius_site.outputs.memberships import write_memberships, write_unrefined
from clearradius_site.outputs.profiles import profiles_frame
from clearradius_site.outputs.report.result_page import result_page
from clearradius_site.outputs.report.treatment_wording import own_treatment_text
from clearradius_site.outputs.spreadsheet import csv_bytes
from clearradius_site.outputs.statistics.moments import table_moments
from clearradius_site.outputs.statistics.site import UNGUARDED, describe_clusters
from clearradius_site.outputs.summary_file import (
    FORMAT,
    SummaryFile,
    selection_frame,
    summary_file,
    survival_frame,
)
from clearradius_site.outputs.table1 import table1_frame, table1_rows
from clearradius_site.protocol.statistics import SiteStatistics
from clearradius_site.tables import Table

MEMBERSHIPS = "memberships.csv"
UNREFINED = "memberships_before_refinement.csv"
SELECTION = "selection.csv"
PROFILES = "profiles.csv"
TABLE1 = "table1.csv"
SURVIVAL = "survival.csv"
REPORT = "report.html"
SUMMARY = "summary.json"
FILES = (MEMBERSHIPS, UNREFINED, SELECTION, PROFILES, TABLE1, SURVIVAL, REPORT, SUMMARY)

PathToFill = Callable[[str], Path]
"""Given a file's name, this gives the temporary file that will take its place."""


def write_results(
    folder: Path,
    result: Result,
    table: Table,
    others: Sequence[Table] = (),
    *,
    received: Sequence[SiteStatistics] = (),
    treatments: Mapping[str, str] | None = None,
) -> SummaryFile:
    """Write every file of `result` into `folder`, and return what summary.json says.

    `received` holds what partners have released. In a simulation, `others` holds the tables of
    `plan.partners` instead, in that order, and `treatments` what was done to their columns.
    """
    with _replacing_files(folder) as path_to_fill, ThreadPoolExecutor(1) as beside:
        records = beside.submit(_write_records, path_to_fill, result, table)
        summary, files = _site_files(result, table, others, received, treatments or {})
        records.result()
        for name, content in files.items():
            path_to_fill(name).write_bytes(content)
    return summary


def analyst_files(result: Result, statistics: Sequence[SiteStatistics]) -> dict[str, bytes]:
    """Make the report that may leave the target, from guarded statistics and without a table."""
    return _report_files(result, {}, statistics, [], for_analyst=True)[1]


def save_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write files that were made elsewhere. A name that is not a result's is ignored."""
    with _replacing_files(folder) as path_to_fill:
        for name in FILES:
            if name in files:
                path_to_fill(name).write_bytes(files[name])


def _write_records(path_to_fill: PathToFill, result: Result, table: Table) -> None:
    write_memberships(path_to_fill(MEMBERSHIPS), result, table)
    if result.refined:
        write_unrefined(path_to_fill(UNREFINED), result, table)


@single_threaded_blas()
def _site_files(
    result: Result,
    table: Table,
    others: Sequence[Table],
    received: Sequence[SiteStatistics],
    treatments: Mapping[str, str],
) -> tuple[SummaryFile, dict[str, bytes]]:
    """Make every file but those with a row per record."""
    findings, plan = result.findings, result.findings.plan
    partners = dict(zip(plan.partners, others, strict=True)) if others else {}
    tables, own = {findings.site: table, **partners}, row_labels(result, table)
    labels = {findings.site: own, **carry_labels(own, table, partners)}
    moments = {
        site: table_moments(tables[site], labels[site], findings.clusters) for site in tables
    }
    moments |= {site: moments[site].only_described() for site in plan.describing if site in tables}
    # A partner's figures are guarded as for a release, so that no report promises more than that.
    guard = max(findings.group_size, MIN_GROUP_SIZE)
    treatments = {**treatments, findings.site: own_treatment_text(findings)}
    statistics = [
        describe_clusters(
            site,
            tables[site],
            labels[site],
            moments[site],
            UNGUARDED if site == plan.target else guard,
        ).model_copy(update={"treatment": treatments.get(site, "")})
        for site in tables
    ]
    also = [MEMBERSHIPS, *[UNREFINED] * result.refined, PROFILES]
    summary, files = _report_files(result, tables, [*statistics, *received], also)
    return summary, {PROFILES: csv_bytes(profiles_frame(findings, moments)), **files}


def _report_files(
    result: Result,
    tables: Mapping[str, Table],
    statistics: Sequence[SiteStatistics],
    also: Sequence[str],
    *,
    for_analyst: bool = False,
) -> tuple[SummaryFile, dict[str, bytes]]:
    """Make the report, its tables and summary.json, which lists them and the files in `also`."""
    rows = table1_rows(statistics)
    files = {TABLE1: csv_bytes(table1_frame(rows))}
    if result.findings.selection:
        files[SELECTION] = csv_bytes(selection_frame(result.findings))
    if survival := {each.site: each.survival for each in statistics if each.survival}:
        files[SURVIVAL] = csv_bytes(survival_frame(survival))
    names = sorted([*also, *files, REPORT, SUMMARY], key=FILES.index)
    summary = summary_file(result, tables, statistics, names)
    page = result_page(
        result, summary, statistics, rows, for_analyst=for_analyst, simulated=len(tables) > 1
    )
    return summary, files | {REPORT: page.encode(), SUMMARY: to_json(summary, indent=2) + b"\n"}


def _earlier_files(folder: Path) -> set[str]:
    """List what an earlier run wrote here. A file that just has such a name may be the user's."""
    try:
        earlier = json.loads((folder / SUMMARY).read_bytes())
        return set(FILES) & set(earlier["files"]) if earlier["format"] == FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


@contextmanager
def _replacing_files(folder: Path) -> Iterator[PathToFill]:
    """Replace an earlier result, but only once every new file is complete."""
    stale = _earlier_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # It is entered first so that it appears last, since it marks a folder as complete.
        partial = {SUMMARY: stack.enter_context(atomic_path(folder / SUMMARY))}

        def path_to_fill(name: str) -> Path:
            if name not in partial:
                partial[name] = stack.enter_context(atomic_path(folder / name))
            return partial[name]

        yield path_to_fill
    for name in stale - set(partial):
        (folder / name).unlink(missing_ok=True)
