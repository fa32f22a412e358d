"""Generated tables whose truth is known: single populations, and mixtures of classes."""

import numpy as np


def _factor(random, records, columns):
    """Columns that load 0.7 on one Gaussian factor."""
    noise = random.normal(size=(records, columns))
    return 0.7 * random.normal(size=(records, 1)) + np.sqrt(0.51) * noise


def _heavy(random, points):
    """A multivariate t with three degrees of freedom."""
    return points / np.sqrt(random.chisquare(3, (len(points), 1)) / 3)


def _ages(random, records, columns):
    ages = random.uniform(20, 80, (records, 1)) * random.uniform(0.5, 2, columns)
    return ages + random.normal(0, random.choice([5, 15, 30]), (records, columns))


def _mixed(random, records, columns):
    """Measurements of one factor, with every third column an unrelated yes/no item."""
    points = _factor(random, records, columns)
    points[:, ::3] = random.random(points[:, ::3].shape) < 0.5
    return points


def _gappy(random, records, columns):
    points = _factor(random, records, columns)
    return np.where(random.random(points.shape) < 0.25, np.nan, points)


def _wide(random, records, columns):
    factors = random.normal(size=(records, 3)) @ random.normal(0, 0.3, (3, 10 * columns))
    return factors + random.normal(size=factors.shape)


SINGLE_POPULATIONS = {
    "independent yes/no items": lambda r, n, p: 1.0 * (r.random((n, p)) < r.uniform(0.2, 0.8, p)),
    "multivariate t": lambda r, n, p: _heavy(r, r.normal(size=(n, p))),
    "a factor, exponentiated": lambda r, n, p: np.exp(_factor(r, n, p)),
    "a factor, cut into yes/no": lambda r, n, p: 1.0 * (_factor(r, n, p) > 0),
    "multiples of a uniform age": _ages,
    "one Gaussian": lambda r, n, p: r.normal(size=(n, p)) @ r.normal(size=(p, p)),
    "a heavy-tailed factor": lambda r, n, p: _heavy(r, _factor(r, n, p)),
    "a factor in four columns": lambda r, n, p: _factor(r, n, 4),
    "ratings of 1 to 5": lambda r, n, p: np.round(3 + 1.2 * _factor(r, n, p)).clip(1, 5),
    "counts": lambda r, n, p: 1.0 * r.poisson(np.exp(0.5 * _factor(r, n, p))),
    "a uniform cube": lambda r, n, p: r.random((n, 6)),
    "measurements and yes/no items": _mixed,
    "a factor with blanks": _gappy,
    "three factors in many columns": _wide,
}


def single_population(kind, records, seed):
    """One population's columns, split over two or three sites."""
    random = np.random.default_rng([seed, records, list(SINGLE_POPULATIONS).index(kind)])
    points = SINGLE_POPULATIONS[kind](random, records, int(random.integers(8, 25)))
    return np.array_split(points, 2 if points.shape[1] < 12 else 3, axis=1)


def gaussian_classes(records, columns, classes, apart, seed, sites=3):
    """The sites' tables and each record's class. The centres have a standard deviation `apart`."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=records)
    points = random.normal(0, apart, (classes, columns))[truth]
    return np.array_split(points + random.normal(size=points.shape), sites, axis=1), truth


def latent_classes(seed, records=300, items=12, classes=3):
    """Each class answers each item yes with a chance of 0.12 or 0.88."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=records)
    chances = random.choice([0.12, 0.88], (classes, items))
    return np.array_split(1.0 * (random.random((records, items)) < chances[truth]), 2, 1), truth
