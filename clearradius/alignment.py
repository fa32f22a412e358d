"""Puts the rows of the estimator's tables in one order, by their DataFrame indexes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clearradius_shared.errors import InputError

_REMEDY = (
    "To match rows by ID, give every table a named index of IDs (set_index or rename_axis); "
    "to match them by position, use reset_index(drop=True)."
)


def align(tables: Mapping[str, Any], target: str) -> dict[str, Any]:
    """Return the tables with the target's records in the target's order.

    Rows are matched by position unless two pandas indexes differ. Then every index must hold IDs,
    and a record that a partner lacks becomes a row without values.
    """
    indexes = {name: table.index for name, table in tables.items() if hasattr(table, "reindex")}
    if len(indexes) < 2 or all(_is_default(index) for index in indexes.values()):
        return dict(tables)
    first, *others = indexes.values()
    if all(first.equals(index) for index in others):
        return dict(tables)
    for name in tables:
        _check_holds_ids(name, indexes.get(name))
    ids = indexes[target]
    for name, index in indexes.items():
        if len(ids) and len(index) and not _share_any(ids, index):
            raise InputError(
                f"The indexes of {target} and {name} share no ID: they begin with "
                f"{ids[:1].tolist()[0]!r} and {index[:1].tolist()[0]!r}. {_REMEDY}"
            )
    return {name: table.reindex(ids) for name, table in tables.items()}


def _check_holds_ids(name: str, index: Any) -> None:
    if index is None:
        fault = "has no index"
    elif _holds_row_numbers(index):
        # Sorting by ID and shuffling leave the same kind of index, with opposite meanings.
        fault = "has only row numbers as its index"
    elif index.to_frame().isna().any(axis=None):
        fault = "has a blank in its index"
    elif index.has_duplicates:
        fault = f"has {index[index.duplicated()].tolist()[0]!r} twice in its index"
    else:
        return
    raise InputError(f"The DataFrames' indexes differ, and {name} {fault}. {_REMEDY}")


def _share_any(ids: Any, index: Any) -> bool:
    return ids.nlevels == index.nlevels and bool((index.get_indexer(ids) >= 0).any())


def _holds_row_numbers(index: Any) -> bool:
    """Tell whether an index has no name and holds 0 to n - 1, in any order."""
    return index.dtype.kind in "iu" and _is_default(index.sort_values())


def _is_default(index: Any) -> bool:
    """Tell whether an index is the one that pandas makes when it is given none."""
    unnamed_integers = index.name is None and index.dtype.kind in "iu"
    return unnamed_integers and np.array_equal(index, np.arange(len(index)))
