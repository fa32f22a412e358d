"""Fits each method's space to a sample of a table's rows."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import MethodName
from clearradius_site.numerics.axes import principal_axes
from clearradius_site.summarise.measures import is_sparse, tail_weights, tie_chances, unskewing
from clearradius_site.summary.components import DIRECTING, Components
from clearradius_site.summary.shaping import NEARLY_LOGARITHM
from clearradius_site.summary.space import Rows, Scaled, Space, zero_filled
from clearradius_site.tables import Encoding

_MOST_COMPONENTS = 32
_CLIP = 5.0  # standard deviations
# A blank is predicted as if every column also had noise of this variance.
_FILL_NOISE = 0.1
# A full column's extra weight in a sparse table.
_BELL_TO_UNIT = 3**0.5


def fit_space(method: MethodName, sample: Rows, encoding: Encoding, standardise: bool) -> Space:
    """Fit the space of `method` to rows of `Table.values`, which have NaN in their blanks."""
    fit = _fit_components if method == "joint" else _fit_scaled
    return fit(sample, encoding, standardise)


def _fit_scaled(sample: Rows, encoding: Encoding, standardise: bool) -> Scaled:
    sample = zero_filled(sample)
    centre = sample.mean(axis=0, dtype=np.float64)
    if not standardise:
        return Scaled(centre, encoding.units / encoding.units.max())
    spread = sample.std(axis=0, dtype=np.float64)
    return Scaled(centre, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))


def _about_bulk(scaled: Scaled, sample: Rows) -> Scaled:
    """By the median and quartiles instead, which a long tail does not move."""
    low, median, high = np.quantile(sample[:: 1 + len(sample) // 2000], [0.25, 0.5, 0.75], 0)
    spread = (high - low) * scaled.factor / 1.35  # 1 for a normal column
    return Scaled(median.astype(float), scaled.factor / np.where(spread, spread.clip(0.05, 1), 1))


def _fit_components(sample: Rows, encoding: Encoding, standardise: bool) -> Components:
    given, sample = sample, zero_filled(sample)
    scaled, width = _fit_scaled(sample, encoding, standardise), sample.shape[1]
    weights, unset = np.ones(width), np.zeros(0)
    space = Components(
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
        space, weights = _standardising(space, sample, _about_bulk(scaled, sample))
        # A category's levels together weigh as one column.
        levels = Counter(feature.column for feature in encoding.features)
        shares = 1 / np.array([levels[feature.column] for feature in encoding.features])
        weights *= np.sqrt(shares)
        if is_sparse(sample, shares):
            space, weights = _counting(space, sample, weights, shares)
    shaped = space.shaped(sample)
    middle = shaped.mean(axis=0, dtype=np.float64)
    ties = tie_chances(sample) * shaped.var(axis=0, dtype=np.float64)
    space = _along(replace(space, middle=middle), shaped - middle, weights)
    if np.isnan(given).any():
        space = _along(space, space.filled(given).astype(np.float64), weights)
    return replace(space, grain=(space.basis.T * ties) @ space.basis)


def _standardising(
    space: Components, sample: Rows, bulk: Scaled
) -> tuple[Components, NDArray[np.float64]]:
    """Unskewing and clipping each column. Also the columns' weights."""
    powers, more, humped = unskewing(bulk.place(sample))
    space = replace(space, centre=bulk.centre, factor=bulk.factor * more, powers=powers)
    unskewed = space.shaped(sample)
    reach = np.outer([-_CLIP, _CLIP], unskewed.std(axis=0, dtype=np.float64))
    space = replace(space, bounds=unskewed.mean(axis=0, dtype=np.float64) + reach)
    return space, tail_weights(space.shaped(sample), humped)


def _counting(
    space: Components, sample: Rows, weights: NDArray[np.float64], shares: NDArray[np.float64]
) -> tuple[Components, NDArray[np.float64]]:
    """Treating the mostly empty columns as tf-idf does words, in rows of one length."""
    least = sample.min(axis=0)
    occurs = sample > least
    counts = occurs.sum(axis=0)
    rare = (counts > 0) & (counts < len(sample) / 2)
    usual = np.exp(np.log(np.where(occurs, sample - least, 1)).sum(axis=0) / counts.clip(1))
    rarity = 1 + np.log(len(sample) / (counts + 1))
    weights = np.where(rare, rarity * np.sqrt(shares), weights * _BELL_TO_UNIT)
    return replace(
        space,
        centre=np.where(rare, least, space.centre),
        factor=np.where(rare, 1 / usual, space.factor),
        powers=np.where(rare, NEARLY_LOGARITHM, space.powers),
        bounds=np.where(rare, np.c_[[0, np.inf]], space.bounds),
        lengths=weights**2,
    ), weights


def _along(space: Components, points: Rows, weights: NDArray[np.float64]) -> Components:
    """With the principal axes of these shaped rows, which it overwrites."""
    points *= weights
    unit = np.sqrt(np.vdot(points, points) / points.size) or 1.0
    axes = principal_axes(points, _MOST_COMPONENTS) / unit
    variances = (points @ axes).var(axis=0)
    # Chance correlations grow with the columns per record.
    trust = variances / (variances + _FILL_NOISE + points.shape[1] / len(points))
    back = np.divide(unit**2, weights**2, out=np.zeros_like(weights), where=weights > 0)
    radius = np.sqrt([variances[:DIRECTING].sum()])
    return replace(space, basis=weights[:, None] * axes, trust=trust, back=back, radius=radius)
