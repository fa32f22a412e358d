"""Table 1: every site's columns by cluster, from the statistics that the sites have given."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from clearradius_shared.formats import figure, percent
from clearradius_site.outputs.statistics.columns import NO
from clearradius_site.outputs.statistics.moments import Floats, Measure, Moments
from clearradius_site.outputs.statistics.rounding import significant, to_step
from clearradius_site.protocol.statistics import (
    ColumnStatistics,
    CountRange,
    Numbers,
    SiteStatistics,
)

WITHHELD = "–"
_TRAILING_ZEROS = re.compile(r"\.0+$|(\.\d*[1-9])0+$")
_SCHEMA = {
    **dict.fromkeys(("site", "column", "level", "use", "cluster"), pl.String),
    "n": pl.Int64,
    **dict.fromkeys(("mean", "sd", "median", "q1", "q3"), pl.Float64),
    "count": pl.Int64,
    "share": pl.Float64,
    "text": pl.String,
    "effect": pl.String,
    "effect_size": pl.Float64,
    "test": pl.String,
    "p": pl.Float64,
    "p_bonferroni": pl.Float64,
    "approximate": pl.Boolean,
}


@dataclass(frozen=True)
class Cell:
    """One cluster's entry in a row, as figures and as people read it."""

    figures: dict[str, Any]
    """Keyed by the columns of table1.csv."""
    brief: str = WITHHELD
    """Just the mean or the share."""
    text: str = WITHHELD
    quartiles: str = ""


@dataclass(frozen=True, eq=False)
class Row:
    """A column of numbers, or one level of any other column."""

    site: str
    column: ColumnStatistics
    level: str | None
    cells: list[Cell]
    overall: Cell
    difference: Floats
    """Each cluster's distance from the overall mean, in overall standard deviations."""
    tests: int
    """How many of the site's columns were tested."""

    @cached_property
    def name(self) -> str:
        if self.column.kind == "category":
            return f"{self.column.name}: {self.level}"
        return self.column.name + " (rank)" * (self.column.kind == "ordinal")


def table1_rows(statistics: Iterable[SiteStatistics]) -> list[Row]:
    return [row for site in statistics for column in site.columns for row in _rows(site, column)]


def table1_frame(rows: Iterable[Row]) -> pl.DataFrame:
    """Make one line per row and cluster. The line for all clusters together has the test."""
    lines = []
    for row in rows:
        column = row.column
        names = {"site": row.site, "column": column.name, "level": row.level, "use": column.use}
        for cluster, cell in [*enumerate(row.cells, 1), ("all", row.overall)]:
            lines.append({**names, "cluster": str(cluster), **cell.figures, "text": cell.text})
        if test := column.association:
            lines[-1] |= test.model_dump() | {
                "p_bonferroni": significant(min(1, test.p * row.tests))
            }
    return pl.DataFrame(lines, _SCHEMA)


def _rows(site: SiteStatistics, column: ColumnStatistics) -> Iterator[Row]:
    tests = site.column_counts.get("described", 0)
    if column.numbers:
        yield Row(site.site, column, None, *_number_cells(column), tests)
    for level, counts in column.levels.items():
        if column.kind == "category" or level != NO:
            yield Row(site.site, column, level, *_share_cells(column, counts), tests)


def _moments(column: ColumnStatistics, means: Sequence[Any], sds: Sequence[Any]) -> Moments:
    """Gather a column's figures per cluster, any of which may be None, so they can be pooled."""
    arrays = (np.array([values], np.float64) for values in (column.records, means, sds))
    return Moments([Measure(column.name, column.use, column.kind)], *arrays)


def _number_cells(column: ColumnStatistics) -> tuple[list[Cell], Cell, Floats]:
    numbers = [each or Numbers() for each in column.numbers]
    centres = [each.median if each.mean is None else each.mean for each in numbers]
    moments = _moments(column, centres, [each.sd for each in numbers])
    mean, spread = moments.overall.mean.item(), np.nan_to_num(moments.overall.sd.item())
    cells = [
        _number_cell(size, each, column.kind, spread)
        for size, each in zip(column.records, numbers, strict=True)
    ]
    overall = Cell({"n": None})
    if not math.isnan(mean):
        records = int(moments.overall.records.item())
        # A pooled figure is stated as exact only if no cluster's was withheld.
        shown = [each for each, size in zip(numbers, column.records, strict=True) if size]
        if all(each.mean is not None for each in shown):
            sd = significant(spread) if all(each.sd is not None for each in shown) else None
            pooled = Numbers(mean=to_step(mean, spread / 1000), sd=sd)
            overall = _number_cell(records, pooled, column.kind, spread)
        else:
            overall = Cell({"n": records}, *[f"about {_shown(mean, column.kind, spread)}"] * 2)
    return cells, overall, moments.difference[0]


def _number_cell(records: int | None, numbers: Numbers, kind: str, spread: float) -> Cell:
    def shown(value: float) -> str:
        return _shown(value, kind, spread)

    figures: dict[str, Any] = {"n": records, "sd": numbers.sd}
    if kind != "date":
        q1, q3 = numbers.quartiles or (None, None)
        figures |= {"mean": numbers.mean, "median": numbers.median, "q1": q1, "q3": q3}
    if numbers.mean is None:
        usual = WITHHELD if numbers.median is None else f"mostly {shown(numbers.median)}"
        return Cell(figures, usual, usual)
    text, quartiles = shown(numbers.mean), ""
    if numbers.sd is not None:
        text += f" ({figure(numbers.sd, spread)}{' days' * (kind == 'date')})"
    if numbers.median is not None and numbers.quartiles:
        # Trailing zeros would claim digits that rounding has dropped.
        median, low, high = (
            _TRAILING_ZEROS.sub(r"\1", shown(x)) for x in (numbers.median, *numbers.quartiles)
        )
        quartiles = f"{median} [{low}, {high}]"
    return Cell(figures, shown(numbers.mean), text, quartiles)


def _shown(value: float, kind: str, spread: float) -> str:
    return str(np.datetime64(int(value // 1), "D")) if kind == "date" else figure(value, spread)


def _share_cells(
    column: ColumnStatistics, counts: Sequence[CountRange | None]
) -> tuple[list[Cell], Cell, Floats]:
    pairs = list(zip(counts, column.records, strict=True))
    shares = np.array([count and size and count.middle / size for count, size in pairs], np.float64)
    moments = _moments(column, shares.tolist(), np.sqrt(shares * (1 - shares)).tolist())
    known = [(count, size) for count, size in pairs if count and size]
    total = CountRange(sum(count.low for count, _ in known), sum(count.high for count, _ in known))
    overall = share_cell(total, sum(size for _, size in known))
    return [share_cell(count, size) for count, size in pairs], overall, moments.difference[0]


def share_cell(count: CountRange | None, records: int | None) -> Cell:
    """Give a count as a share of the records, and a range of counts as, say, "over 90%"."""
    if count is None or not records:
        return Cell({"n": records or None})
    if count.is_exact:
        share = count.low / records
        figures = {"n": records, "count": count.low, "share": round(share, 6)}
        return Cell(figures, percent(share), f"{count.low:,} ({percent(share)})")
    # The bounds are whole percentages that lie strictly beyond the range.
    above, below = (100 * count.low - 1) // records, 100 * count.high // records + 1
    if count.low == 0:
        return Cell({"n": records}, f"<{below}%", f"under {below}%")
    if count.high >= records:
        return Cell({"n": records}, f">{above}%", f"over {above}%")
    return Cell({"n": records}, *[f"{above}–{below}%"] * 2)
