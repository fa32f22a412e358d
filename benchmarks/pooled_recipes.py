"""Five ways to cluster a set if its sites could pool their columns. None uses clearradius.

All but the plain recipe treat each kind of column as its field does.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize, scale


def pooled_labels(frames, clusters, seed):
    """Return each recipe's labels. The frames are the sites' columns, with the same index."""
    plain = np.hstack([_plain(frame) for frame in frames])
    careful = np.hstack([_components(_careful(frame), clusters, seed) for frame in frames])
    kmeans = KMeans(clusters, n_init=10, random_state=seed)
    mixture = GaussianMixture(clusters, covariance_type="tied", n_init=3, random_state=seed)
    spectral = SpectralClustering(
        clusters,
        affinity="nearest_neighbors",
        n_neighbors=int(np.clip(np.sqrt(len(careful)) / 2, 8, 30)),
        random_state=seed,
    )
    by_cosine = careful.shape[1] >= 12
    with warnings.catch_warnings(action="ignore"):
        return {
            "plain k-means": kmeans.fit_predict(plain),
            "k-means": kmeans.fit_predict(careful),
            "mixture": mixture.fit_predict(careful),
            "spectral": spectral.fit_predict(normalize(careful) if by_cosine else careful),
            "latent classes": _latent_classes(frames, clusters, seed),
        }


def _numbers_and_levels(frame):
    """Split a site's columns into numbers, with blanks at the median, and one-hot words."""
    numbers = frame.select_dtypes("number")
    words = frame.drop(columns=numbers.columns)
    levels = pd.get_dummies(words) if words.shape[1] else words
    return numbers.fillna(numbers.median()).fillna(0).to_numpy(float), levels.to_numpy(float)


def _plain(frame):
    numbers, levels = _numbers_and_levels(frame)
    return np.hstack([scale(numbers) if numbers.size else numbers, levels])


def _careful(frame):
    """Hellinger for deep counts, tf-idf for shallow ones, logarithms, and chi-square weights."""
    numbers, levels = _numbers_and_levels(frame)
    if numbers.shape[1] >= 50 and numbers.min() == 0 and (numbers == 0).mean() > 0.2:
        is_deep = np.median(numbers.sum(axis=1)) > 500
        if is_deep and (numbers % 1 == 0).all():
            numbers = np.sqrt(normalize(numbers, "l1"))
        else:
            numbers = TfidfTransformer().fit_transform(np.log1p(numbers)).toarray()
    elif numbers.size:
        is_skewed = (numbers.min(axis=0) >= 0) & ((scale(numbers) ** 3).mean(axis=0) > 1)
        skewed = numbers[:, is_skewed]
        numbers[:, is_skewed] = np.log(skewed + 0.1 * skewed.mean(axis=0))
        numbers = scale(numbers)
    return np.hstack([numbers, levels / np.sqrt(levels.mean(axis=0) + 0.05)])


def _components(points, clusters, seed):
    """Keep max(10, 2c) principal components, scaled to a total variance of 1."""
    kept = PCA(min(max(10, 2 * clusters), *points.shape), random_state=seed).fit_transform(points)
    return kept / np.sqrt(kept.var(axis=0).sum())


def _latent_classes(frames, clusters, seed, starts=5, rounds=60):
    """Fit independent categories by EM, with measurements cut into quarters and blanks skipped."""
    answers = [_answers(frame[name]) for frame in frames for name in frame]
    item = np.repeat(np.arange(len(answers)), [each.shape[1] for each in answers])
    firsts = np.unique(item, return_index=True)[1]
    chosen, random = np.hstack(answers).astype(np.float32), np.random.default_rng(seed)
    fits = []
    for _ in range(starts):
        memberships = random.dirichlet(np.ones(clusters), len(chosen))
        for _ in range(rounds):
            counts = memberships.T.astype(np.float32) @ chosen + 0.5
            chances = counts / np.add.reduceat(counts, firsts, axis=1)[:, item]
            log_odds = chosen @ np.log(chances).T + np.log(memberships.mean(axis=0) + 1e-9)
            likelihoods = logsumexp(log_odds, axis=1, keepdims=True)
            memberships = np.exp(log_odds - likelihoods)
        fits.append((likelihoods.sum(), memberships.argmax(axis=1)))
    return max(fits, key=lambda fit: fit[0])[1]


def _answers(column):
    """Return a 0/1 column per level. A blank has none of them."""
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > 4:
        quarters = np.searchsorted(column.quantile([0.25, 0.5, 0.75]), column)
        column = pd.Series(quarters, column.index).where(column.notna())
    codes, levels = pd.factorize(column)
    return codes[:, None] == np.arange(max(1, len(levels)))
