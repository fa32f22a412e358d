"""The demo's data: the Wisconsin Diagnostic Breast Cancer set, as scikit-learn ships it.

Collected and labelled by Wolberg, Street and Mangasarian (1995).
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer

# Ten features of cell nuclei, each as a mean, a standard error and a worst value.
# The first is the target: the site with the least to go on, which has most reason to ask for help.
_SITES = {"error": slice(10, 20), "mean": slice(0, 10), "worst": slice(20, 30)}


def write_demo_tables(folder: Path) -> dict[str, Path]:
    """Three sites' CSV files, the target's first. The partners' rows are shuffled."""
    data = load_breast_cancer()
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), np.arange(len(data.data))
    files = {site: folder / f"{site}.csv" for site in _SITES}
    for site, columns in _SITES.items():
        with files[site].open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *data.feature_names[columns]])
            writer.writerows([f"P{row:03}", *data.data[row, columns].tolist()] for row in rows)
        rows = random.permutation(rows)
    return files


def demo_diagnoses() -> NDArray[np.int64]:
    """Malignant (0) or benign (1), in the order of the target's file. No site is given these."""
    diagnoses: NDArray[np.int64] = load_breast_cancer().target
    return diagnoses
