"""Cluster quality of the private default, beside methods that pool every site's columns.

    ./run bench quality DATA [--sets iris wine] [--seeds 5] [--quick]

DATA has a folder per set, with a CSV per site (the first by name is the target) and labels.csv.
Figures are adjusted Rand indices (ARI) against the labels, averaged over the seeds.
"files" is `joint` as `simulate` runs it; the other columns of ours come from the estimator.
"""

import argparse
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import skfuzzy
from generated import overlapping_clusters, separated_clusters
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from clearradius import CollaborativeClustering
from clearradius.request import build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.runner import run_job
from clearradius_site.tables import read_table

PEERS = ["k-means", "mixture", "spectral", "skfuzzy"]


def site_files(folder):
    return sorted(file for file in folder.glob("*.csv") if file.name != "labels.csv")


def read_set(folder):
    truth = pd.read_csv(folder / "labels.csv", index_col="id")["label"]
    frames = [pd.read_csv(file, index_col="id") for file in site_files(folder)]
    records = frames[0].index
    tables = [frame.loc[records].to_numpy(float) for frame in frames]
    return tables, pd.factorize(truth[records])[0]


def from_files(folder, clusters, seed):
    """The labels that `simulate` gives. It orders records by ID, and the estimator by content."""
    tables = {file.stem: read_table(file, id_column="id") for file in site_files(folder)}
    sites = dict.fromkeys(tables, "main")
    request = build_request(sites, clusters=clusters, purpose="quality benchmark", seed=seed)
    return run_job(tables_in_memory(request, tables), request).result.labels


def pooled_labels(tables, clusters, seed):
    """Each peer's labels, from all the columns standardised."""
    pooled = scale(np.hstack(tables))
    components = PCA(min(32, max(2 * clusters, 10), *pooled.shape), random_state=seed)
    mixture = GaussianMixture(clusters, covariance_type="tied", n_init=3, random_state=seed)
    spectral = SpectralClustering(clusters, affinity="nearest_neighbors", random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        return [
            KMeans(clusters, n_init=10, random_state=seed).fit_predict(pooled),
            mixture.fit_predict(components.fit_transform(pooled)),
            spectral.fit_predict(pooled),
            skfuzzy.cmeans(pooled.T, clusters, 2, 1e-4, 300, seed=seed)[1].argmax(axis=0),
        ]


def ours(tables, clusters, seed=0):
    return CollaborativeClustering(clusters, random_state=seed).fit(tables)


def measure(folder, tables, truth, seed):
    """One seed's figures, and its labels."""
    clusters, random = truth.max() + 1, np.random.default_rng(seed)
    fit = ours(tables, clusters, seed)
    noise = [random.normal(size=(len(truth), width)) for width in (5, 20)]
    peers = [ari(truth, labels) for labels in pooled_labels(tables, clusters, seed)]
    return fit.labels_, {
        "files": ari(truth, from_files(folder, int(clusters), seed)),
        "arrays": ari(truth, fit.labels_),
        **dict(zip(PEERS, peers, strict=True)),
        "unrefined": ari(truth, fit.result_.unrefined().argmax(axis=1)),
        "2 noise sites": ari(truth, ours(tables + noise, clusters, seed).labels_),
        "fuzzy before": len(fit.result_.fuzzy),
        "fuzzy after": (fit.tiers_ == "fuzzy").sum(),
    }


def real_sets(options):
    rows = {}
    for name in options.sets or sorted(f.parent.name for f in options.data.glob("*/labels.csv")):
        tables, truth = read_set(options.data / name)
        runs = [measure(options.data / name, tables, truth, seed) for seed in range(options.seeds)]
        pairs = [ari(first[0], second[0]) for first, second in combinations(runs, 2)]
        rows[name] = pd.DataFrame([figures for _, figures in runs]).mean().to_dict()
        rows[name] |= {"seeds agree": np.mean(pairs or np.nan), "classes": truth.max() + 1}
        if not options.quick:
            rows[name]["auto"] = ours(tables, "auto").n_clusters_
    if not rows:
        raise SystemExit(f"{options.data} has no folder with a labels.csv")
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string(), flush=True)


def large_overlap(seeds):
    print("\n40,000 records in five overlapping clusters, over three sites")
    for columns in (4, 10, 20):
        figures = []
        for seed in range(seeds):
            tables, truth = overlapping_clusters(40_000, columns, seed)
            pooled = KMeans(5, n_init=3, random_state=seed).fit_predict(scale(np.hstack(tables)))
            figures.append([ari(truth, ours(tables, 5, seed).labels_), ari(truth, pooled)])
        joint, kmeans = np.mean(figures, axis=0)
        print(f"{columns:3} columns a site: joint {joint:.3f}, pooled k-means {kmeans:.3f}")


def choice_of_c():
    sets = [(2 + seed % 7, seed) for seed in range(70)]
    right = sum(ours(separated_clusters(c, seed), "auto").n_clusters_ == c for c, seed in sets)
    print(f"\nauto is right on {right} of {len(sets)} well-separated sets of 2 to 8 clusters")
    blobs = sum(ours(separated_clusters(1, seed), "auto").n_clusters_ == 1 for seed in range(20))
    print(f"auto finds no structure in {blobs} of 20 single Gaussian blobs")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="leave out auto and generated sets")
    options = parser.parse_args()
    real_sets(options)
    if not options.quick:
        large_overlap(options.seeds)
        choice_of_c()


if __name__ == "__main__":
    main()
