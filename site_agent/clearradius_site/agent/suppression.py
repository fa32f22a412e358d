"""Which records may be used: those on the eligible list, less those who withdrew.

A withdrawn ID is kept only as a keyed hash, so that the list itself names nobody.
"""

import hmac
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path

import polars as pl
from sqlalchemy import func, select
from sqlalchemy.dialects.sqlite import insert

from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_site.agent.copies import Copy
from clearradius_site.agent.disk import stamp
from clearradius_site.agent.schema import forgotten
from clearradius_site.agent.state import Site
from clearradius_site.tables import read_ids


def suppress_ids(site: Site, ids: Iterable[str]) -> None:
    rows = [{"keyed_hash": digest} for digest in map(_keyed_hash(site), ids)]
    with site.database.transaction() as connection:
        connection.execute(insert(forgotten).on_conflict_do_nothing(), rows)


def suppressed_count(site: Site) -> int:
    with site.database.transaction(write=False) as connection:
        return connection.execute(select(func.count()).select_from(forgotten)).scalar_one()


def usable(site: Site, eligible: Path | None) -> Callable[[pl.Series], pl.Series] | None:
    """A filter over IDs, or None when every record may be used."""
    with site.database.transaction(write=False) as connection:
        withdrawn = set(connection.scalars(select(forgotten)))
    listed = None if eligible is None else read_ids(site.path(eligible))
    keyed_hash = _keyed_hash(site)

    def keep(ids: pl.Series) -> pl.Series:
        mask = ids.is_not_null() if listed is None else ids.is_in(listed.implode())
        if withdrawn:
            mask &= pl.Series(
                (keyed_hash(each or "") not in withdrawn for each in ids), dtype=pl.Boolean
            )
        return mask

    return keep if withdrawn or listed is not None else None


class Entitlement:
    """Checks, before each message of a job, that every record of its copy may still be used."""

    def __init__(self, site: Site, copy: Copy) -> None:
        self._site, self._copy = site, copy
        self._list_seen = ""

    def check(self) -> None:
        # Forgetting a record deletes every copy that held it.
        if not self._copy.folder.exists():
            raise JobError(Reason.TABLE_CHANGED, "A record was forgotten while the job ran.")
        if eligible := self._site.policy.read().eligible:
            self._check_list(self._site.path(eligible))

    def _check_list(self, path: Path) -> None:
        if (seen := stamp(path)) == self._list_seen:
            return
        try:
            listed = read_ids(path)
        except ClearRadiusError as error:
            raise JobError(Reason.TABLE_UNREADABLE, str(error)) from error
        ids = self._copy.table.ids
        if ids is None or not ids.is_in(listed.implode()).all():
            raise JobError(Reason.TABLE_CHANGED, "A record left the eligible list in mid-job.")
        self._list_seen = seen


def _keyed_hash(site: Site) -> Callable[[str], bytes]:
    key = hmac.digest(site.identity.secret, b"forgotten IDs", "sha256")
    return lambda record: blake2b(record.encode(), key=key, digest_size=16).digest()
