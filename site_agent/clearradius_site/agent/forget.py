"""Withdrawn consent: a record leaves every future job, stored table and stored result."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import update

from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.files import write_private
from clearradius_site.agent.failures import QUOTING
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.forgotten_ids import add_forgotten
from clearradius_site.agent.store.jobs import list_jobs
from clearradius_site.agent.store.release_history import forget_released
from clearradius_site.agent.store.schema import jobs, versions
from clearradius_site.agent.store.table_copies import TableCopy, version_digest
from clearradius_site.agent.store.table_versions import (
    TableVersion,
    drop_unapproved,
    live_versions,
    sweep_copies,
)
from clearradius_site.agent.traces import without_traces
from clearradius_site.jobs.result import Result
from clearradius_site.summarise.carry import without_rows
from clearradius_site.summarise.history import keys_of
from clearradius_site.summarise.ids import digests_of
from clearradius_site.tables import Table, normalise_id


@dataclass(frozen=True)
class Forgotten:
    found: set[str]
    """The IDs that a stored table held."""
    results: int


def forget(site: Site, ids: Sequence[str]) -> Forgotten:
    """Remove records. Each table keeps its version, approvals and count of released matrices."""
    ids = [normalise_id(each) for each in ids]
    if not ids or not all(ids):
        raise InputError("An ID cannot be blank.")
    done = _forget(site, ids)
    if not site.database.scrub(patient=True):
        raise ClearRadiusError(
            "The records are forgotten, but the database's log may still quote them, because "
            "another program is reading site.db. Close it and repeat this command."
        )
    return done


def finish_forgetting(site: Site) -> None:
    """Complete a `forget` that was interrupted, if there is one."""
    if site.forgetting.exists():
        _forget(site, [])


def _forget(site: Site, ids: list[str]) -> Forgotten:
    with site.changing_tables(), site.changing_results():
        if site.forgetting.exists():
            ids = [*ids, *json.loads(site.forgetting.read_bytes())]
        if not ids:
            return Forgotten(set(), 0)
        # Every step can be repeated, and this file stays until the last one is done.
        write_private(site.forgetting, json.dumps(ids).encode())
        add_forgotten(site, ids)
        forget_released(site, ids)
        done = _remove_from_copies(site, ids)
        results.remove_leftovers(site)
        _clear_details(site, ids)
        for interrupted_write in site.folder.glob(f".{site.forgetting.name}.*"):
            interrupted_write.unlink()
        site.forgetting.unlink()
    return done


def _remove_from_copies(site: Site, ids: list[str]) -> Forgotten:
    sweep_copies(site)
    found: set[str] = set()
    for copy in map(TableCopy, site.copies.glob("*")):
        assert copy.table.ids is not None
        found.update(copy.table.ids.filter(copy.table.ids.is_in(ids)))
    # No partner has seen these versions, so they are summarised again without the records.
    with site.database.transaction() as connection:
        drop_unapproved(connection)
    sweep_copies(site)

    live = {version.copy: version for version in live_versions(site)}
    keys, rewritten = keys_of(digests_of(pl.Series(ids))), 0
    for copy in map(TableCopy, list(site.copies.glob("*"))):
        if history := copy.history():
            copy.replace_history(history.without(keys))
        assert copy.table.ids is not None
        rows = np.flatnonzero(copy.table.ids.is_in(ids).to_numpy())
        table = without_traces(copy.table, rows)
        if table is not copy.table:
            rewritten += _replace_copy(site, copy, table, rows, live.get(copy.folder.name))
    return Forgotten(found, rewritten)


def _replace_copy(
    site: Site, old: TableCopy, table: Table, rows: NDArray[np.intp], version: TableVersion | None
) -> int:
    """Store `table` in place of a copy that had these further rows. Count the results rewritten."""
    summary = without_rows(old.summary, rows) if version else None
    new = TableCopy.write(site, table, summary, old.history() if version else None).folder.name
    if version and summary:
        digest = version_digest(table, summary.scale, summary.group_size)
        with site.database.transaction() as connection:
            change = update(versions).filter_by(id=version.id)
            connection.execute(change.values(copy=new, digest=digest, records=len(summary.rows)))
    count = 0
    for job in list_jobs(site, copy=old.folder.name):
        if (path := results.result_file(site, job)).exists():
            result = _without(Result.load(path), rows)
            result.save(results.result_file(site, replace(job, copy=new)))
            shutil.rmtree(site.results / job.id, ignore_errors=True)
            with site.database.transaction() as connection:
                connection.execute(update(jobs).filter_by(id=job.id).values(copy=new))
            results.write_files(site, replace(job, copy=new), site.results / job.id)
            count += 1
    shutil.rmtree(old.folder)
    return count


def _clear_details(site: Site, ids: Sequence[str]) -> None:
    """Clear each job's local error that may quote a record, as that of a duplicate ID does."""
    quoting = [
        job.id
        for job in list_jobs(site)
        if job.reason in QUOTING
        or (job.detail and job.state == "finished")
        or any(each in (job.detail or "") for each in ids)
    ]
    with site.database.transaction() as connection:
        cleared = "The note was removed, since it may have quoted a forgotten record."
        connection.execute(update(jobs).where(jobs.c.id.in_(quoting)).values(detail=cleared))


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
