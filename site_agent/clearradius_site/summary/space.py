"""The coordinates in which a site measures distance. They are fitted once per table."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import MethodName
from clearradius_site.summary.shaping import (
    is_sparse,
    principal_axes,
    shape,
    tail_weights,
    tie_chances,
    unskewing,
)
from clearradius_site.tables import Encoding

Rows = NDArray[np.floating[Any]]
MAX_COMPONENTS = 32
_CLIP = 5.0  # standard deviations
# A gap is predicted in this many steps, as if every column also had noise of this variance.
_FILL_STEPS, _FILL_NOISE = 8, 0.1


class Space(Protocol):
    """A dataclass of arrays that maps each row on its own. Rows have NaN in their gaps."""

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self: ...

    def place(self, rows: Rows) -> Rows:
        """Coordinates, in the float type of `rows`."""


@dataclass(frozen=True)
class Scaled:
    """Every column, standardised unless the owner's scale is `none`."""

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        sample = _at_offsets(sample)
        centre = sample.mean(axis=0, dtype=np.float64)
        if not standardise:
            return cls(centre, encoding.units / encoding.units.max())
        spread = sample.std(axis=0, dtype=np.float64)
        return cls(centre, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))

    def place(self, rows: Rows) -> Rows:
        placed: Rows = _at_offsets(rows) - self.centre.astype(rows.dtype)
        placed *= self.factor.astype(rows.dtype)
        return placed

    def about_bulk(self, sample: Rows) -> "Scaled":
        """By the median and quartiles instead, which a long tail does not move."""
        low, median, high = np.quantile(sample[:: 1 + len(sample) // 2000], [0.25, 0.5, 0.75], 0)
        spread = (high - low) * self.factor / 1.35  # 1 for a normal column
        return Scaled(median.astype(float), self.factor / np.where(spread, spread.clip(0.05, 1), 1))


@dataclass(frozen=True)
class Components:
    """The leading principal components of the columns, once those are shaped for clustering.

    A column's variance is 1 on average, so that the method can set a least spread.
    """

    centre: NDArray[np.float64]
    factor: NDArray[np.float64]
    powers: NDArray[np.float64]
    """Each standardised column's Yeo-Johnson power. 1 leaves it, and 0 takes its logarithm."""
    bounds: NDArray[np.float64]
    """The least and the greatest value of each column after that."""
    lengths: NDArray[np.float64]
    """The columns' weights in a row's length, if rows are scaled to one length; else empty."""
    middle: NDArray[np.float64]
    basis: NDArray[np.float64]
    grain: NDArray[np.float64]
    """The part of the components' covariance that is due to tied values, as in yes/no columns."""
    trust: NDArray[np.float64]
    """How much of each component is taken for signal when a gap is predicted."""
    back: NDArray[np.float64]
    """With `basis`, the factor that turns components back into each shaped column."""

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        given, sample = sample, _at_offsets(sample)
        scaled, width = Scaled.fit(sample, encoding, standardise), sample.shape[1]
        nothing, unbounded = np.zeros(0), np.outer([-np.inf, np.inf], np.ones(width))
        space = cls(
            scaled.centre,
            scaled.factor,
            np.ones(width),
            unbounded,
            nothing,
            np.zeros(width),
            *[nothing] * 4,
        )
        weights = np.ones(width)
        if standardise:
            scaled = scaled.about_bulk(sample)
            powers, more, humped = unskewing(scaled.place(sample))
            space = replace(space, centre=scaled.centre, factor=scaled.factor * more, powers=powers)
            unskewed = space._shaped(sample)
            reach = np.outer([-_CLIP, _CLIP], unskewed.std(axis=0, dtype=np.float64))
            space = replace(space, bounds=unskewed.mean(axis=0, dtype=np.float64) + reach)
            # A category's levels together weigh as one column.
            levels = Counter(feature.column for feature in encoding.features)
            shares = [levels[feature.column] for feature in encoding.features]
            weights = tail_weights(space._shaped(sample), humped) / np.sqrt(shares)
            if is_sparse(sample):
                space = replace(space, lengths=weights**2)
        shaped = space._shaped(sample)
        middle = shaped.mean(axis=0, dtype=np.float64)
        ties = tie_chances(sample) * shaped.var(axis=0, dtype=np.float64)
        space = replace(space, middle=middle)._along(shaped - middle, weights)
        if np.isnan(given).any():
            space = space._along(space._filled(given).astype(np.float64), weights)
        return replace(space, grain=(space.basis.T * ties) @ space.basis)

    def place(self, rows: Rows) -> Rows:
        return self._filled(rows) @ self.basis.astype(rows.dtype)

    def _along(self, points: Rows, weights: NDArray[np.float64]) -> Self:
        """With the principal axes of these shaped rows, which it overwrites."""
        points *= weights
        unit = np.sqrt(np.vdot(points, points) / points.size) or 1.0
        axes = principal_axes(points, MAX_COMPONENTS) / unit
        variances = (points @ axes).var(axis=0)
        # Chance correlations grow with the columns per record.
        trust = variances / (variances + _FILL_NOISE + points.shape[1] / len(points))
        back = np.divide(unit**2, weights**2, out=np.zeros_like(weights), where=weights > 0)
        return replace(self, basis=weights[:, None] * axes, trust=trust, back=back)

    def _filled(self, rows: Rows) -> Rows:
        """Shaped rows, with each gap at what the record's other columns predict.

        One value for all of a column's gaps would pull their records out of their clusters.
        """
        gaps = np.isnan(rows)
        if not gaps.any():
            return self._shaped(rows)
        shaped, records = self._shaped(np.where(gaps, 0, rows)), np.flatnonzero(gaps.any(axis=1))
        some, gaps, basis = shaped[records], gaps[records], self.basis.astype(rows.dtype)
        inverse = (self.trust[:, None] * basis.T * self.back).astype(rows.dtype)
        for _ in range(_FILL_STEPS):
            some = np.where(gaps, some @ basis @ inverse, some)
        shaped[records] = some
        return shaped

    def _shaped(self, rows: Rows) -> Rows:
        return shape(
            rows, self.centre, self.factor, self.powers, self.bounds, self.lengths, self.middle
        )


def _at_offsets(rows: Rows) -> Rows:
    """Gaps take their column's median, or its share of ones: 0 in a table's values."""
    gaps = np.isnan(rows)
    return np.where(gaps, 0, rows) if gaps.any() else rows


SPACES: dict[MethodName, type[Space]] = {"joint": Components, "classic": Scaled}
