"""What an owner approves once: a purpose, its partners and a version of a table."""

import json
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update
from sqlalchemy.dialects.sqlite import insert

from clearradius_shared.errors import InputError
from clearradius_shared.plan import FrozenModel, Name, Purpose
from clearradius_shared.study import DEFAULT_JOBS, Proposal, default_end
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.schema import studies, versions
from clearradius_site.agent.store.table_versions import TableVersion, mark_approved

_ALL = select(studies, versions.c.number).join(versions).order_by(studies.c.id)
_ONE = _ALL.where(
    studies.c.purpose == bindparam("purpose"), studies.c.table_name == bindparam("table")
)


class Terms(FrozenModel):
    """What the owner says. A term left out stays as it was, or takes its default."""

    purpose: Purpose
    partners: list[Name] | None = None
    max_jobs: int | None = None
    until: date | None = None
    share_labels: bool | None = None
    proposal: Proposal | None = None


@dataclass(frozen=True)
class Study:
    id: int
    purpose: str
    table_name: str
    version: int
    number: int
    """The version's number as the owner sees it; `version` is its row."""
    partners: list[str]
    max_jobs: int
    jobs: int
    until: date
    share_labels: bool
    withdrawn: bool
    proposal: Proposal | None
    """For a study approved by its code: its analyst, target and keys, in place of the policy's."""


def _study(row: Row[Any]) -> Study:
    proposal = Proposal.model_validate_json(row.proposal) if row.proposal else None
    return Study(**{**row._asdict(), "partners": json.loads(row.partners), "proposal": proposal})


def find_study(connection: Connection, purpose: str, table: str) -> Study | None:
    row = connection.execute(_ONE, {"purpose": purpose, "table": table}).first()
    return None if row is None else _study(row)


def list_studies(site: StateFolder) -> list[Study]:
    with site.database.transaction(write=False) as connection:
        return [_study(row) for row in connection.execute(_ALL)]


def approve(site: StateFolder, policy: Policy, terms: Terms, version: TableVersion) -> Study:
    """Approve a study on that version of a table, or renew it. Its count of jobs carries on."""
    pinned, table = policy.partners, version.table_name
    with site.changing_tables(), site.database.transaction() as connection:
        earlier = find_study(connection, terms.purpose, table)
        values: dict[str, Any] = {
            "partners": sorted(pinned),
            "max_jobs": DEFAULT_JOBS,
            "until": default_end(),
            "share_labels": False,
            "proposal": None,
        }
        if earlier:
            values = {term: getattr(earlier, term) for term in values}
        values |= {term: value for term, value in terms if value is not None}
        partners = sorted(set(values["partners"]) - {site.name})
        if proposal := values["proposal"]:
            if outside := [name for name in partners if name not in proposal.sites]:
                raise InputError(f"'{outside[0]}' is not a site of this study as it was proposed.")
            values["proposal"] = proposal.model_dump_json()
        elif unpinned := [name for name in partners if name not in pinned]:
            raise InputError(f"Pin '{unpinned[0]}' first: clearradius site pin NAME FINGERPRINT.")
        if values["until"] < date.today():
            raise InputError(f"The end date {values['until']} has passed; set a later --until.")
        values |= {"partners": json.dumps(partners), "version": version.id, "withdrawn": False}
        mark_approved(connection, version)
        connection.execute(
            insert(studies)
            .values(**values, table_name=table, jobs=0)
            .on_conflict_do_update(["purpose", "table_name"], set_=values)
        )
        study = find_study(connection, terms.purpose, table)
    assert study is not None
    return study


def withdraw(site: StateFolder, purpose: str) -> None:
    """Every send checks the study, so running jobs stop too."""
    with site.database.transaction() as connection:
        change = update(studies).where(studies.c.purpose == purpose).values(withdrawn=True)
        if not connection.execute(change).rowcount:
            raise InputError(f"No study has the purpose '{purpose}'; 'site status' lists them.")
