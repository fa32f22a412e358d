"""Small labelled tables, split over sites."""

import numpy as np
import pandas as pd


def blobs(records=150, clusters=3, widths=(2, 3, 2), spread=1.0, seed=0):
    """Every site sees every cluster, along its own diagonal."""
    random = np.random.default_rng(seed)
    truth = np.arange(records) % clusters
    tables = [
        6.0 * random.permutation(clusters)[truth, None]
        + spread * random.standard_normal((records, width))
        for width in widths
    ]
    return tables, truth


def write_sites(folder, tables, keep=None, shuffle=None):
    """One CSV file per table: a.csv, b.csv... `keep` maps a table's index to the rows it holds."""
    folder.mkdir(parents=True, exist_ok=True)
    files = []
    for index, table in enumerate(tables):
        name = "abcdefgh"[index]
        frame = pd.DataFrame(table).add_prefix(name)
        frame.insert(0, "id", [f"r{row:06}" for row in range(len(table))])
        frame = frame.iloc[(keep or {}).get(index, slice(None))]
        if shuffle is not None:
            frame = frame.sample(frac=1, random_state=shuffle + index)
        files.append(folder / f"{name}.csv")
        frame.to_csv(files[-1], index=False)
    return files
