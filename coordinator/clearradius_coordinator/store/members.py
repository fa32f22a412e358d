"""Invites and credentials. Only hashes of codes and tokens are stored."""

import secrets
import time
from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from clearradius_coordinator.refusal import Refusal
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.store.schema import invites, members, parties
from clearradius_shared.api import COORDINATOR, Enrolment, Member, Role, hash_secret
from clearradius_shared.errors import InputError
from clearradius_shared.plan import PublicKeys

# An invite may be made on another machine than the one that serves, if they share a database.
_CLOCK_TOLERANCE_SECONDS = 600
_BY_TOKEN = members.select().where(members.c.token_hash == sa.bindparam("hash"))


def _member(row: sa.Row[Any]) -> Member:
    return Member(
        name=row.name,
        role=row.role,
        keys=PublicKeys.model_validate_json(row.public_keys) if row.public_keys else None,
        last_seen=row.last_seen,
        revoked=row.token_hash is None,
    )


def _named(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    return connection.execute(members.select().where(members.c.name == name)).first()


def _update(connection: sa.Connection, name: str, **values: object) -> int:
    return connection.execute(members.update().where(members.c.name == name), values).rowcount


def _require_unused(connection: sa.Connection, token_hash: str) -> None:
    if connection.execute(_BY_TOKEN, {"hash": token_hash}).first():
        raise Refusal("conflict", "That token is in use; draw a new one.")


def _invite(connection: sa.Connection, name: str, role: Role, lifetime: float) -> str:
    if name.casefold() == COORDINATOR or name != name.strip():
        raise InputError(f"'{name}' cannot be a member's name.")
    known = _named(connection, name)
    if known and known.role != role:
        raise InputError(f"The name '{name}' belongs to the {known.role} of that name.")
    # An operator needs a new invite for each browser that signs in.
    if known and known.token_hash and role != Role.OPERATOR:
        raise InputError(f"'{name}' has already joined; revoke it first to invite it anew.")
    code, now = secrets.token_urlsafe(24), time.time()
    connection.execute(invites.delete().where(invites.c.name == name))
    row = {"name": name, "role": role.value, "code_hash": hash_secret(code), "spent": False}
    connection.execute(invites.insert(), {**row, "issued_at": now, "expires_at": now + lifetime})
    return code


class Members:
    def __init__(self, database: Database) -> None:
        self._transaction = database.transaction

    def invite(self, names: Iterable[str], role: Role, lifetime: float) -> dict[str, str]:
        """Make a new code for each name, in place of any earlier one."""
        with self._transaction() as connection:
            return {name: _invite(connection, name, role, lifetime) for name in names}

    def enrol(self, enrolment: Enrolment, only: Role | None = None) -> Member:
        """Spend an invite. Repeating the very same enrolment changes nothing."""
        this = invites.c.code_hash == hash_secret(enrolment.code)
        with self._transaction() as connection:
            invite = connection.execute(invites.select().where(this)).first()
            if invite is None or only not in (None, invite.role):
                raise Refusal("unauthorized", "This invite is unknown or was withdrawn.")
            known = _named(connection, invite.name)
            if invite.spent:
                if known and known.token_hash == enrolment.token_hash:
                    return _member(known)
                raise Refusal("unauthorized", "This invite has been used; ask for a new one.")
            if invite.expires_at < time.time():
                raise Refusal("unauthorized", "This invite has expired; ask for a new one.")
            if (invite.issued_at or 0) > time.time() + _CLOCK_TOLERANCE_SECONDS:
                raise Refusal("unauthorized", "This invite has a future date; ask for a new one.")
            if (invite.role == Role.SITE) != (enrolment.keys is not None):
                raise Refusal("invalid", "Sites, and only sites, enrol with public keys.")
            _require_unused(connection, enrolment.token_hash)
            if not connection.execute(invites.update().where(this), {"spent": True}).rowcount:
                raise Refusal("unauthorized", "This invite was withdrawn.")
            if not known:
                connection.execute(members.insert(), {"name": invite.name, "role": invite.role})
            keys = enrolment.keys.model_dump_json() if enrolment.keys else None
            _update(connection, invite.name, token_hash=enrolment.token_hash, public_keys=keys)
        return Member(name=invite.name, role=invite.role, keys=enrolment.keys)

    def authenticate(self, token: str) -> Member | None:
        with self._transaction() as connection:
            row = connection.execute(_BY_TOKEN, {"hash": hash_secret(token)}).first()
        return _member(row) if row else None

    def rotate(self, name: str, token_hash: str) -> None:
        active = (members.c.name == name) & members.c.token_hash.is_not(None)
        with self._transaction() as connection:
            _require_unused(connection, token_hash)
            connection.execute(members.update().where(active), {"token_hash": token_hash})

    def revoke(self, name: str) -> None:
        """Withdraw a member's credential and any invite in its name, and mark its jobs."""
        with self._transaction() as connection:
            invited = connection.execute(invites.delete().where(invites.c.name == name)).rowcount
            if not _update(connection, name, token_hash=None) + invited:
                raise InputError(f"There is no member or invite named '{name}'.")
            connection.execute(parties.update().where(parties.c.name == name), {"revoked": True})

    def everyone(self) -> list[Member]:
        with self._transaction() as connection:
            found = [_member(row) for row in connection.execute(members.select())]
        return sorted(found, key=lambda member: member.name.casefold())

    def keys_of(self, sites: Iterable[str]) -> dict[str, PublicKeys]:
        """Return the public keys of `sites`, all of which must have joined and not be revoked."""
        known = {each.name: each.keys for each in self.everyone() if each.keys and not each.revoked}
        try:
            return {site: known[site] for site in sites}
        except KeyError as missing:
            joined = ", ".join(known) or "none yet"
            message = f"No site named '{missing.args[0]}' has joined (sites: {joined})."
            raise Refusal("conflict", message) from None

    def record_seen(self, times: Mapping[str, float]) -> None:
        with self._transaction() as connection:
            for name, when in times.items():
                _update(connection, name, last_seen=when)
