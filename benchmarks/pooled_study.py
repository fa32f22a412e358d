"""The study that a user would run if pooling were allowed: pooled_study.py OUT FILE...

It chooses c by BIC, refits on subsamples, and prints the seconds that this part took.
"""

import sys
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

CANDIDATES, REFITS, SUBSAMPLE = range(2, 11), 20, 0.8


def study(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the memberships at the best c, and the mean agreement of the refits with them."""

    def fit(clusters: int, rows: np.ndarray, seed: int = 0) -> GaussianMixture:
        return GaussianMixture(clusters, covariance_type="tied", random_state=seed).fit(rows)

    values, random = scale(values), np.random.default_rng(0)
    best = min((fit(clusters, values) for clusters in CANDIDATES), key=lambda m: m.bic(values))
    memberships, agreements = best.predict_proba(values), []
    for seed in range(REFITS):
        rows = random.permutation(len(values))[: int(SUBSAMPLE * len(values))]
        labels = fit(best.n_components, values[rows], seed).predict(values[rows])
        agreements.append(adjusted_rand_score(memberships[rows].argmax(axis=1), labels))
    return memberships, float(np.mean(agreements))


if __name__ == "__main__":
    out, *files = sys.argv[1:]
    table = pd.concat([pd.read_csv(file, index_col="id") for file in files], axis=1, join="inner")
    start = perf_counter()
    # On two cores, scikit-learn's own threads make these small fits several times slower.
    with threadpool_limits(1):
        memberships, _ = study(table.to_numpy())
    print(perf_counter() - start)
    pd.DataFrame(memberships, table.index).to_csv(out)
