"""What a site has averaged for its approved tables, so that no later mean betrays a record.

An *averaged set* is the records behind one mean. It starts as a group, but unlike a group it
never gains or loses a member. A *grouping* is the averaged sets of one family of columns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.sampling import Indices
from clearradius_site.storage import arrays_of, arrays_under, load_bundle, save_bundle
from clearradius_site.summarise.ids import places_of
from clearradius_site.summarise.passes import mean_points
from clearradius_site.summarise.ranks import Keys, RankSample
from clearradius_site.summary.summary import ABSENT, Summary
from clearradius_site.tables import Table

# These stand in place of the number of a record's set. A retired record is never averaged again.
NEVER_AVERAGED, RETIRED = -1, -2

_ARRAYS = ("keys", "sets", "sizes", "uses")


def keys_of(digests: NDArray[np.uint64]) -> Keys:
    """Keep half of each ID's digest, which tells records apart but cannot be turned back."""
    return np.ascontiguousarray(digests[:, 0])


def _no_numbers() -> Indices:
    return np.zeros(0, np.int32)


@dataclass(frozen=True)
class Grouping:
    keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The keys of the records, in rising order."""
    sets: Indices = field(default_factory=_no_numbers)
    """The number of each record's set."""
    sizes: Indices = field(default_factory=_no_numbers)
    """How many records each set had when it was first averaged."""
    uses: Indices = field(default_factory=_no_numbers)
    """How many times each set has been averaged."""
    samples: tuple[RankSample, ...] = ()

    @classmethod
    def behind(cls, summary: Summary, table: Table) -> Self:
        """Take a summary's groups as the sets, for a table that has no stored history."""
        grouping = cls().with_new_sets(summary, table, summary.groups)
        view, held = summary.scaled_view or summary.grouping_view, summary.groups != ABSENT
        means = mean_points(table, summary.rows[held], summary.groups[held], view.space)
        # A group whose mean is not that of its members has gained or lost some. It is entered
        # as a set that lacks a member.
        rounding = 1e-5 * abs(means).max(axis=0, initial=0)
        agree = (abs(means - view.means[: len(means)]) <= rounding).all(axis=1)
        return replace(grouping, sizes=grouping.sizes + ~agree)

    def sets_of(self, keys: Keys) -> Indices:
        return np.append(self.sets, NEVER_AVERAGED)[places_of(keys, self.keys)]

    def members_among(self, sets: Indices) -> Indices:
        """Count each set's members among records whose sets are given."""
        return np.bincount(sets[sets >= 0], minlength=len(self.sizes))

    def with_sets(self, keys: Keys, labels: Indices) -> Self:
        """Put records into further sets, which `labels` numbers from 0."""
        sizes = np.bincount(labels)
        return replace(
            self._placing(keys, labels + len(self.sizes)),
            sizes=np.concatenate([self.sizes, sizes]),
            uses=np.concatenate([self.uses, np.zeros_like(sizes)]),
        )

    def with_new_sets(self, summary: Summary, table: Table, labels: Indices) -> Self:
        """Enter sets that have just been averaged. A record with a negative label is in none."""
        members = labels >= 0
        if not members.any():
            return self
        grown = self.with_sets(keys_of(summary.digests)[members], labels[members])
        return grown.after_averaging(summary, table, members)

    def after_averaging(self, summary: Summary, table: Table, members: NDArray[np.bool_]) -> Self:
        """Note that the table's columns were averaged over the sets of these records."""
        keys = keys_of(summary.digests)[members]
        sets = self.sets_of(keys)
        return replace(
            self,
            uses=self.uses + (self.members_among(sets) > 0),
            samples=(*self.samples, RankSample.take(table, summary.rows[members], keys, sets)),
        )

    def retiring(self, keys: Keys) -> Self:
        return self._placing(keys, np.full(len(keys), RETIRED)) if len(keys) else self

    def without(self, keys: Keys) -> Self:
        kept = ~np.isin(self.keys, keys)
        samples = tuple(sample.without(keys) for sample in self.samples)
        return replace(self, keys=self.keys[kept], sets=self.sets[kept], samples=samples)

    def _placing(self, keys: Keys, sets: Indices) -> Self:
        keys, first = np.unique(np.concatenate([keys, self.keys]), return_index=True)
        sets = np.concatenate([sets, self.sets]).astype(np.int32)
        return replace(self, keys=keys, sets=sets[first])


@dataclass(frozen=True)
class History:
    groupings: tuple[Grouping, ...] = ()
    tables: Mapping[str, int] = field(default_factory=dict)
    """The number of the grouping that each table uses, by the table's name."""

    def with_grouping(self, name: str, grouping: Grouping, number: int | None = None) -> Self:
        """Give a table its grouping, which replaces the one of that `number` or is a new one."""
        number = len(self.groupings) if number is None else number
        groupings = (*self.groupings[:number], grouping, *self.groupings[number + 1 :])
        return type(self)(groupings, {**self.tables, name: number})

    def without(self, keys: Keys) -> Self:
        """Drop forgotten records. Their sets keep their sizes, and so are never whole again."""
        return replace(self, groupings=tuple(each.without(keys) for each in self.groupings))

    def save(self, path: Path) -> None:
        arrays: dict[str, NDArray[Any]] = {}
        for number, grouping in enumerate(self.groupings):
            arrays |= {f"{number}.{name}": getattr(grouping, name) for name in _ARRAYS}
            for place, sample in enumerate(grouping.samples):
                arrays |= arrays_of(sample, f"{number}-{place}")
        samples = [len(grouping.samples) for grouping in self.groupings]
        save_bundle(path, "history", {"tables": self.tables, "samples": samples}, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        facts, arrays = load_bundle(path, "history")

        def grouping(number: int, count: int) -> Grouping:
            samples = (RankSample(**arrays_under(arrays, f"{number}-{at}")) for at in range(count))
            return Grouping(**arrays_under(arrays, str(number)), samples=tuple(samples))

        return cls(tuple(grouping(*each) for each in enumerate(facts["samples"])), facts["tables"])
