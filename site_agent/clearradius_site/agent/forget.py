"""Withdrawn consent: a record leaves every future job, stored table and stored result."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import update

from clearradius_shared.errors import InputError
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.forgotten_ids import add_forgotten, count_forgotten
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.schema import jobs, versions
from clearradius_site.agent.store.table_copies import TableCopy, version_digest
from clearradius_site.agent.store.table_versions import TableVersion, live_versions, sweep_copies
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.write import write_results
from clearradius_site.summarise.build import summarise
from clearradius_site.tables import normalise_id


@dataclass(frozen=True)
class Forgotten:
    found: set[str]
    """The IDs that a stored table held."""
    results: int


def forget(site: Site, ids: Sequence[str]) -> Forgotten:
    """Safe to repeat. The table keeps its version, approvals and count of released matrices."""
    ids = [normalise_id(each) for each in ids]
    if not ids or not all(ids):
        raise InputError("An ID cannot be blank.")
    found: set[str] = set()
    rewritten = 0
    with site.changing_tables(), site.changing_results():
        before = count_forgotten(site)
        add_forgotten(site, ids)
        sweep_copies(site)
        live = {version.copy: version for version in live_versions(site)}
        for copy in map(TableCopy, list(site.copies.glob("*"))):
            assert copy.table.ids is not None
            rows = np.flatnonzero(copy.table.ids.is_in(ids).to_numpy())
            if len(rows):
                found.update(copy.table.ids.gather(rows))
                rewritten += _replace_copy(site, copy, rows, live.get(copy.folder.name))
        _clear_notes(site, ids)
        _restamp(site, list(live.values()), before)
    site.database.scrub()
    return Forgotten(found, rewritten)


def _replace_copy(
    site: Site, old: TableCopy, rows: NDArray[np.intp], version: TableVersion | None
) -> int:
    table, summary = old.table.without(rows), None
    if version:
        was = old.summary
        previous = was, old.table
        summary = summarise(table, scale=was.scale, group_size=was.group_size, previous=previous)
    new = TableCopy.write(site, table, summary).folder.name
    if version and summary:
        digest = version_digest(table, summary.scale, summary.group_size)
        with site.database.transaction() as connection:
            change = update(versions).filter_by(id=version.id)
            connection.execute(change.values(copy=new, digest=digest, records=len(table.values)))
    count = 0
    for job in list_jobs(site, copy=old.folder.name):
        if (path := results.result_file(site, job)).exists():
            result = _without(Result.load(path), rows)
            result.save(results.result_file(site, replace(job, copy=new)))
            shutil.rmtree(site.results / job.id, ignore_errors=True)
            with site.database.transaction() as connection:
                connection.execute(update(jobs).filter_by(id=job.id).values(copy=new))
            path.unlink()
            write_results(site.results / job.id, result, table)
            count += 1
    shutil.rmtree(old.folder)
    return count


def _clear_notes(site: Site, ids: Sequence[str]) -> None:
    """A job's local error may quote an ID, as that of a duplicate does."""
    quoting = [job.id for job in list_jobs(site) if any(each in (job.detail or "") for each in ids)]
    with site.database.transaction() as connection:
        cleared = "The note was removed, since it may have named a forgotten record."
        connection.execute(update(jobs).where(jobs.c.id.in_(quoting)).values(detail=cleared))


def _restamp(site: Site, live: list[TableVersion], before: int) -> None:
    """The copies now match the longer list, so their sources need not be read again."""
    after = count_forgotten(site)
    with site.database.transaction() as connection:
        for version in live:
            files, _, count = version.stamp.partition(" ")
            if count == str(before):
                change = update(versions).filter_by(id=version.id)
                connection.execute(change.values(stamp=f"{files} {after}"))


def _without(result: Result, table_rows: NDArray[np.intp]) -> Result:
    kept = ~np.isin(result.records, table_rows)
    place = np.cumsum(kept) - 1
    records = result.records[kept]
    fuzzy, viewed = kept[result.fuzzy], kept[result.view_rows]
    return replace(
        result,
        records=records - np.searchsorted(table_rows, records),
        memberships=result.memberships[kept],
        labels=result.labels[kept],
        tiers=result.tiers[kept],
        far=result.far[kept],
        held=result.held[kept] if len(result.held) else result.held,
        agreement=result.agreement[kept] if len(result.agreement) else result.agreement,
        fuzzy=place[result.fuzzy[fuzzy]],
        fuzzy_memberships=result.fuzzy_memberships[fuzzy],
        view_rows=place[result.view_rows[viewed]],
        view=result.view[viewed],
    )
