"""Generated tables for the benchmarks."""

from pathlib import Path

import numpy as np
import polars as pl

_BLOCK = 500_000


def blobs(records: int, columns: int, clusters: int) -> np.ndarray:
    random = np.random.default_rng(0)
    centres = random.normal(0, 3, (clusters, columns))
    return centres[random.integers(clusters, size=records)] + random.normal(size=(records, columns))


def write_sites(
    folder: Path, records: int, columns: int, clusters: int, apart: float = 3, sites: int = 3
) -> list[Path]:
    """One shuffled CSV file per site. Record i is in cluster i mod `clusters`.

    Clusters have standard deviation 1, and their centres `apart`.
    """
    random, files = np.random.default_rng(0), []
    for site in range(sites):
        files.append(folder / f"site{site + 1:02}_{records}x{columns}x{clusters}.csv")
        centres, order = random.normal(0, apart, (clusters, columns)), random.permutation(records)
        with files[-1].open("wb") as file:
            for start in range(0, records, _BLOCK):
                rows = order[start : start + _BLOCK]
                values = centres[rows % clusters] + random.normal(size=(len(rows), columns))
                frame = pl.DataFrame(values, [f"s{site}c{column}" for column in range(columns)])
                ids = "P" + pl.Series("id", rows).cast(pl.String).str.zfill(9)
                frame.insert_column(0, ids.alias("id"))
                frame.write_csv(file, include_header=not start, float_precision=4)
    return files


def overlapping_clusters(records: int, columns: int, seed: int) -> tuple[list, np.ndarray]:
    """Three sites' tables of five round clusters, on which pooled k-means gets an ARI near 0.7."""
    random = np.random.default_rng(seed)
    truth, centres = random.integers(5, size=records), random.normal(size=(5, 3 * columns))
    centres *= 2.25 / np.sqrt(centres.var(axis=0).sum())
    return np.hsplit(centres[truth] + random.normal(size=(records, 3 * columns)), 3), truth
