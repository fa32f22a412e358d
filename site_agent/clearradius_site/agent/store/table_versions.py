"""The record of each table's versions, and of the stored copies that are still needed."""

import shutil
from dataclasses import dataclass

from sqlalchemy import Insert, Update, delete, func, insert, select, update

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
    """Per table, oldest first: the last approved version, and a later one that awaits approval."""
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
        row = connection.execute(change.values(found).returning(versions)).one()
    return TableVersion(**row._asdict())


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
