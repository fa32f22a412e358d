"""Keeps each named table prepared, and notices when its source changes."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from clearradius_shared.errors import InputError
from clearradius_shared.plan import MethodName
from clearradius_site.agent.eligibility import usable
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.disk import stamp
from clearradius_site.agent.store.forgotten_ids import count_forgotten
from clearradius_site.agent.store.table_copies import TableCopy, version_digest
from clearradius_site.agent.store.table_versions import (
    TableVersion,
    live_versions,
    make_current,
    sweep_copies,
)
from clearradius_site.numerics.blocks import dask_cluster
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.versions import as_newcomers
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import ColumnsChanged, Encoding, Table, read_table, source_files
from clearradius_site.tables.sources import describe


class TableStore:
    def __init__(
        self,
        site: Site,
        *,
        methods: Sequence[MethodName] = ("joint", "classic"),
        inherited: tuple[Encoding, Summary] | None = None,
    ) -> None:
        """With `inherited`, records are newcomers to a table that was summarised elsewhere."""
        self._site, self._methods, self._inherited = site, methods, inherited
        self._loaded: dict[str, TableCopy] = {}

    def current(self, name: str) -> TableVersion:
        """The version that the source holds. Unchanged files are not read."""
        return self._current(name, trust_stamp=True)

    def reread(self, name: str) -> TableVersion:
        """For the owner's commands: read the source, or run its query, whatever its files say."""
        scheduler = self._site.policy.read().dask_scheduler
        with dask_cluster(scheduler) if scheduler else nullcontext():
            return self._current(name, trust_stamp=False)

    def open(self, copy: str) -> TableCopy:
        """What a copy loads stays loaded for later jobs."""
        self.drop_stale()
        return self._loaded.setdefault(copy, TableCopy(self._site.copies / copy))

    def drop_stale(self) -> None:
        live = {version.copy for version in live_versions(self._site) if version.stamp}
        for copy in set(self._loaded) - live:
            self._loaded.pop(copy, None)

    def _current(self, name: str, *, trust_stamp: bool) -> TableVersion:
        policy = self._site.policy.read()
        if name not in policy.tables:
            served = ", ".join(policy.tables) or "none"
            raise InputError(f"This site has no table named '{name}'; its tables: {served}.")
        if trust_stamp and (version := self._stamped(name, policy)):
            return version
        with self._site.changing_tables():
            if trust_stamp and (version := self._stamped(name, policy)):
                return version
            self._site.copies.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._site.copies) as scratch:
                version = self._prepare(name, policy, Path(scratch))
            sweep_copies(self._site)
            return version

    def _stamped(self, name: str, policy: Policy) -> TableVersion | None:
        seen = self._stamp(name, policy)
        return next((each for each in live_versions(self._site, name) if each.stamp == seen), None)

    def _stamp(self, name: str, policy: Policy) -> str:
        settings = policy.tables[name]
        files = source_files(self._site.path(settings.source))
        files += [self._site.path(policy.eligible)] if policy.eligible else []
        seen = repr([settings, policy.group_size, *map(stamp, files)])
        return f"{hashlib.sha256(seen.encode()).hexdigest()} {count_forgotten(self._site)}"

    def _prepare(self, name: str, policy: Policy, scratch: Path) -> TableVersion:
        site, scale = self._site, policy.tables[name].scale
        # Taken first, so that a change during the read is noticed next time.
        seen = self._stamp(name, policy)
        live = live_versions(site, name)
        # Groups descend from the last approved version only. Through a half-saved file that
        # nobody approved, records would be regrouped, and two groupings can be intersected.
        approved = next((version for version in live if version.approved), None)
        base = TableCopy(site.copies / approved.copy) if approved else None
        # The old encoding keeps models valid, but must not override the owner's choice of columns.
        choices = _choices(site.path(policy.tables[name].source))
        alike = base if approved and approved.choices == choices else None
        table = self._read(name, policy, alike, scratch)
        digest = version_digest(table, scale, policy.group_size)
        same = next((version for version in live if version.digest == digest), None)
        if same and _interchangeable(table, TableCopy(site.copies / same.copy).table):
            copy = same.copy
        elif self._inherited:
            copy = TableCopy.write(site, table, as_newcomers(table, self._inherited[1])).folder.name
        else:
            summary = summarise(
                table,
                scale=scale,
                group_size=policy.group_size,
                previous=(base.summary, base.table) if base else None,
                methods=self._methods,
            )
            copy = TableCopy.write(site, table, summary).folder.name
        found = {"digest": digest, "choices": choices, "stamp": seen, "copy": copy}
        return make_current(site, name, same, records=len(table.values), **found)

    def _read(self, name: str, policy: Policy, base: TableCopy | None, scratch: Path) -> Table:
        settings, keep = policy.tables[name], usable(self._site, policy.eligible)

        def read(encoding: Encoding | None) -> Table:
            source, id_column = self._site.path(settings.source), settings.id_column
            return read_table(
                source, id_column=id_column, encoding=encoding, scratch=scratch, keep=keep
            )

        if self._inherited:
            return read(self._inherited[0])
        if base:
            with suppress(ColumnsChanged):
                return read(base.table.encoding)
        return read(None)


def _choices(source: Path) -> str:
    said = describe(source)
    return json.dumps([said.use, said.ignore, said.describe, said.types], sort_keys=True)


def _interchangeable(table: Table, stored: Table) -> bool:
    """Given equal digests, whether the row order and what results show are the same too."""
    assert table.ids is not None and stored.ids is not None
    return (
        (table.name, table.id_column, table.notes) == (stored.name, stored.id_column, stored.notes)
        and table.ids.equals(stored.ids)
        and table.described.equals(stored.described)
    )
