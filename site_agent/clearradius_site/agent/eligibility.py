"""Which records may be used: those on the eligible list, less those who withdrew."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from clearradius_shared.errors import ClearRadiusError, JobError, Reason
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.disk import stamp
from clearradius_site.agent.store.forgotten_ids import count_forgotten, is_forgotten
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.tables import read_ids


def usable(site: Site, eligible: Path | None) -> Callable[[pl.Series], pl.Series] | None:
    """Return a filter over IDs, or None when every record may be used."""
    listed = None if eligible is None else read_ids(site.path(eligible))
    any_forgotten = count_forgotten(site) > 0

    def keep(ids: pl.Series) -> pl.Series:
        mask = ids.is_not_null() if listed is None else ids.is_in(listed.implode())
        return mask & ~is_forgotten(site, ids) if any_forgotten else mask

    return keep if any_forgotten or listed is not None else None


class EligibilityCheck:
    """This checks before each message of a job that all its records may still be used."""

    def __init__(self, site: Site, copy: TableCopy) -> None:
        self._site, self._copy = site, copy
        self._list_seen = ""

    def check(self) -> None:
        self._copy.check_not_forgotten()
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
