"""Write a result as the files that people read."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pydantic_core import to_json

from clearradius_site.jobs.result import Result
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.outputs.memberships import write_memberships, write_unrefined
from clearradius_site.outputs.profiles import profile
from clearradius_site.outputs.report.result_page import result_page
from clearradius_site.outputs.spreadsheet import write_csv
from clearradius_site.outputs.summary import FORMAT, selection_frame, summarise_result
from clearradius_site.tables import Table

MEMBERSHIPS = "memberships.csv"
UNREFINED = "memberships_before_refinement.csv"
SELECTION = "selection.csv"
PROFILES = "profiles.csv"
REPORT = "report.html"
SUMMARY = "summary.json"
FILES = (MEMBERSHIPS, UNREFINED, SELECTION, PROFILES, REPORT, SUMMARY)

Stage = Callable[[str], Path]


def write_results(folder: Path, result: Result, table: Table, others: Sequence[Table] = ()) -> None:
    """Write every file of `result` into `folder`.

    `others` are the tables of `plan.partners`, in that order, when the user owns them all.
    """
    stale = _earlier_files(folder) - set(_files(result))
    with _staged(folder) as stage, ThreadPoolExecutor(1) as beside:
        records = beside.submit(_write_records, stage, result, table)
        _describe(stage, result, table, others)
        records.result()
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def write_descriptions(
    folder: Path, result: Result, table: Table, others: Sequence[Table] = ()
) -> None:
    """Write all but the files with a row per record, which `others` do not change."""
    with _staged(folder) as stage:
        _describe(stage, result, table, others)


def _write_records(stage: Stage, result: Result, table: Table) -> None:
    write_memberships(stage(MEMBERSHIPS), result, table)
    if result.refined:
        write_unrefined(stage(UNREFINED), result, table)


def _describe(stage: Stage, result: Result, table: Table, others: Sequence[Table]) -> None:
    tables = {result.findings.site: table}
    if others:
        tables.update(zip(result.findings.plan.partners, others, strict=True))
    with single_threaded_blas():
        profiles = profile(result, tables)
        summary = summarise_result(result, tables, _files(result))
        stage(REPORT).write_bytes(result_page(result, summary, profiles).encode())
    write_csv(stage(PROFILES), [profiles.frame()])
    if result.findings.selection:
        write_csv(stage(SELECTION), [selection_frame(result.findings)])
    stage(SUMMARY).write_bytes(to_json(summary, indent=2) + b"\n")


def _files(result: Result) -> list[str]:
    written = {UNREFINED: result.refined, SELECTION: bool(result.findings.selection)}
    return [name for name in FILES if written.get(name, True)]


def _earlier_files(folder: Path) -> set[str]:
    """What an earlier run wrote here; a file that only has one of our names may be the user's."""
    try:
        earlier = json.loads((folder / SUMMARY).read_bytes())
        return set(FILES) & set(earlier["files"]) if earlier["format"] == FORMAT else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()


@contextmanager
def _staged(folder: Path) -> Iterator[Stage]:
    """No file is replaced until all are complete, so a failure leaves an earlier result whole."""
    partial: dict[str, Path] = {}
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield lambda name: partial.setdefault(name, folder / f".{name}.partial")
        for name in sorted(partial, key=FILES.index):
            partial[name].replace(folder / name)
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)
