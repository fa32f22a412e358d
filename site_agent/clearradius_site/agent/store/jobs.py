"""The site's record of every job that it was offered."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Row, select, text

from clearradius_shared.plan import Plan
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.schema import jobs


@dataclass(frozen=True)
class Job:
    id: str
    plan: Plan
    started: str
    state: Literal["running", "finished", "failed"]
    study: int | None
    version: int | None
    copy: str | None
    job_key: bytes | None
    failed_step: int | None
    reason: str | None
    detail: str | None
    reserved: int
    software: str | None
    processor: str | None


def list_jobs(site: StateFolder, **equal: str) -> list[Job]:
    """List the jobs whose columns have the given values, oldest first."""
    with site.database.transaction(write=False) as connection:
        rows = connection.execute(select(jobs).filter_by(**equal).order_by(text("rowid")))
        return [_job(row) for row in rows]


def _job(row: Row[Any]) -> Job:
    return Job(**{**row._asdict(), "plan": Plan.model_validate_json(row.plan)})
