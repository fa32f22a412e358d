"""Proposed studies, and what their sites have decided."""

import sqlalchemy as sa

from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.schema import approvals, proposals
from clearradius_shared.api import Member, Role
from clearradius_shared.study import OwnerDecision, Proposal, StudyStatus

MAX_LISTED = 200


class Proposals:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction

    def add(self, proposal: Proposal) -> StudyStatus:
        """Replace the analyst's earlier proposal of that purpose. A repeat changes nothing."""
        code = proposal.code
        with self._transaction() as connection:
            for earlier in _select(connection, proposals.c.analyst == proposal.analyst):
                if earlier.code == code:
                    return earlier
                if earlier.proposal.purpose == proposal.purpose:
                    for table in (proposals, approvals):
                        connection.execute(table.delete().where(table.c.code == earlier.code))
            row = {"code": code, "analyst": proposal.analyst}
            connection.execute(proposals.insert(), row | {"proposal": proposal.model_dump_json()})
            waiting = {"code": code, "decision": OwnerDecision.WAITING.value}
            connection.execute(approvals.insert(), [waiting | {"site": s} for s in proposal.sites])
            return _select(connection, proposals.c.code == code)[0]

    def visible_to(self, member: Member) -> list[StudyStatus]:
        """List the newest proposals that the member made or is named in. Operators see all."""
        named_in = sa.select(approvals.c.code).where(approvals.c.site == member.name)
        theirs = (proposals.c.analyst == member.name) | proposals.c.code.in_(named_in)
        with self._transaction() as connection:
            condition = sa.true() if member.role == Role.OPERATOR else theirs
            return _select(connection, condition, MAX_LISTED)

    def decide(self, site: str, code: str, decision: OwnerDecision) -> None:
        change = approvals.update().filter_by(site=site, code=code).values(decision=decision.value)
        with self._transaction() as connection:
            if not connection.execute(change).rowcount:
                raise Refusal("not_found", "No study with that code is proposed to you.")


def _select(
    connection: sa.Connection, condition: sa.ColumnElement[bool], limit: int | None = None
) -> list[StudyStatus]:
    query = proposals.select().where(condition).order_by(proposals.c.number.desc()).limit(limit)
    rows = connection.execute(query).all()
    decisions: dict[str, dict[str, OwnerDecision]] = {row.code: {} for row in rows}
    codes = query.with_only_columns(proposals.c.code)
    for approval in connection.execute(approvals.select().where(approvals.c.code.in_(codes))):
        decisions[approval.code][approval.site] = OwnerDecision(approval.decision)
    return [
        StudyStatus(
            proposal=Proposal.model_validate_json(row.proposal),
            code=row.code,
            decisions=decisions[row.code],
        )
        for row in rows
    ]
