"""Reads labelled sets: a folder each, with a CSV file per site and the classes in labels.csv."""

import pandas as pd

from clearradius.request import build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.runner import run_job
from clearradius_site.tables import read_table


def set_names(data):
    names = sorted(file.parent.name for file in data.glob("*/labels.csv"))
    if not names:
        raise SystemExit(f"{data} has no folder with a labels.csv")
    return names


def read_set(folder):
    """Return the sites' tables, the target's first, and the classes of the target's records."""
    tables = {file.stem: read_table(file, id_column="id") for file in _site_files(folder)}
    return tables, _classes(folder, next(iter(tables.values())).ids.to_list())


def read_frames(folder):
    """Return the same as `read_set`, with each site as a DataFrame of the target's records."""
    frames = [pd.read_csv(file, index_col="id") for file in _site_files(folder)]
    records = frames[0].index
    return [frame.reindex(records) for frame in frames], _classes(folder, records)


def job_labels(tables, classes, seeds, **options):
    """Return each seed's labels from a job that is told the number of classes."""
    sites, clusters = dict.fromkeys(tables, "main"), len(set(classes))
    requests = [
        build_request(sites, clusters=clusters, purpose="benchmark", seed=seed, **options)
        for seed in range(seeds)
    ]
    transport = tables_in_memory(requests[0], tables)
    return [run_job(transport, request).result.labels for request in requests]


def _site_files(folder):
    return sorted(file for file in folder.glob("*.csv") if file.name != "labels.csv")


def _classes(folder, ids):
    return pd.read_csv(folder / "labels.csv", index_col="id")["label"][ids].to_numpy()
