"""Cluster quality of the private default, beside methods that pool every site's columns.

    ./run bench quality DATA [--sets iris wine] [--seeds 3] [--quick]

DATA has a folder per set, with a CSV per site (the first by name is the target) and labels.csv.
Figures are adjusted Rand indices (ARI) against the labels, averaged over the seeds. Every method
is told the true number of classes.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from generated import overlapping_clusters
from labelled_sets import job_labels, read_frames, read_set, set_names
from pooled_recipes import pooled_labels
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

from clearradius import CollaborativeClustering


def our_figures(folder, seeds):
    tables, classes = read_set(folder)
    private, exact = (job_labels(tables, classes, seeds, exact=exact) for exact in (False, True))
    return {
        "private": np.mean([ari(classes, labels) for labels in private]),
        "exact": np.mean([ari(classes, labels) for labels in exact]),
        "seeds agree": np.mean([ari(*pair) for pair in combinations(private, 2)] or np.nan),
    }


def pooled_figures(folder, seeds):
    frames, classes = read_frames(folder)
    runs = [pooled_labels(frames, len(set(classes)), seed) for seed in range(seeds)]
    figures = {recipe: np.mean([ari(classes, run[recipe]) for run in runs]) for recipe in runs[0]}
    return figures | {"best pooled": max(figures.values())}


def real_sets(folders, seeds):
    rows = {each.name: our_figures(each, seeds) | pooled_figures(each, seeds) for each in folders}
    table = pd.DataFrame(rows).T
    behind = table.index[table["best pooled"] - table["private"] > 0.1]
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
    print("Over 0.10 behind the best pooled recipe:", ", ".join(behind) or "none", flush=True)


def large_overlap(seeds):
    print("\n40,000 records in five overlapping clusters, over three sites")
    for columns in (4, 10, 20):
        figures = []
        for seed in range(seeds):
            tables, truth = overlapping_clusters(40_000, columns, seed)
            ours = CollaborativeClustering(5, random_state=seed).fit_predict(tables)
            pooled = KMeans(5, n_init=3, random_state=seed).fit_predict(scale(np.hstack(tables)))
            figures.append([ari(truth, ours), ari(truth, pooled)])
        joint, kmeans = np.mean(figures, axis=0)
        print(f"{columns:3} columns a site: joint {joint:.3f}, pooled k-means {kmeans:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="leave out the generated sets")
    options = parser.parse_args()
    names = options.sets or set_names(options.data)
    real_sets([options.data / name for name in names], options.seeds)
    if not options.quick:
        large_overlap(options.seeds)


if __name__ == "__main__":
    main()
