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


def _keyed_hash(site: Site) -> Callable[[str], bytes]:
    key = hmac.digest(site.identity.secret, b"forgotten IDs", "sha256")
    return lambda record: blake2b(record.encode(), key=key, digest_size=16).digest()
