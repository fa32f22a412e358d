"""Checks that only someone who holds every table can make, to name a failure's cause."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import permutations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius.simulation.row_keys import row_keys
from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_shared.plan import Fitting, JobRequest
from clearradius_site.summarise.match_keys import case_matters
from clearradius_site.tables import Table

# Respelled IDs beyond this share of a table are a fault in the files, not a coincidence.
_RESPELLED = 0.05


def check_clusterable(request: JobRequest, tables: Mapping[str, Table]) -> None:
    """Refuse tables that cannot fill the fewest clusters that the request asks for."""
    if isinstance(request.kind, Fitting):
        heard = [tables[site] for site in (request.target, *request.weights(request.target))]
        check_enough_records(heard[0], request.clusters[0])
        _check_distinct(heard, request.clusters[0])


def check_enough_records(target: Table, clusters: int) -> None:
    """Refuse a target with fewer records than clusters."""
    records, columns = target.values.shape
    if records < clusters:
        hint = "; if it has one column per record, it is transposed" if columns > records else ""
        raise InputError(
            f"{target.name} has {records} records of {columns} columns, "
            f"too few for {clusters} clusters{hint}."
        )


def _check_distinct(tables: Sequence[Table], clusters: int) -> None:
    """Refuse tables, the target's first, that together hold too few different records."""
    first = 4 * clusters + 100  # So many rows nearly always settle it.
    if any(len(np.unique(row_keys(table, first))) >= clusters for table in tables):
        return
    kinds = [_kinds(table, tables[0]) for table in tables]
    if (distinct := len(np.unique(np.column_stack(kinds), axis=0))) < clusters:
        raise InputError(
            f"The tables hold fewer distinct records ({distinct}) than clusters ({clusters})."
        )


def _kinds(table: Table, target: Table) -> NDArray[np.intp]:
    """Number the distinct rows of `table`, and give each of the target's records its own, or -1."""
    kinds = np.unique(row_keys(table), return_inverse=True)[1]
    if table.ids is None or target.ids is None:
        return kinds
    return target.ids.replace_strict(table.ids, pl.Series(kinds), default=-1).to_numpy()


@contextmanager
def naming_respelled_ids(tables: Mapping[str, Table], target: str) -> Iterator[None]:
    """If a job fails for lack of overlap, name the fault in the files that caused it."""
    try:
        yield
    except JobError as error:
        if error.reason == Reason.NO_OVERLAP:
            _check_orientation(tables)
            check_spelling(tables, target, {})
        raise


def _check_orientation(tables: Mapping[str, Table]) -> None:
    """Refuse a table whose column names are another table's IDs."""
    for (name, table), (other_name, other) in permutations(tables.items(), 2):
        columns = pl.Series([note.name for note in table.notes], dtype=pl.String)
        if other.ids is not None and columns.is_in(other.ids.implode()).sum() > 2:
            raise InputError(
                f"The columns of '{name}' are named like the IDs of '{other_name}': if it has one "
                "column per record, set transposed = true in its description."
            )


def check_spelling(tables: Mapping[str, Table], target: str, linked: Mapping[str, int]) -> None:
    """Refuse IDs that failed to link only for their case, leading zeros or punctuation."""
    ours = tables[target].ids
    for name, table in tables.items():
        theirs = table.ids
        if ours is None or theirs is None or table.people.width:
            continue
        fewest = min(len(ours), len(theirs))
        if fewest - linked.get(name, 0) < _RESPELLED * fewest or name == target:
            continue
        twins = _unlinked(ours, theirs).join(_unlinked(theirs, ours), on="loose").sort("id")
        if not (case_matters(ours) or case_matters(theirs)):
            twins = twins.filter(
                pl.col("id").str.to_uppercase() != pl.col("id_right").str.to_uppercase()
            )
        if len(twins) >= max(2, _RESPELLED * fewest):
            raise InputError(
                f"{len(twins):,} IDs are spelled differently in '{target}' and '{name}', such as "
                f"'{twins['id'][0]}' and '{twins['id_right'][0]}', so they do not link; "
                "spell them alike or give a crosswalk."
            )


def _unlinked(ids: pl.Series, others: pl.Series) -> pl.DataFrame:
    """List the IDs that `others` lacks, each beside a loose spelling that no other one has."""
    loose = (
        pl.col("id")
        .str.to_lowercase()
        .str.replace(r"\.0+$", "")
        .str.replace_all(r"(^|\D)0+(\d)", "${1}${2}")
        .str.replace_all(r"[\W_]+", "")
    )
    alone = ids.to_frame("id").join(others.to_frame("id"), on="id", how="anti")
    return alone.with_columns(loose=loose).unique("loose", keep="none")
