"""The joint method's space: principal components of columns that are shaped for clustering."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.summary.shaping import (
    NEARLY_LOGARITHM,
    is_sparse,
    principal_axes,
    shape,
    tail_weights,
    tie_chances,
    unskewing,
)
from clearradius_site.summary.space import Rows, Scaled
from clearradius_site.tables import Encoding, at_offsets

_MOST_COMPONENTS = 32
_CLIP = 5.0  # standard deviations
# A gap is predicted in this many steps, as if every column also had noise of this variance.
_FILL_STEPS, _FILL_NOISE = 8, 0.1
# In a sparse table: the components that set a record's length, and a full column's extra weight.
_DIRECTING, _BELL_TO_UNIT = 10, 3**0.5


@dataclass(frozen=True)
class Components:
    """A column's variance is 1 on average, so that the method can set a least spread."""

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
    radius: NDArray[np.float64]
    """If rows are scaled to one length: that of their leading components, once scaled alike."""

    @classmethod
    def fit(cls, sample: Rows, encoding: Encoding, standardise: bool) -> Self:
        given, sample = sample, at_offsets(sample)
        scaled, width = Scaled.fit(sample, encoding, standardise), sample.shape[1]
        weights, unset = np.ones(width), np.zeros(0)
        space = cls(
            scaled.centre,
            scaled.factor,
            powers=np.ones(width),
            bounds=np.outer([-np.inf, np.inf], np.ones(width)),
            lengths=unset,
            middle=np.zeros(width),
            basis=unset,
            grain=unset,
            trust=unset,
            back=unset,
            radius=unset,
        )
        if standardise:
            space, weights = space._standardising(sample, scaled.about_bulk(sample))
            # A category's levels together weigh as one column.
            levels = Counter(feature.column for feature in encoding.features)
            shares = 1 / np.array([levels[feature.column] for feature in encoding.features])
            weights *= np.sqrt(shares)
            if is_sparse(sample, shares):
                space, weights = space._counting(sample, weights, shares)
        shaped = space._shaped(sample)
        middle = shaped.mean(axis=0, dtype=np.float64)
        ties = tie_chances(sample) * shaped.var(axis=0, dtype=np.float64)
        space = replace(space, middle=middle)._along(shaped - middle, weights)
        if np.isnan(given).any():
            space = space._along(space._filled(given).astype(np.float64), weights)
        return replace(space, grain=(space.basis.T * ties) @ space.basis)

    def place(self, rows: Rows) -> Rows:
        placed = self._filled(rows) @ self.basis.astype(rows.dtype)
        if len(self.lengths):
            # Short and long records of one kind lie along one ray, so only its direction counts.
            lengths = np.linalg.norm(placed[:, :_DIRECTING], axis=1, keepdims=True)
            placed *= self.radius / (lengths + 1e-9)
        return placed

    def _standardising(self, sample: Rows, bulk: Scaled) -> tuple[Self, NDArray[np.float64]]:
        """Unskewing and clipping each column. Also the columns' weights."""
        powers, more, humped = unskewing(bulk.place(sample))
        space = replace(self, centre=bulk.centre, factor=bulk.factor * more, powers=powers)
        unskewed = space._shaped(sample)
        reach = np.outer([-_CLIP, _CLIP], unskewed.std(axis=0, dtype=np.float64))
        space = replace(space, bounds=unskewed.mean(axis=0, dtype=np.float64) + reach)
        return space, tail_weights(space._shaped(sample), humped)

    def _counting(
        self, sample: Rows, weights: NDArray[np.float64], shares: NDArray[np.float64]
    ) -> tuple[Self, NDArray[np.float64]]:
        """Treating the mostly empty columns as tf-idf does words, in rows of one length."""
        least = sample.min(axis=0)
        occurs = sample > least
        counts = occurs.sum(axis=0)
        rare = (counts > 0) & (counts < len(sample) / 2)
        usual = np.exp(np.log(np.where(occurs, sample - least, 1)).sum(axis=0) / counts.clip(1))
        rarity = 1 + np.log(len(sample) / (counts + 1))
        weights = np.where(rare, rarity * np.sqrt(shares), weights * _BELL_TO_UNIT)
        return replace(
            self,
            centre=np.where(rare, least, self.centre),
            factor=np.where(rare, 1 / usual, self.factor),
            powers=np.where(rare, NEARLY_LOGARITHM, self.powers),
            bounds=np.where(rare, np.c_[[0, np.inf]], self.bounds),
            lengths=weights**2,
        ), weights

    def _along(self, points: Rows, weights: NDArray[np.float64]) -> Self:
        """With the principal axes of these shaped rows, which it overwrites."""
        points *= weights
        unit = np.sqrt(np.vdot(points, points) / points.size) or 1.0
        axes = principal_axes(points, _MOST_COMPONENTS) / unit
        variances = (points @ axes).var(axis=0)
        # Chance correlations grow with the columns per record.
        trust = variances / (variances + _FILL_NOISE + points.shape[1] / len(points))
        back = np.divide(unit**2, weights**2, out=np.zeros_like(weights), where=weights > 0)
        radius = np.sqrt([variances[:_DIRECTING].sum()])
        return replace(self, basis=weights[:, None] * axes, trust=trust, back=back, radius=radius)

    def _filled(self, rows: Rows) -> Rows:
        """Shaped rows, with each gap at what the record's other columns predict.

        One value for all of a column's gaps would pull their records out of their clusters.
        """
        gaps = np.isnan(rows)
        if not gaps.any():
            return self._shaped(rows)
        shaped, records = self._shaped(at_offsets(rows)), np.flatnonzero(gaps.any(axis=1))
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
