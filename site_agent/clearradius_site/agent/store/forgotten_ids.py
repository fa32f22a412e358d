"""The IDs of forgotten records, kept as keyed hashes so that the list itself names nobody."""

import hmac
from collections.abc import Callable, Iterable
from hashlib import blake2b

import polars as pl
from sqlalchemy import func, select
from sqlalchemy.dialects.sqlite import insert

from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.schema import forgotten


def add_forgotten(site: StateFolder, ids: Iterable[str]) -> None:
    rows = [{"keyed_hash": digest} for digest in map(_keyed_hash(site), ids)]
    with site.database.transaction() as connection:
        connection.execute(insert(forgotten).on_conflict_do_nothing(), rows)


def count_forgotten(site: StateFolder) -> int:
    with site.database.transaction(write=False) as connection:
        return connection.execute(select(func.count()).select_from(forgotten)).scalar_one()


def is_forgotten(site: StateFolder, ids: pl.Series) -> pl.Series:
    with site.database.transaction(write=False) as connection:
        hashes = set(connection.scalars(select(forgotten)))
    keyed_hash = _keyed_hash(site)
    return pl.Series((keyed_hash(each or "") in hashes for each in ids), dtype=pl.Boolean)


def _keyed_hash(site: StateFolder) -> Callable[[str], bytes]:
    key = hmac.digest(site.identity.secret, b"forgotten IDs", "sha256")
    return lambda record: blake2b(record.encode(), key=key, digest_size=16).digest()
