"""Summarises a table at a site that has already approved one, under this name or another.

Two groupings of the same values could be intersected, and two means of nearly the same records
subtracted. So the old means are kept where they still serve. Where they do not, the sets that
were averaged before are averaged again. Only columns that are new get new groups.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError
from clearradius_shared.methods import GROUPING_METHOD, METHODS, MethodName
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.summarise import reaverage
from clearradius_site.summarise.build import (
    fit_spaces,
    fitting_rows,
    start_summary,
    summarise,
)
from clearradius_site.summarise.carry import admit, carried, join_nearest, with_full_groups
from clearradius_site.summarise.changes import Changes
from clearradius_site.summarise.history import NEVER_AVERAGED, Grouping, History, keys_of
from clearradius_site.summarise.overlap import Overlap
from clearradius_site.summarise.passes import Spaces
from clearradius_site.summary.summary import ABSENT, Scale, Summary
from clearradius_site.tables import Encoding, Table

_SET_ASIDE = "it has been averaged in other groups, and a partner could compare the two"


class Prepared(NamedTuple):
    table: Table
    summary: Summary
    history: History
    """The site's history as it will be once this version is approved."""


@dataclass(frozen=True)
class NextVersion:
    name: str
    history: History
    previous: tuple[Summary, Table] | None
    """The approved version of the table of this name, if there is one."""
    reread: Callable[[Encoding], Table]
    """Reads the same records again with another encoding."""
    scale: Scale
    group_size: int
    methods: Sequence[MethodName] = tuple(METHODS)
    refit: bool = False
    """Whether the owner wants new spaces even if the columns are the same."""

    @single_threaded_blas()
    def prepare(self, table: Table) -> Prepared:
        records = start_summary(table, self.scale, self.group_size)
        own = self.history.tables.get(self.name)
        overlaps = [Overlap.between(each, records, table) for each in self.history.groupings]
        changes = Changes.of_first_version(records)
        if self.previous:
            changes = Changes.since(*self.previous, records, table)
        if self.previous and own is not None and self._keeps_means(own, records, table, changes):
            grouping = self._guarded(own, records, overlaps, retired=changes.changed)
            groups = np.where(changes.changed, ABSENT, changes.groups)
            summary = carried(replace(records, groups=groups), self.previous[0])
            return self._admit(own, grouping, summary, table)

        suited = [at for at, each in enumerate(overlaps) if each.suits(is_own=at == own)]
        number = max(suited, key=lambda at: (overlaps[at].related.sum(), at == own), default=None)
        if columns := _averaged_elsewhere(table, overlaps, number):
            return self._prepare_without(columns, table)
        if number is None:
            # Among refreshed records, those that are as they were must not be grouped again.
            retired = (changes.groups != ABSENT) & ~changes.changed & self._same_names(table)
        else:
            # The mean of a set with one corrected value would differ by just that correction.
            retired = changes.corrected & (2 * changes.corrected.sum() < len(records.rows))
        grouping = self._guarded(number, records, overlaps, retired)
        if not len(grouping.keys):
            return self._group_afresh(table)
        if number is not None and number == own:
            records = replace(records, groups=np.where(retired, ABSENT, changes.groups))
        return self._reaverage(number, grouping, records, table)

    def _kept_spaces(self, table: Table) -> Spaces | None:
        """Return the previous spaces if they still apply, which keeps stored models valid."""
        if self.refit or not self.previous:
            return None
        old, old_table = self.previous
        if (old.scale, old_table.encoding.meaning) != (self.scale, table.encoding.meaning):
            return None
        return old.spaces

    def _keeps_means(self, own: int, records: Summary, table: Table, changes: Changes) -> bool:
        """Tell whether the previous means describe most of the records that have been averaged."""
        averaged = self.history.groupings[own].sets_of(keys_of(records.digests)) != NEVER_AVERAGED
        displaced = changes.changed | (averaged & (changes.groups == ABSENT))
        return self._kept_spaces(table) is not None and bool(displaced.mean() <= 0.5)

    def _same_names(self, table: Table) -> bool:
        def names(each: Table) -> set[str]:
            return {feature.name for feature in each.encoding.features}

        return self.previous is not None and names(self.previous[1]) == names(table)

    def _guarded(
        self,
        number: int | None,
        records: Summary,
        overlaps: list[Overlap],
        retired: NDArray[np.bool_],
    ) -> Grouping:
        """Return the grouping, having retired these records and those that another one holds."""
        grouping = Grouping() if number is None else self.history.groupings[number]
        keys = keys_of(records.digests)
        new = grouping.sets_of(keys) == NEVER_AVERAGED
        for overlap in overlaps:
            if overlap.may_share_columns:
                retired = retired | (new & overlap.exposed)
        return grouping.retiring(keys[retired])

    def _prepare_without(self, columns: set[str], table: Table) -> Prepared:
        kept = tuple(each for each in table.encoding.features if each.column not in columns)
        prepared = self.prepare(self.reread(replace(table.encoding, features=kept)))
        notes = tuple(
            replace(note, action="set aside", detail=_SET_ASIDE) if note.name in columns else note
            for note in prepared.table.notes
        )
        return prepared._replace(table=replace(prepared.table, notes=notes))

    def _group_afresh(self, table: Table) -> Prepared:
        summary = summarise(
            table,
            scale=self.scale,
            group_size=self.group_size,
            methods=self.methods,
            spaces=self._kept_spaces(table),
        )
        grouping = Grouping().with_new_sets(summary, table, summary.groups)
        return Prepared(table, summary, self.history.with_grouping(self.name, grouping))

    def _reaverage(
        self, number: int | None, grouping: Grouping, records: Summary, table: Table
    ) -> Prepared:
        """Average the whole sets. `records` holds the groups that are to stay together."""
        keys, spaces = keys_of(records.digests), self._kept_spaces(table)
        earlier_sets = grouping.sets_of(keys)
        guide = (spaces or self._fit_guide(table, records))[GROUPING_METHOD]
        grouping = reaverage.with_enough_whole_sets(grouping, records, table, guide)
        whole = reaverage.in_whole_sets(grouping, records, table)
        if whole.sum() < self.group_size:
            raise InputError(
                f"Too few records of '{self.name}' can be averaged again without giving one away. "
                "Restore its earlier columns, or more of its earlier records."
            )
        sets, rows = grouping.sets_of(keys), records.rows[whole]
        sampled = reaverage.sample_of_sets(grouping, sets[whole], table)
        if spaces is None:
            if not table.complete:
                table = self.reread(reaverage.centred_on(table, rows[sampled]))
            spaces = fit_spaces(table, rows[sampled], self.scale, {GROUPING_METHOD, *self.methods})
        views = reaverage.average_sets(grouping, sets[whole], table, rows, sampled, spaces)
        grouping = grouping.after_averaging(records, table, whole)

        # A record goes to the nearest mean together with its previous group, or else its set.
        together = np.where(earlier_sets >= 0, earlier_sets, sets)
        in_old_group = (records.groups != ABSENT) & ~(whole & (earlier_sets == NEVER_AVERAGED))
        together = np.where(in_old_group, records.groups + len(grouping.sizes), together)
        summary = with_full_groups(join_nearest(replace(records, views=views), table, together))
        return self._admit(number, grouping, summary, table)

    def _fit_guide(self, table: Table, records: Summary) -> Spaces:
        """Fit a space that only decides who is grouped with whom, and so may use every row."""
        return fit_spaces(table, fitting_rows(table, records), self.scale, [GROUPING_METHOD])

    def _admit(
        self, number: int | None, grouping: Grouping, summary: Summary, table: Table
    ) -> Prepared:
        may_average = grouping.sets_of(keys_of(summary.digests)) == NEVER_AVERAGED
        grown = admit(summary, table, may_average)
        added = grown.groups - len(summary.grouping_view.means)
        grouping = grouping.with_new_sets(grown, table, np.where(may_average, added, ABSENT))
        return Prepared(table, grown, self.history.with_grouping(self.name, grouping, number))


def _averaged_elsewhere(table: Table, overlaps: list[Overlap], chosen: int | None) -> set[str]:
    """Name the columns that another grouping has averaged, and the chosen one has not."""
    repeated = np.zeros(table.values.shape[1], bool)
    for overlap in overlaps:
        repeated |= overlap.repeated
    if chosen is not None:
        repeated &= ~overlaps[chosen].repeated
    return {table.encoding.features[at].column for at in np.flatnonzero(repeated)}
