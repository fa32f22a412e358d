"""Keeps each named table prepared, and notices when its source changes."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_shared.methods import METHODS, MethodName
from clearradius_site.agent.eligibility import usable
from clearradius_site.agent.forget import finish_forgetting
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.disk import stamp
from clearradius_site.agent.store.table_copies import TableCopy, version_digest
from clearradius_site.agent.store.table_versions import (
    TableVersion,
    live_versions,
    make_current,
    sweep_copies,
)
from clearradius_site.numerics.blocks import dask_cluster
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.carry import as_newcomers
from clearradius_site.summarise.history import Grouping, History
from clearradius_site.summarise.next_version import NextVersion
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import (
    ColumnsChanged,
    Encoding,
    Table,
    read_description,
    read_table,
    source_files,
)


class TableStore:
    def __init__(
        self,
        site: Site,
        *,
        methods: Sequence[MethodName] = tuple(METHODS),
        inherited: tuple[Encoding, Summary] | None = None,
    ) -> None:
        """Prepare a site's tables, as newcomers to the summary in `inherited` if it is given."""
        self._site, self._methods, self._inherited = site, methods, inherited
        self._loaded: dict[str, TableCopy] = {}

    def current(self, name: str) -> TableVersion:
        """Return the version that the source holds. Unchanged files are not read."""
        finish_forgetting(self._site)
        if version := self._stamped(name):
            return version
        with self._site.changing_tables():
            return self._stamped(name) or self._prepare(name, refit=False)

    def reread(self, name: str, *, refit: bool = False) -> TableVersion:
        """Read the source, or run its query, even if its files look unchanged.

        With `refit`, its columns are treated anew, which always makes a new version.
        """
        finish_forgetting(self._site)
        scheduler = self._site.policy.read().dask_scheduler
        with dask_cluster(scheduler) if scheduler else nullcontext(), self._site.changing_tables():
            return self._prepare(name, refit=refit)

    def open(self, copy: str) -> TableCopy:
        """Return a copy, whose table and summary stay loaded for later jobs."""
        self.drop_stale()
        return self._loaded.setdefault(copy, TableCopy(self._site.copies / copy))

    def drop_stale(self) -> None:
        live = {version.copy for version in live_versions(self._site) if version.stamp}
        for copy in set(self._loaded) - live:
            self._loaded.pop(copy, None)

    def _stamped(self, name: str) -> TableVersion | None:
        # A stamp that version 0.1.0 stored has a second word.
        stamped = {each.stamp.partition(" ")[0]: each for each in live_versions(self._site, name)}
        return stamped.get(self._stamp(name, self._site.policy.read()))

    def _stamp(self, name: str, policy: Policy) -> str:
        if name not in policy.tables:
            served = ", ".join(policy.tables) or "none"
            raise InputError(f"This site has no table named '{name}'; its tables: {served}.")
        settings = policy.tables[name]
        files = source_files(self._site.path(settings.source))
        files += [self._site.path(policy.eligible)] if policy.eligible else []
        seen = repr([settings, policy.group_size, *map(stamp, files)])
        return hashlib.sha256(seen.encode()).hexdigest()

    def _prepare(self, name: str, *, refit: bool) -> TableVersion:
        site, policy = self._site, self._site.policy.read()
        # The stamp is taken first, so that a change during the read is noticed next time.
        seen, settings = self._stamp(name, policy), policy.tables[name]
        choices = read_description(site.path(settings.source)).choices
        live = live_versions(site, name)
        approved = next((version for version in live if version.approved), None)
        base = TableCopy(site.copies / approved.copy) if approved else None
        # The old encoding keeps models valid, but must not override the owner's choice of columns.
        keeps_encoding = approved and approved.choices == choices and not refit
        site.copies.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=site.copies) as scratch:
            read = partial(
                read_table,
                site.path(settings.source),
                id_column=settings.id_column,
                scratch=Path(scratch),
                keep=usable(site, policy.eligible),
            )
            table = self._read(read, base if keeps_encoding else None)
            digest = version_digest(table, settings.scale, policy.group_size)
            same = None if refit else self._same_version(live, digest)
            copy = TableCopy(site.copies / same.copy) if same else None
            if copy is None or not _interchangeable(table, copy.table):
                copy = self._write_copy(name, policy, table, base, read, refit=refit)
                digest = version_digest(copy.table, settings.scale, policy.group_size)
        found = {"digest": digest, "choices": choices, "stamp": seen, "copy": copy.folder.name}
        version = make_current(site, name, same, records=table.values.shape[0], **found)
        sweep_copies(site)
        return version

    def _read(self, read: Callable[..., Table], base: TableCopy | None) -> Table:
        if self._inherited:
            return read(encoding=self._inherited[0])
        if base:
            with suppress(ColumnsChanged):
                return read(encoding=base.table.encoding)
        return read(encoding=None)

    def _same_version(self, live: list[TableVersion], digest: str) -> TableVersion | None:
        """Find the version with this digest, unless its means were made without the history."""
        same = next((version for version in live if version.digest == digest), None)
        if same is None or same.approved or not _approved_copies(self._site):
            return same
        return same if TableCopy(self._site.copies / same.copy).history() else None

    def _write_copy(
        self,
        name: str,
        policy: Policy,
        table: Table,
        base: TableCopy | None,
        read: Callable[..., Table],
        *,
        refit: bool,
    ) -> TableCopy:
        site, scale, size = self._site, policy.tables[name].scale, policy.group_size
        if self._inherited:
            return TableCopy.write(site, table, as_newcomers(table, self._inherited[1]))
        history = _history(site)
        if history is None or not table.has_features:
            summary = summarise(table, scale=scale, group_size=size, methods=self._methods)
            return TableCopy.write(site, table, summary, history)

        def reread(encoding: Encoding) -> Table:
            again = read(encoding=encoding)
            assert again.ids is not None and table.ids is not None
            if not again.ids.equals(table.ids):
                raise InputError(f"The records of '{name}' changed while they were being read.")
            return again

        previous = (base.summary, base.table) if base and base.summary.views else None
        version = NextVersion(name, history, previous, reread, scale, size, self._methods, refit)
        return TableCopy.write(site, *version.prepare(table))


def _approved_copies(site: Site) -> dict[str, TableCopy]:
    """Return each table's approved copy by the table's name, in the order of their approval."""
    versions = sorted(live_versions(site), key=lambda version: version.id)
    return {
        each.table_name: TableCopy(site.copies / each.copy) for each in versions if each.approved
    }


def _history(site: Site) -> History | None:
    """Return what the approved tables have averaged. Partners can know no other version."""
    copies = _approved_copies(site)
    if not copies:
        return None
    if stored := list(copies.values())[-1].history():
        return stored
    history = History()
    for name, copy in copies.items():
        if copy.summary.views:
            history = history.with_grouping(name, Grouping.behind(copy.summary, copy.table))
    return history


def _interchangeable(table: Table, stored: Table) -> bool:
    """Tell whether tables with equal digests also have one row order and show the same."""
    assert table.ids is not None and stored.ids is not None
    return (
        (table.name, table.id_column, table.notes) == (stored.name, stored.id_column, stored.notes)
        and table.survival == stored.survival
        and table.ids.equals(stored.ids)
        and table.described.equals(stored.described)
    )
