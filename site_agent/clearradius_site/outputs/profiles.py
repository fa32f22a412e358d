"""profiles.csv: what each cluster looks like in every column, in the column's own units."""

from collections.abc import Mapping

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_site.jobs.result import Findings
from clearradius_site.outputs.profile_suppression import suppress
from clearradius_site.outputs.statistics.moments import Floats, Moments

_MS_PER_DAY = 86_400_000


def profiles_frame(findings: Findings, by_site: Mapping[str, Moments]) -> pl.DataFrame:
    """Make a row per measure and cluster, and one per measure for all clusters together."""
    frames = []
    for site, moments in by_site.items():
        hidden = np.zeros(moments.mean.shape, bool)
        if findings.site != findings.plan.target:
            moments, hidden = suppress(moments, max(findings.group_size, MIN_GROUP_SIZE))
        frames.append(_site_frame(site, moments, hidden))
    return pl.concat(frames)


def _site_frame(site: str, moments: Moments, hidden: NDArray[np.bool_]) -> pl.DataFrame:
    measures, (count, clusters) = moments.measures, moments.mean.shape
    shown = Moments(measures, moments.records, np.where(hidden, np.nan, moments.mean), moments.sd)
    overall, any_hidden = shown.overall, hidden.any(axis=1, keepdims=True)

    def cells(each: Floats, together: Floats) -> Floats:
        return np.where(np.hstack([hidden, any_hidden]), np.nan, np.hstack([each, together]))

    records, mean = cells(shown.records, overall.records), cells(shown.mean, overall.mean)
    is_date = np.array([measure.kind == "date" for measure in measures], bool)[:, None]
    is_share = np.array([measure.is_share for measure in measures], bool)[:, None]
    # A share's cells were hidden for what they hold, so the rest give no fair comparison.
    difference = np.where(is_share & any_hidden, np.nan, shown.difference)
    figures = {
        "records": records,
        "mean": np.where(is_share | is_date, np.nan, _rounded(mean, overall.sd)),
        "mean_date": np.where(is_date, np.round(mean * _MS_PER_DAY), np.nan),
        "sd": np.where(is_share, np.nan, _rounded(cells(shown.sd, overall.sd), overall.sd)),
        "count": np.where(is_share, np.round(mean * records), np.nan),
        "share": np.where(is_share, np.round(mean, 6), np.nan),
        "difference": np.round(cells(difference, overall.sd * np.nan), 3),
    }
    names = pl.DataFrame(
        [(site, each.column, each.use, each.kind, each.level) for each in measures],
        dict.fromkeys(("site", "column", "use", "kind", "level"), pl.String),
        orient="row",
    )
    numbers = pl.Series([*map(str, range(1, clusters + 1)), "all"])
    return (
        names[np.arange(count).repeat(clusters + 1)]
        .with_columns(
            numbers.gather(np.tile(np.arange(clusters + 1), count)).alias("cluster"),
            # Adding zero turns -0.0 into 0.0.
            *(pl.Series(name, x.ravel() + 0.0, nan_to_null=True) for name, x in figures.items()),
            pl.Series("suppressed", np.hstack([hidden, any_hidden]).ravel()),
        )
        .with_columns(
            pl.col("records", "count").cast(pl.Int64),
            pl.col("mean_date").cast(pl.Int64).cast(pl.Datetime("ms")).dt.date(),
        )
    )


def _rounded(values: Floats, spread: Floats) -> Floats:
    """Round to about a millionth of the column's spread, which drops only the noise of float32."""
    decimals = 6 - np.floor(np.log10(np.where(spread > 1e-300, spread, 1)))
    up, down = 10 ** decimals.clip(min=0), 10 ** (-decimals).clip(min=0)
    rounded: Floats = np.round(values * up / down) * down / up
    return rounded
