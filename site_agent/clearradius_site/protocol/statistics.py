"""The statistics of exact rows that a site's owner may release, and nothing else of those rows.

A tuple has one entry per cluster. None stands for a figure that is withheld.
"""

from collections.abc import Sized
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from clearradius_shared.plan import FrozenModel, Name

Use = Literal["used", "described"]
Probability = Annotated[float, Field(ge=0, le=1)]


class CountRange(NamedTuple):
    """A number of records that lies from `low` to `high`."""

    low: int
    high: int

    @property
    def is_exact(self) -> bool:
        return self.low == self.high

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


class Numbers(FrozenModel):
    """One cluster's values in a column of numbers. A date counts the days since 1970."""

    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    quartiles: tuple[float, float] | None = None


class Association(FrozenModel):
    """How strongly a column that had no say in the clusters differs between them."""

    test: Literal["Kruskal-Wallis", "chi-square"]
    p: Probability
    effect: Literal["epsilon squared", "Cramér's V"]
    effect_size: Probability
    approximate: bool
    """Whether small counts, or the guards on them, make the figures rough."""


class ColumnStatistics(FrozenModel):
    """A column of numbers has `numbers`, and any other has `levels`."""

    name: str
    use: Use
    kind: str
    records: tuple[int | None, ...]
    """The records that have a value."""
    numbers: tuple[Numbers | None, ...] = ()
    levels: dict[str, tuple[CountRange | None, ...]] = Field(default_factory=dict)
    association: Association | None = None


class CurvePoint(FrozenModel):
    """A Kaplan-Meier estimate with its 95% interval, at one time of the grid."""

    time: float
    at_risk: int
    survival: Probability | None = None
    low: Probability | None = None
    high: Probability | None = None


class HazardRatio(FrozenModel):
    """A Cox hazard ratio with its 95% interval. That of the reference cluster is 1 and has none."""

    cluster: int
    hazard_ratio: float | None = None
    low: float | None = None
    high: float | None = None
    p: Probability | None = None


class SurvivalStatistics(FrozenModel):
    """A time-to-event outcome. `time`, `event` and `adjust` are the names of its columns."""

    time: str
    event: str
    adjust: tuple[str, ...]
    records: tuple[int | None, ...]
    events: tuple[CountRange | None, ...]
    curves: tuple[tuple[CurvePoint, ...], ...]
    logrank_p: Probability | None
    reference: int | None
    """The cluster, counted from 1, with which the hazard ratios compare."""
    hazard_ratios: tuple[HazardRatio, ...]
    modelled_records: int
    """The records in the Cox model, which needs a value in every column under `adjust`."""


class SiteStatistics(FrozenModel):
    """One site's description of a job's clusters."""

    version: Literal[1] = 1
    site: Name
    group_size: int
    """The fewest records behind any figure, or 0 if the figures are unguarded and stay here."""
    columns: tuple[ColumnStatistics, ...]
    column_counts: dict[Use, int]
    """How many columns the site has. Of very many, `columns` holds the most telling."""
    survival: SurvivalStatistics | None = None
    treatment: str = ""
    """What was done to the columns before clustering, in the words of a Methods section."""
    omissions: tuple[str, ...] = ()
    """A sentence on each thing that is left out, and why."""

    def describes(self, clusters: int) -> bool:
        """Tell whether every figure is given for just that many clusters."""
        rows: list[Sized] = []
        for column in self.columns:
            rows += [column.records, column.numbers or column.records, *column.levels.values()]
        if outcome := self.survival:
            rows += [outcome.records, outcome.events, outcome.curves, outcome.hazard_ratios]
        return all(len(row) == clusters for row in rows)

    def exact_counts(self) -> list[int]:
        """List every number of records that is stated exactly."""
        sizes = [size for column in self.columns for size in column.records]
        counts = [
            count for column in self.columns for level in column.levels.values() for count in level
        ]
        if self.survival:
            sizes += self.survival.records
            sizes += [point.at_risk for curve in self.survival.curves for point in curve]
            counts += self.survival.events
        exact = [count.low for count in counts if count and count.is_exact]
        return exact + [size for size in sizes if size is not None]
