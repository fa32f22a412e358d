"""Counts, means and standard deviations of a table's columns, per cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import BLOCK_CELLS, map_blocks, spans
from clearradius_site.protocol.statistics import Use
from clearradius_site.tables import Table

OTHER_LEVELS = "(all others)"
_MAX_LEVELS = 50
_MAX_CODES = 12
"""A describe-only column of whole numbers with no more values than this is cross-tabulated."""

Floats = NDArray[np.float64]
Labels = NDArray[np.signedinteger[Any]]


class Measure(NamedTuple):
    """A numeric, date or boolean column, or one level of a categorical one (as 0 or 1)."""

    column: str
    use: Use
    kind: str
    level: str | None = None
    least: float = 0
    most: float = 1

    @property
    def is_share(self) -> bool:
        return self.kind in ("category", "boolean")


@dataclass(frozen=True)
class Moments:
    """Arrays have a row per measure and a column per cluster."""

    measures: list[Measure]
    records: Floats
    """The number of records with a value: blank and wild cells are left out, not filled."""
    mean: Floats
    sd: Floats

    @classmethod
    def from_sums(
        cls, measures: list[Measure], sums: Any, offset: Any = 0, unit: Any = 1
    ) -> "Moments":
        """Work moments out from the count, sum and sum of squares of (value - offset) / unit."""
        records, total, squares = np.broadcast_arrays(*sums)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = total / records
            variance = (squares - total * mean).clip(min=0) / (records - 1)
        sd = np.sqrt(np.where(records > 1, variance, np.nan))
        return cls(measures, records.astype(np.float64), mean * unit + offset, sd * unit)

    @classmethod
    def stack(cls, parts: Sequence["Moments"]) -> "Moments":
        return cls(
            [measure for part in parts for measure in part.measures],
            np.vstack([part.records for part in parts]),
            np.vstack([part.mean for part in parts]),
            np.vstack([part.sd for part in parts]),
        )

    def take(self, rows: Sequence[int]) -> "Moments":
        rows = list(rows)
        measures = [self.measures[row] for row in rows]
        return Moments(measures, self.records[rows], self.mean[rows], self.sd[rows])

    @cached_property
    def rows(self) -> dict[str, list[int]]:
        """Map the name of each of the table's columns to its rows here."""
        rows: dict[str, list[int]] = {}
        for row, measure in enumerate(self.measures):
            rows.setdefault(measure.column, []).append(row)
        return rows

    def only_described(self) -> "Moments":
        """Mark every column as described, for a site that had no say in the clusters."""
        return replace(self, measures=[each._replace(use="described") for each in self.measures])

    def column(self, name: str) -> "Moments":
        return self.take(self.rows[name])

    @cached_property
    def overall(self) -> "Moments":
        """Pool the clusters into one, leaving out the cells that are NaN."""
        counts = np.where(np.isnan(self.mean), 0, self.records)
        records = counts.sum(axis=1, keepdims=True)
        # Working relative to one cell keeps the squares of huge or tiny values in range.
        origin = np.fmax.reduce(self.mean, axis=1, keepdims=True)
        unit = np.fmax.reduce(np.fmax(self.sd, origin - self.mean), axis=1, keepdims=True)
        unit[unit == 0] = 1
        means, sds = (self.mean - origin) / unit, self.sd / unit
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(counts * means, axis=1, keepdims=True) / records
            within = np.nansum((counts - 1) * sds**2, axis=1, keepdims=True)
            between = np.nansum(counts * (means - mean) ** 2, axis=1, keepdims=True)
            sd = np.sqrt((within + between) / (records - 1))
        return Moments(self.measures, records, origin + mean * unit, sd * unit)

    @cached_property
    def difference(self) -> Floats:
        """Give each cluster's mean less the overall mean, in overall standard deviations."""
        overall = self.overall
        return (self.mean - overall.mean) / np.where(overall.sd > 0, overall.sd, np.inf)


