"""Write a result as the files that people read."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from clearradius_site.results.memberships import write_memberships, write_unrefined
from clearradius_site.results.result import Result
from clearradius_site.results.spreadsheet import write_csv
from clearradius_site.results.summary import FORMAT, selection_frame, summarise_result
from clearradius_site.tables import Table

MEMBERSHIPS = "memberships.csv"
UNREFINED = "memberships_before_refinement.csv"
SELECTION = "selection.csv"
PROFILES = "profiles.csv"
REPORT = "report.html"
SUMMARY = "summary.json"
FILES = (MEMBERSHIPS, UNREFINED, SELECTION, PROFILES, REPORT, SUMMARY)

Writers = dict[str, Callable[[BinaryIO], object]]


def write_results(folder: Path, result: Result, table: Table, others: Sequence[Table] = ()) -> None:
    """Write every file of `result` into `folder`.

    `others` are the tables of `plan.partners`, in that order, when the user owns them all.
    """
    writers: Writers = {MEMBERSHIPS: lambda file: write_memberships(file, result, table)}
    if result.refined:
        writers[UNREFINED] = lambda file: write_unrefined(file, result, table)
    if result.findings.selection:
        writers[SELECTION] = lambda file: write_csv(selection_frame(result.findings), file)
    stale = _earlier_files(folder) - set(_files(result))
    _write_together(folder, writers | _descriptions(result, table, others))
    for name in stale:
        (folder / name).unlink(missing_ok=True)


def write_descriptions(
    folder: Path, result: Result, table: Table, others: Sequence[Table] = ()
) -> None:
    """Write only the profiles, report and summary, which are all that `others` change."""
    _write_together(folder, _descriptions(result, table, others))


def _descriptions(result: Result, table: Table, others: Sequence[Table]) -> Writers:
    tables = {result.findings.site: table}
    if others:
        tables.update(zip(result.findings.plan.partners, others, strict=True))
    summary = summarise_result(result, tables, _files(result))
    return {SUMMARY: lambda file: file.write(json.dumps(summary, indent=2).encode() + b"\n")}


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


def _write_together(folder: Path, writers: Writers) -> None:
    """No file is replaced until all are complete, so a failure leaves an earlier result whole."""
    partial = {name: folder / f".{name}.partial" for name in writers}

    def write(name: str) -> None:
        with partial[name].open("wb") as file:
            writers[name](file)

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(write, writers))
        for name, path in partial.items():
            path.replace(folder / name)
    finally:
        for path in partial.values():
            path.unlink(missing_ok=True)
