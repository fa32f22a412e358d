"""The record of each table's versions, and of the stored copies that are still needed."""

import shutil
from dataclasses import dataclass

from sqlalchemy import Connection, Insert, Update, delete, func, insert, select, update

from clearradius_shared.errors import InputError
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.schema import jobs, versions


@dataclass(frozen=True)
class TableVersion:
    id: int
    table_name: str
    number: int
    digest: str
    choices: str
    stamp: str
    copy: str
    records: int
    approved: bool
    matrices: int


def live_versions(site: StateFolder, table: str | None = None) -> list[TableVersion]:
    """List each table's last approved version, and then any later one that awaits approval."""
    query = select(versions).order_by(versions.c.number)
    with site.database.transaction(write=False) as connection:
        rows = connection.execute(query if table is None else query.filter_by(table_name=table))
        latest = {(row.table_name, row.approved): TableVersion(**row._asdict()) for row in rows}
    return list(latest.values())


def make_current(
    site: StateFolder, table: str, same: TableVersion | None, **found: object
) -> TableVersion:
    """Note what the source holds now: the `same` version as before, or one to be approved."""
    with site.database.transaction() as connection:
        connection.execute(update(versions).filter_by(table_name=table).values(stamp=""))
        if not same or same.approved:
            connection.execute(delete(versions).filter_by(table_name=table, approved=False))
        change: Insert | Update
        if same:
            change = update(versions).filter_by(id=same.id)
        else:
            last = connection.scalar(
                select(func.max(versions.c.number)).where(versions.c.table_name == table)
            )
            new = {"number": (last or 0) + 1, "approved": False, "matrices": 0}
            change = insert(versions).values(table_name=table, **new)
        connection.execute(change.values(found))
        row = connection.execute(select(versions).filter_by(copy=found["copy"])).one()
    return TableVersion(**row._asdict())


def mark_approved(connection: Connection, version: TableVersion) -> None:
    """Approve a version, unless it has been replaced since the owner saw it."""
    seen = {"id": version.id, "digest": version.digest}
    was_approved = connection.scalar(select(versions.c.approved).filter_by(**seen))
    if was_approved is None:
        raise InputError(f"The table '{version.table_name}' changed just now; approve it again.")
    if not was_approved:
        connection.execute(update(versions).filter_by(**seen).values(approved=True))
        # The others were summarised without knowing what this one has averaged.
        drop_unapproved(connection)


def drop_unapproved(connection: Connection) -> None:
    """Delete the versions that await approval. Their sources are read again when next needed."""
    connection.execute(delete(versions).filter_by(approved=False))


def sweep_copies(site: StateFolder) -> None:
    """Delete the copies that no live version, running job or result needs. Hold the tables lock."""
    needed = {version.copy for version in live_versions(site)}
    with site.database.transaction(write=False) as connection:
        used = connection.execute(select(jobs.c.id, jobs.c.state, jobs.c.copy)).all()
    kept = {path.name for path in site.outcomes.glob("*")}
    needed |= {copy for job, state, copy in used if state == "running" or job in kept}
    for path in site.copies.glob("*"):
        if path.name not in needed:
            shutil.rmtree(path)
