"""Results made without running a job, so that tests of the files can choose every fact."""

import csv

import numpy as np
import polars as pl

from clearradius_shared.plan import Plan, PublicKeys
from clearradius_site.jobs.result import Candidate, Findings, Result, Traffic, Verdict
from clearradius_site.tables import read_table


def table_of(folder, name, columns, id_column="id"):
    path = folder / f"{name}.csv"
    pl.DataFrame(columns).write_csv(path)
    return read_table(path, id_column=id_column)


def blobs(records, clusters, width, seed=0):
    """Rows around random centres, and the centre of each."""
    rng = np.random.default_rng(seed)
    truth = np.arange(records) % clusters
    return rng.normal(0, 2.5, (clusters, width))[truth] + rng.normal(size=(records, width)), truth


def result_of(rows, truth, sites=("clinic", "lab"), *, site=None, plan=None, **findings):
    """Memberships from the distances to the means of `truth`; the first site is the target."""
    count, clusters = len(rows), int(truth.max()) + 1
    prototypes = np.array([rows[truth == k].mean(axis=0) for k in range(clusters)])
    squares = np.column_stack([((rows - centre) ** 2).sum(axis=1) for centre in prototypes])
    memberships = np.exp((squares.min(axis=1, keepdims=True) - squares) / 2)
    memberships /= memberships.sum(axis=1, keepdims=True)
    signed = Plan(
        **{
            "purpose": "Find patient subgroups",
            "tables": dict.fromkeys(sites, "visits"),
            "target": sites[0],
            "clusters": (max(clusters, 2),),
            "alpha": (1 - np.eye(len(sites))).tolist(),
            "job": "0" * 32,
            "analyst": "analyst",
            "keys": dict.fromkeys(sites, PublicKeys(signing="0" * 64, sealing="0" * 64)),
            **(plan or {}),
        }
    )
    site = site or sites[0]
    fuzzy = np.flatnonzero(memberships.max(axis=1) < 0.65)
    before = memberships[fuzzy]
    if signed.refine and site == signed.target:
        memberships[fuzzy] = before**4 / (before**4).sum(axis=1, keepdims=True)
    top = memberships.max(axis=1)
    facts = {
        "plan": signed,
        "site": site,
        "clusters": clusters,
        "rounds": 4,
        "stopped": "converged",
        "movement": (0.3, 0.05, 0.01, 0),
        "radii": [np.sqrt(squares[truth == k, k]).mean() for k in range(clusters)],
        "linked": dict.fromkeys(sites, count),
        "bytes_sent": dict.fromkeys(sites, 12_345),
        "released": [
            Traffic(what="partitions", readable_by="partners", messages=4, matrices=4, size=12_345)
        ],
        "group_size": 5,
        "verdict": Verdict(distinct=True, z=9),
    }
    shown = np.arange(0, count, -(-count // 3000))
    return Result(
        findings=Findings(**facts | findings),
        records=np.arange(count),
        memberships=memberships,
        labels=truth.astype(np.int16),
        tiers=(top <= 0.85).astype(np.int8) + (top < 0.65),
        fuzzy=fuzzy,
        fuzzy_memberships=before,
        far=np.zeros(count, bool),
        held=np.ones((count, len(sites) - 1), bool),
        agreement=np.empty(0, np.float32),
        view_rows=shown,
        view=rows[shown],
        prototypes=prototypes,
    )


def job_of(folder, records=90, clusters=3, width=2, **facts):
    """A result and the numeric table that it came from."""
    rows, truth = blobs(records, clusters, width)
    columns = {f"x{k}": column for k, column in enumerate(rows.T)}
    table = table_of(folder, "clinic", {"id": [f"p{k}" for k in range(records)], **columns})
    return result_of(rows, truth, **facts), table


def candidates(chosen, tried=(2, 3, 4)):
    return [
        Candidate(
            clusters=c,
            fit=-abs(c - chosen),
            clarity=0.5,
            sizes=[30] * c,
            chosen=c == chosen,
            stability=0.9 / c,
        )
        for c in tried
    ]


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
