"""The demo's data: chemical analyses of 178 wines from three cultivars, as scikit-learn ships them.

Collected and labelled by Forina et al., of the Institute of Pharmaceutical and Food Analysis and
Technologies in Genoa.
"""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_wine

CULTIVARS = 3
# Each laboratory's columns. The first is the target: the site with the least to go on, which has
# most reason to ask for help.
_SITES = {"minerals": [1, 2, 3, 4], "phenols": [5, 6, 7, 8, 11], "colour": [0, 9, 10, 12]}


def write_demo_tables(folder: Path) -> dict[str, Path]:
    """Write three sites' CSV files, the target's first. The partners' rows are shuffled."""
    data = load_wine()
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(0), np.arange(len(data.data))
    files = {site: folder / f"{site}.csv" for site in _SITES}
    for site, columns in _SITES.items():
        with files[site].open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["id", *(data.feature_names[column] for column in columns)])
            writer.writerows([f"W{row:03}", *data.data[row, columns].tolist()] for row in rows)
        rows = random.permutation(rows)
    return files


def demo_cultivars() -> NDArray[np.int64]:
    """Return each wine's cultivar, from 0, in the order of the target's file."""
    cultivars: NDArray[np.int64] = load_wine().target
    return cultivars
