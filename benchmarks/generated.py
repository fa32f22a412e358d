"""Generated tables for the speed benchmarks."""

from pathlib import Path

import numpy as np
import polars as pl

_BLOCK = 500_000


def blobs(records: int, columns: int, clusters: int) -> np.ndarray:
    random = np.random.default_rng(0)
    centres = random.normal(0, 3, (clusters, columns))
    return centres[random.integers(clusters, size=records)] + random.normal(size=(records, columns))


def write_sites(
    folder: Path, records: int, columns: int, clusters: int, sites: int = 3
) -> list[Path]:
    """One shuffled CSV file per site. Record i is in cluster i mod `clusters`."""
    random, files = np.random.default_rng(0), []
    for site in range(sites):
        files.append(folder / f"site{site + 1}_{records}x{columns}x{clusters}.csv")
        centres, order = random.normal(0, 3, (clusters, columns)), random.permutation(records)
        with files[-1].open("wb") as file:
            for start in range(0, records, _BLOCK):
                rows = order[start : start + _BLOCK]
                values = centres[rows % clusters] + random.normal(size=(len(rows), columns))
                frame = pl.DataFrame(values, [f"s{site}c{column}" for column in range(columns)])
                ids = "P" + pl.Series("id", rows).cast(pl.String).str.zfill(9)
                frame.insert_column(0, ids.alias("id"))
                frame.write_csv(file, include_header=not start, float_precision=4)
    return files
