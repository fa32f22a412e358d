"""Reads labelled sets: a folder each, with a CSV file per site and the classes in labels.csv."""

import pandas as pd

from clearradius_site.tables import read_table


def set_names(data):
    names = sorted(file.parent.name for file in data.glob("*/labels.csv"))
    if not names:
        raise SystemExit(f"{data} has no folder with a labels.csv")
    return names


def read_set(folder):
    """Return the sites' tables, the target's first, and the classes of the target's records."""
    files = sorted(file for file in folder.glob("*.csv") if file.name != "labels.csv")
    tables = {file.stem: read_table(file, id_column="id") for file in files}
    classes = pd.read_csv(folder / "labels.csv", index_col="id")["label"]
    return tables, classes[tables[files[0].stem].ids.to_list()].to_numpy()
