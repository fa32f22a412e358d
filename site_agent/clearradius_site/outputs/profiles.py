"""What each cluster looks like in every column, in the column's own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.moments import Measure, Moments, table_moments
from clearradius_site.outputs.suppression import suppress
from clearradius_site.tables import Table

_JOIN_BLOCK = 2**20
_MS_PER_DAY = 86_400_000

Floats = NDArray[np.float64]


class _Part(NamedTuple):
    site: str
    moments: Moments
    hidden: NDArray[np.bool_]


@dataclass(frozen=True)
class Profiles:
    """Arrays have a row per measure and a column per cluster; NaN is empty or suppressed."""

    sites: list[str]
    measures: list[Measure]
    records: Floats
    mean: Floats
    sd: Floats
    hidden: NDArray[np.bool_]

    @cached_property
    def overall(self) -> tuple[Floats, Floats, Floats]:
        """Records, mean and standard deviation, over the cells that are not suppressed.

        A share with a suppressed cell has none: its cells were hidden for what they hold.
        """
        records = np.nansum(self.records, axis=1, keepdims=True)
        is_share = np.array([measure.is_share for measure in self.measures], bool)
        records[self.hidden.any(axis=1) & is_share] = np.nan
        # Working relative to one cell keeps the squares of huge or tiny values in range.
        origin = np.fmax.reduce(self.mean, axis=1, keepdims=True)
        unit = np.fmax.reduce(np.fmax(self.sd, origin - self.mean), axis=1, keepdims=True)
        unit[unit == 0] = 1
        means, sds = (self.mean - origin) / unit, self.sd / unit
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(self.records * means, axis=1, keepdims=True) / records
            within = np.nansum((self.records - 1) * sds**2, axis=1, keepdims=True)
            between = np.nansum(self.records * (means - mean) ** 2, axis=1, keepdims=True)
            return records, origin + mean * unit, np.sqrt((within + between) / (records - 1)) * unit

    @cached_property
    def difference(self) -> Floats:
        """Each cluster's mean less the overall mean, in overall standard deviations."""
        _, mean, sd = self.overall
        return (self.mean - mean) / np.where(sd > 0, sd, np.inf)

    def frame(self) -> pl.DataFrame:
        """One row per measure and cluster, and one per measure for all clusters together."""
        count, clusters = self.mean.shape
        hidden = np.column_stack([self.hidden, self.hidden.any(axis=1)])

        def cells(each: Floats, together: Floats) -> Floats:
            return np.where(hidden, np.nan, np.hstack([each, together]))

        records, mean, sd = map(cells, (self.records, self.mean, self.sd), self.overall)
        kinds = np.array([measure.kind for measure in self.measures])[:, None]
        is_share = np.array([measure.is_share for measure in self.measures])[:, None]
        spread = self.overall[2]
        figures = {
            "records": records,
            "mean": np.where(kinds == "numeric", _rounded(mean, spread), np.nan),
            "mean_date": np.where(kinds == "date", np.round(mean * _MS_PER_DAY), np.nan),
            "sd": np.where(is_share, np.nan, _rounded(sd, spread)),
            "count": np.where(is_share, np.round(mean * records), np.nan),
            "share": np.where(is_share, np.round(mean, 6), np.nan),
            "difference": np.round(cells(self.difference, spread * np.nan), 3),
        }
        names = pl.DataFrame(
            {
                "site": self.sites,
                "column": [measure.column for measure in self.measures],
                "use": [measure.use for measure in self.measures],
                "kind": kinds.ravel(),
                "level": pl.Series([measure.level for measure in self.measures], dtype=pl.String),
            }
        )
        numbers = pl.Series([*map(str, range(1, clusters + 1)), "all"])
        return (
            names[np.arange(count).repeat(clusters + 1)]
            .with_columns(
                numbers.gather(np.tile(np.arange(clusters + 1), count)).alias("cluster"),
                # Adding zero turns -0.0 into 0.0.
                *(
                    pl.Series(name, x.ravel() + 0.0, nan_to_null=True)
                    for name, x in figures.items()
                ),
                pl.Series("suppressed", hidden.ravel()),
            )
            .with_columns(
                pl.col("records", "count").cast(pl.Int64),
                pl.col("mean_date").cast(pl.Int64).cast(pl.Datetime("ms")).dt.date(),
            )
        )


def profile(result: Result, tables: Mapping[str, Table]) -> Profiles:
    """`tables` holds the table of the result's own site and any others that the user owns."""
    findings = result.findings
    own = tables[findings.site]
    labels = np.full(len(own.values), -1, np.int16)
    labels[result.records] = result.labels
    others = {site: table for site, table in tables.items() if site != findings.site}
    labelled = {findings.site: labels, **_carry_labels(labels, own, others)}
    parts = []
    for site, table in tables.items():
        moments = table_moments(table, labelled[site], findings.clusters)
        hidden = np.zeros(moments.mean.shape, bool)
        if findings.site != findings.plan.target:
            moments, hidden = suppress(moments, max(findings.group_size, MIN_GROUP_SIZE))
        parts.append(_Part(site, moments, hidden))
    whole = Moments.stack([part.moments for part in parts])
    hidden = np.vstack([part.hidden for part in parts])
    records, mean, sd = (np.where(hidden, np.nan, x) for x in (whole.records, whole.mean, whole.sd))
    sites = [part.site for part in parts for _ in part.moments.measures]
    return Profiles(sites, whole.measures, records, mean, sd, hidden)


def _carry_labels(
    labels: NDArray[np.int16], own: Table, others: Mapping[str, Table]
) -> dict[str, NDArray[np.int16]]:
    """The cluster of each row of the other tables, or -1 where `own` lacks its ID.

    Sorting 56-bit hashes is several times faster and smaller than a join on text.
    """
    carried = dict.fromkeys(others, labels)
    shuffled = {
        site: table.ids
        for site, table in others.items()
        if own.ids is not None and table.ids is not None and not table.ids.equals(own.ids)
    }
    if own.ids is None or not shuffled:
        return carried
    # A label rides in the low byte of its ID's hash; 255 is -1, as there are fewer clusters.
    known = np.sort(own.ids.hash().to_numpy() << 8 | labels.astype(np.uint8))
    for site, ids in shuffled.items():
        blocks = (ids.slice(start, _JOIN_BLOCK) for start in range(0, len(ids), _JOIN_BLOCK))
        carried[site] = np.concatenate([_look_up(known, block) for block in blocks])
    return carried


def _look_up(known: NDArray[np.uint64], ids: pl.Series) -> NDArray[np.int16]:
    hashes = ids.hash().to_numpy() << 8
    # Searching in nearly sorted order stays in the cache, and sort is faster than argsort.
    rows = np.arange(len(ids), dtype=np.uint64)
    order = (np.sort(hashes // _JOIN_BLOCK * _JOIN_BLOCK | rows) & _JOIN_BLOCK - 1).view(np.int64)
    wanted = hashes.take(order)
    found = known.take(known.searchsorted(wanted), mode="clip") ^ wanted
    labels = np.empty(len(ids), np.int16)
    labels[order] = np.where(found < 255, found.astype(np.int16), -1)
    return labels


def _rounded(values: Floats, spread: Floats) -> Floats:
    """To about a millionth of the column's spread, which drops only the noise of float32."""
    decimals = 6 - np.floor(np.log10(np.where(spread > 1e-300, spread, 1)))
    up, down = 10 ** decimals.clip(min=0), 10 ** (-decimals).clip(min=0)
    rounded: Floats = np.round(values * up / down) * down / up
    return rounded
