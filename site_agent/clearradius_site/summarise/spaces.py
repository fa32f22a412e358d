"""Fits each method's space to a sample of a table's rows. docs/columns.md gives the reasons."""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.methods import MethodName
from clearradius_site.numerics.axes import principal_axes
from clearradius_site.summarise.adjustment import regress
from clearradius_site.summarise.column_statistics import SortedColumns, means, ratios
from clearradius_site.summarise.logarithms import choose_logarithms
from clearradius_site.summarise.treatments import Treatments, choose_treatments
from clearradius_site.summary.components import Components, with_blanks_expected, with_logarithms
from clearradius_site.summary.space import Rows, Scaled, Space, Vector, zero_filled
from clearradius_site.tables import Encoding

# The sets named here are those of the ablation benchmark that a rule helps.
# A job uses two components for each cluster, so this many serve up to 16 clusters in full.
_MOST_COMPONENTS = 32
# A measurement is clipped this many standard deviations from its mean, or a few outliers would
# take most of its variance.
_CLIP = 5.0
# A level with a share p of the records weighs _LEVEL_WEIGHT / (p + _LEVEL_PRIOR). This helps
# election, prostate and kidney. At twice the weight, unrelated yes/no columns become the clusters.
_LEVEL_WEIGHT, _LEVEL_PRIOR = 0.5, 0.1
# The model for blanks has at most this many factors, and noise of at least this variance.
# It helps election, and a column whose median lies in another cluster.
_BLANK_FACTORS, _LEAST_NOISE = 10, 0.1
# The axes of a table with blanks are refitted this many times to the blanks' expectations.
_REFITS = 2


def fit_space(method: MethodName, sample: Rows, encoding: Encoding, standardise: bool) -> Space:
    """Fit the space of `method` to rows of `Table.values`, which have NaN in their blanks."""
    fit = _fit_components if method == "joint" else _fit_scaled
    return fit(sample, encoding, standardise)


def _fit_scaled(sample: Rows, encoding: Encoding, standardise: bool) -> Scaled:
    covariates = np.flatnonzero(encoding.is_covariate)
    columns = sample if len(covariates) else zero_filled(sample)
    centre, effects, residuals = regress(columns, sample[:, covariates])
    factor = ratios(1, np.sqrt(means(residuals**2))) if standardise else _own_units(encoding)
    return Scaled(centre, factor, covariates, effects)


def _own_units(encoding: Encoding) -> Vector:
    """Return the weights that keep the columns' own units, and leave the covariates out."""
    units = np.where(encoding.is_covariate, 0, encoding.units)
    return ratios(units, units.max())


def _fit_components(sample: Rows, encoding: Encoding, standardise: bool) -> Components:
    """Fit the steps of `Components.place` in their order, each to the outcome of the last."""
    sample = np.asfortranarray(sample)
    columns, covariates = SortedColumns.of(sample), np.flatnonzero(encoding.is_covariate)
    if standardise:
        treatments = choose_treatments(columns, encoding)
    else:
        treatments = np.where(encoding.is_covariate, "covariate", "as given")
    is_measurement = treatments == "measurement"
    is_count = np.isin(treatments, ("count", "sparse count"))

    logarithms = choose_logarithms(sample, columns, encoding, is_measurement, is_count)
    centre, effects, points = regress(with_logarithms(sample, *logarithms), sample[:, covariates])
    is_graded = is_measurement | (treatments == "ordinal")
    limits = np.where(is_graded, _CLIP * np.sqrt(means(points**2)), np.inf)
    np.clip(points, -limits, limits, out=points)

    variances = means(points**2)
    if standardise:
        squared_weights = ratios(target_variances(treatments, columns, variances), variances)
    else:
        squared_weights = _own_units(encoding) ** 2
    squared_weights = ratios(
        squared_weights, (squared_weights * variances)[~encoding.is_covariate].mean()
    )
    weights = np.sqrt(squared_weights)
    points *= weights.astype(points.dtype)

    axes, loadings = _fit_axes(points)
    tied_variances = columns.tie_chances * squared_weights * variances
    return Components(
        treatments,
        *logarithms,
        centre=centre,
        covariates=covariates,
        effects=effects,
        limits=limits,
        weights=weights,
        loadings=loadings,
        axes=axes,
        ties=(axes.T * tied_variances) @ axes,
    )


def target_variances(treatments: Treatments, columns: SortedColumns, variances: Vector) -> Vector:
    """Return the variance that each feature is to have, where a measurement without ties has 1."""
    # For a level or a yes/no column, this is the share of ones.
    share = 1 - columns.share_at_least
    # Counts keep their relative variances, and sparse ones gain their inverse document frequency.
    rarity = rarities(share * columns.counts, columns.counts)
    counts = variances * np.where(treatments == "sparse count", rarity**2, 1)
    is_count = np.isin(treatments, ("count", "sparse count"))
    graded = graded_variances(columns.tie_chances)
    by_treatment = [
        (np.isin(treatments, ("measurement", "ordinal")), graded),
        (treatments == "category", level_variances(share)),
        (treatments == "yes/no", level_variances(share) + level_variances(1 - share)),
        (is_count, ratios(counts * graded[is_count].sum(), counts[is_count].sum())),
    ]
    conditions, targets = zip(*by_treatment, strict=True)
    return np.asarray(np.select(conditions, targets, default=0.0))


def graded_variances(tie_chances: Vector) -> Vector:
    """Return the chance that two records differ, so that a nearly constant column counts little."""
    return 1 - tie_chances


def rarities(holders: Vector, records: NDArray[np.intp]) -> Vector:
    """Return the smoothed inverse document frequency, 1 + log((1 + records) / (1 + holders))."""
    return 1 + np.log((1 + records) / (1 + holders))


def level_variances(shares: Vector) -> Vector:
    """Return the variance p(1 - p) of a level's indicator, times its chi-square weight."""
    return shares * (1 - shares) * _LEVEL_WEIGHT / (shares + _LEVEL_PRIOR)


def _fit_axes(points: Rows) -> tuple[Rows, Rows]:
    """Return the principal axes and the loadings for blanks, alternating with the blanks' means."""
    axes, loadings = _axes_and_loadings(zero_filled(points))
    for _ in range(_REFITS if np.isnan(points).any() else 0):
        axes, loadings = _axes_and_loadings(with_blanks_expected(points, loadings))
    return axes, loadings


def _axes_and_loadings(points: Rows) -> tuple[Rows, Rows]:
    """Fit probabilistic principal components (Tipping and Bishop, 1999).

    The noise has the mean variance s of the axes that are not factors, and an axis u of
    variance v has the loadings u sqrt(v / s - 1).
    """
    axes = principal_axes(points, _MOST_COMPONENTS).astype(np.float64)
    factors = axes[:, :_BLANK_FACTORS]
    explained = means((points @ factors.astype(points.dtype)) ** 2)
    left_over = ratios(means(points**2).sum() - explained.sum(), len(axes) - len(explained))
    noise = max(float(left_over), _LEAST_NOISE)
    return axes, factors * np.sqrt(np.maximum(explained / noise - 1, 0))
