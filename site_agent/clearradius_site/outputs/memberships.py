"""The files with one row per record."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.plan import Assignment
from clearradius_site.jobs.result import Result
from clearradius_site.methods.tiers import TIERS
from clearradius_site.numerics.blocks import spans
from clearradius_site.outputs.spreadsheet import write_csv
from clearradius_site.tables import Table

_BLOCK_CELLS = 2_000_000

Columns = dict[str, Any]


def write_memberships(path: Path, result: Result, table: Table) -> None:
    plan = result.findings.plan
    refined = np.zeros(len(result.records), bool)
    refined[result.fuzzy] = result.refined
    tiers = pl.Series(TIERS, dtype=pl.Enum(TIERS))

    def columns(rows: slice) -> Columns:
        labels = result.labels[rows]
        top, each = _membership_columns(result.memberships[rows], labels)
        block = {**top, "tier": tiers.gather(result.tiers[rows]), "refined": refined[rows], **each}
        if result.findings.site == plan.target:
            for partner, held in zip(plan.partners, result.held[rows].T, strict=True):
                block[f"linked_{partner}"] = held
        if isinstance(plan.kind, Assignment):
            block["far"] = result.far[rows]
        if len(result.agreement):
            shares = result.agreement[rows].astype(np.float64).round(4)
            block["agreement"] = pl.Series(shares, nan_to_null=True)  # no refit drew the record
        return block

    write_csv(path, _blocks(table, result.records, result.findings.clusters, columns))


def write_unrefined(path: Path, result: Result, table: Table) -> None:
    """Write the refined records as they were before. Refinement changes no other record."""

    def columns(rows: slice) -> Columns:
        memberships = result.fuzzy_memberships[rows]
        top, each = _membership_columns(memberships, memberships.argmax(axis=1))
        return top | each

    write_csv(path, _blocks(table, result.records[result.fuzzy], result.findings.clusters, columns))


def _membership_columns(memberships: NDArray[Any], labels: NDArray[Any]) -> tuple[Columns, Columns]:
    decimals = 12 if memberships.dtype == np.float64 else 7
    # Rounding first is twice as fast as asking the writer for a number of decimals.
    rounded = memberships.T.astype(np.float64, order="C")
    rounded.round(decimals, out=rounded)
    top = {"cluster": labels + 1, "membership": rounded[labels, np.arange(len(labels))]}
    return top, {f"u{number}": column for number, column in enumerate(rounded, 1)}


def _blocks(
    table: Table, records: NDArray[np.int32], clusters: int, columns: Callable[[slice], Columns]
) -> Iterator[pl.DataFrame]:
    # Without records there is still a header.
    for rows in spans(len(records), clusters + 5, _BLOCK_CELLS) or [slice(0)]:
        block = columns(rows)
        ids = records[rows] + 1 if table.ids is None else table.ids.gather(records[rows])
        # Spreadsheets and SQL engines ignore the case of a column's name.
        taken = table.id_column.casefold() in map(str.casefold, block)
        name = f"id_{table.id_column}" if taken else table.id_column
        yield pl.DataFrame({name: ids, **block})
