"""Counts, means and standard deviations of a table's columns, per cluster."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import BLOCK_CELLS, map_blocks, spans
from clearradius_site.tables import Table

OTHER_LEVELS = "(all others)"
_MAX_LEVELS = 50
_MAX_CODES = 12
"""A describe-only column of whole numbers with no more values than this is cross-tabulated."""

Floats = NDArray[np.float64]
Labels = NDArray[np.int16]


class Measure(NamedTuple):
    """A numeric, date or boolean column, or one level of a categorical one (as 0 or 1)."""

    column: str
    use: Literal["used", "described"]
    kind: str
    level: str | None = None
    least: float = 0
    most: float = 1

    @property
    def is_share(self) -> bool:
        return self.kind in ("category", "boolean")


class Moments(NamedTuple):
    """Arrays have a row per measure and a column per cluster."""

    measures: list[Measure]
    records: Floats
    """Those with a value: blank and wild cells are left out, not filled."""
    mean: Floats
    sd: Floats

    @classmethod
    def from_sums(
        cls, measures: list[Measure], sums: Any, offset: Any = 0, unit: Any = 1
    ) -> "Moments":
        """`sums` holds the count, sum and sum of squares of (value - offset) / unit."""
        records, total, squares = np.broadcast_arrays(*sums)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total / records
            variance = (squares - total * mean).clip(min=0) / (records - 1)
        sd = np.sqrt(np.where(records > 1, variance, np.nan))
        return cls(measures, records.astype(np.float64), mean * unit + offset, sd * unit)

    @classmethod
    def stack(cls, parts: Sequence["Moments"]) -> "Moments":
        measures, *arrays = zip(*parts, strict=True)
        return cls([measure for some in measures for measure in some], *map(np.vstack, arrays))


def table_moments(table: Table, labels: Labels, clusters: int) -> Moments:
    """Rows labelled -1 are left out."""
    parts = [_features(table, labels, clusters)]
    for cells in table.described:
        kept = cells.is_not_null().to_numpy() & (labels >= 0)
        if kept.any():
            parts.append(_described(cells.filter(kept), labels[kept], clusters))
    return Moments.stack(parts)


def _features(table: Table, labels: Labels, clusters: int) -> Moments:
    def load(rows: slice) -> tuple[Any, ...]:
        return table.values[rows], labels[rows], clusters, table.complete

    count, width = table.values.shape
    blocks = spans(count, max(width, clusters), max(BLOCK_CELLS, 8 * clusters * width))
    sums = reduce(np.add, map_blocks(_block_sums, blocks, load))
    encoding = table.encoding
    measures = [
        Measure(feature.column, "used", feature.kind, feature.level, feature.least, feature.most)
        for feature in encoding.features
    ]
    return Moments.from_sums(
        measures, sums.transpose(0, 2, 1), encoding.offsets[:, None], encoding.units[:, None]
    )


def _block_sums(values: NDArray[Any], labels: Labels, clusters: int, complete: bool) -> Floats:
    member = (labels == np.arange(clusters, dtype=np.int16)[:, None]).astype(np.float64)
    block = values.astype(np.float64)
    sums = np.empty((3, clusters, block.shape[1]))
    if complete:
        sums[0] = member.sum(axis=1, keepdims=True)
    else:
        blank = np.isnan(block)
        sums[0] = member @ ~blank
        block[blank] = 0
    sums[1] = member @ block
    sums[2] = member @ np.square(block, out=block)
    return sums


def _described(cells: pl.Series, labels: Labels, clusters: int) -> Moments:
    if cells.dtype == pl.String:
        if not cells.str.contains(r"^\d{4}-\d\d-\d\d$").all():
            return _cross_tab(cells, labels, clusters)
        days = cells.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
        if days.has_nulls():
            return _cross_tab(cells, labels, clusters)
        return _averages(days, "date", labels, clusters)
    if cells.dtype.is_integer() and cells.n_unique() <= _MAX_CODES:
        return _cross_tab(cells, labels, clusters)
    return _averages(cells, "numeric", labels, clusters)


def _averages(cells: pl.Series, kind: str, labels: Labels, clusters: int) -> Moments:
    values = cells.cast(pl.Float64).to_numpy()
    finite = np.isfinite(values)
    values, labels = values[finite], labels[finite]
    least, most = (values.min(), values.max()) if len(values) else (0, 0)
    unit = most - least or 1
    scaled = (values - least) / unit
    sums = [np.bincount(labels, weights, clusters)[None] for weights in (None, scaled, scaled**2)]
    measure = Measure(cells.name, "described", kind, None, least, most)
    return Moments.from_sums([measure], sums, least, unit)


def _cross_tab(cells: pl.Series, labels: Labels, clusters: int) -> Moments:
    tally = cells.alias("level").value_counts()
    levels = tally.top_k(_MAX_LEVELS, by=["count", "level"], reverse=[False, True])["level"].sort()
    codes = cells.replace_strict(levels, range(len(levels)), default=len(levels)).to_numpy()
    names = levels.cast(pl.String).to_list() + [OTHER_LEVELS] * (len(tally) > len(levels))
    counts = np.bincount(codes * clusters + labels, minlength=len(names) * clusters)
    table = counts.reshape(len(names), clusters)
    measures = [Measure(cells.name, "described", "category", name) for name in names]
    return Moments.from_sums(measures, (table.sum(axis=0), table, table))
