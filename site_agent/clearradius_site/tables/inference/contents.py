"""Counts what the columns that are not plain numbers hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ..limits import LIMITS
from ..records.cells import Cells
from ..sources.grid import cell_text
from ..spelling import dash_is_level, read_words

# Distinct values are remembered only as far as any decision needs them.
_REMEMBERED = LIMITS["categories in a column"] + 1


class WordGroup(NamedTuple):
    """Counts the words of one column that `read_words` gives the same kind, form and unit."""

    kind: str
    form: str
    unit: str
    cells: int
    example: str
    row: int  # The example is in this row.


@dataclass
class Contents:
    """Counts what one column holds: words, with their labels, and plain numbers."""

    groups: list[WordGroup] = field(default_factory=list)
    labels: set[str] = field(default_factory=set)
    plain: int = 0
    numbers: set[float] = field(default_factory=set)
    has_dashes: bool = False

    @property
    def filled(self) -> int:
        """How many cells have a value."""
        return self.plain + sum(group.cells for group in self.groups if group.kind != "unknown")

    def levels(self) -> tuple[str, ...]:
        """Return the levels that the column would have as a category, in alphabetical order."""
        dash = {"-"} if self.has_dashes and dash_is_level(self.labels) else set()
        return tuple(sorted(self.labels | dash | {cell_text(x + 0.0) for x in self.numbers}))

    def count(self, *kinds: str) -> int:
        return sum(group.cells for group in self.groups if group.kind in kinds)

    def units(self) -> Counter[str]:
        units = Counter({"": self.plain})
        for group in self.groups:
            if group.kind in ("numeric", "grouped"):
                units[group.unit] += group.cells
        return units


def count_contents(blocks: Iterable[Cells], declared: Iterable[int]) -> dict[int, Contents]:
    """Return the contents of the columns that hold words or are `declared`, in two passes."""
    contents: dict[int, Contents] = defaultdict(Contents, {at: Contents() for at in declared})
    start = 0
    for cells in blocks:
        if len(cells.words):
            _count_words(cells.words, start, contents)
        start += len(cells.numbers)
    columns = np.array(list(contents), int)
    for cells in blocks if contents else ():
        numbers = cells.numbers.take(columns, axis=1)
        filled = ~np.isnan(numbers)
        counts = filled.sum(axis=0)
        for at in np.flatnonzero(counts):
            column = contents[columns[at]]
            column.plain += int(counts[at])
            if len(column.numbers) < _REMEMBERED:
                column.numbers.update(np.unique(numbers[filled[:, at], at])[:_REMEMBERED].tolist())
    return dict(contents)


def _count_words(words: pl.DataFrame, start: int, contents: dict[int, Contents]) -> None:
    distinct = words.group_by("column", "text").agg(pl.col("row").min(), cells=pl.len())
    read = distinct.join(read_words(distinct["text"]), on="text")
    for column in read.filter(pl.col("label") == "-")["column"]:
        contents[column].has_dashes = True
    read = read.filter(pl.col("kind") != "blank")
    # In a column of codes like 12ab, every suffix would pass for a unit.
    few_units = pl.col("unit").n_unique().over("column") <= 20
    kind = pl.when(few_units | (pl.col("unit") == "")).then("kind").otherwise(pl.lit("word"))
    groups = (
        read.with_columns(kind=kind, unit=pl.when(few_units).then("unit").otherwise(pl.lit("")))
        .sort("row")
        .group_by("column", "kind", "form", "unit", maintain_order=True)
        .agg(pl.col("cells").sum(), pl.col("text").first(), pl.col("row").first() + start)
    )
    for column, *group in groups.iter_rows():
        contents[column].groups.append(WordGroup(*group))
    labels = read.group_by("column").agg(pl.col("label").unique().head(_REMEMBERED))
    for column, some in labels.iter_rows():
        if len(contents[column].labels) < _REMEMBERED:
            contents[column].labels.update(some)