def table_moments(table: Table, labels: Labels, clusters: int) -> Moments:
    """Describe the rows that have a label, which is -1 for the others.

    The time and status under [survival] are left out: the mean of censored times misleads.
    """
    outcome = (table.survival.time, table.survival.event) if table.survival else ()
    parts = [_features(table, labels, clusters)]
    for cells in table.described.drop(outcome):
        known = cells.is_not_null().to_numpy()
        if (labels[known] >= 0).any() and cells.name not in parts[0].rows:
            parts.append(_described(cells.filter(known), labels[known], clusters))
    return Moments.stack(parts)


def described_numbers(cells: pl.Series) -> Floats:
    """Read a describe-only column as numbers, with dates as days since 1970 and blanks as NaN."""
    if cells.dtype == pl.String:
        cells = cells.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int32)
    return cells.cast(pl.Float64).to_numpy()


def _features(table: Table, labels: Labels, clusters: int) -> Moments:
    def load(rows: slice) -> tuple[Any, ...]:
        return table.with_gaps(rows), labels[rows], clusters, table.complete

    count, width = table.values.shape
    blocks = spans(count, max(width, clusters), max(BLOCK_CELLS, 8 * clusters * width))
    sums = reduce(np.add, map_blocks(_block_sums, blocks, load))
    encoding = table.encoding
    measures = [
        Measure(
            feature.column,
            "described" if is_covariate else "used",
            feature.kind,
            feature.level,
            feature.least,
            feature.most,
        )
        for feature, is_covariate in zip(encoding.features, encoding.is_covariate, strict=True)
    ]
    return Moments.from_sums(
        measures, sums.transpose(0, 2, 1), encoding.offsets[:, None], encoding.units[:, None]
    )


def _block_sums(values: NDArray[Any], labels: Labels, clusters: int, complete: bool) -> Floats:
    member = (labels == np.arange(clusters, dtype=labels.dtype)[:, None]).astype(np.float64)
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
    """Describe a column in a way that all its cells decide, and so no choice of labels can."""
    if cells.dtype == pl.String:
        is_date = cells.str.contains(r"^\d{4}-\d\d-\d\d$").all()
        if is_date and np.isfinite(days := described_numbers(cells)).all():
            return _averages(cells.name, days, "date", labels, clusters)
    elif not cells.dtype.is_integer() or cells.n_unique() > _MAX_CODES:
        return _averages(cells.name, described_numbers(cells), "numeric", labels, clusters)
    return _cross_tab(cells, labels, clusters)


def _averages(name: str, values: Floats, kind: str, labels: Labels, clusters: int) -> Moments:
    kept = np.isfinite(values) & (labels >= 0)
    values, labels = values[kept], labels[kept]
    least, most = (values.min(), values.max()) if len(values) else (0, 0)
    unit = most - least or 1
    scaled = (values - least) / unit
    sums = [np.bincount(labels, weights, clusters)[None] for weights in (None, scaled, scaled**2)]
    measure = Measure(name, "described", kind, None, least, most)
    return Moments.from_sums([measure], sums, least, unit)


def _cross_tab(cells: pl.Series, labels: Labels, clusters: int) -> Moments:
    tally = cells.alias("level").value_counts()
    levels = tally.top_k(_MAX_LEVELS, by=["count", "level"], reverse=[False, True])["level"].sort()
    codes = cells.replace_strict(levels, range(len(levels)), default=len(levels)).to_numpy()
    names = levels.cast(pl.String).to_list() + [OTHER_LEVELS] * (len(tally) > len(levels))
    places = (codes.astype(np.intp) * clusters + labels)[labels >= 0]
    table = np.bincount(places, minlength=len(names) * clusters).reshape(len(names), clusters)
    measures = [Measure(cells.name, "described", "category", name) for name in names]
    moments = Moments.from_sums(measures, (table.sum(axis=0), table, table))
    return moments.take(np.flatnonzero(table.any(axis=1)).tolist())
