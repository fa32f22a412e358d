"""Turns the estimator's `X` into one table per site, all with the same records in each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from clearradius.alignment import align
from clearradius.simulation.row_keys import row_keys
from clearradius_shared.errors import InputError
from clearradius_site.summarise.ids import Ordered, given_order
from clearradius_site.tables import Encoding, Table, table_from_data


def by_site(X: Any, *, least_records: int = 1) -> dict[str, Any]:
    """Name each table in `X` for its place. A lone table, as a Pipeline passes it, is one site."""
    if hasattr(X, "columns"):
        X = [X]
    elif hasattr(X, "shape") or hasattr(X, "__array__") or _is_list_of_rows(X):
        X = [_checked_array(X, least_records)]
    if not isinstance(X, list | tuple) or not X:
        raise InputError(f"X must be a list of tables, one per site, not {X!r:.60}.")
    digits = len(str(len(X) - 1))  # With equal lengths, the names sort in the list's order.
    return {f"X[{index:0{digits}}]": table for index, table in enumerate(X)}


def read_tables(
    given: Mapping[str, Any], target: str, encodings: Mapping[str, Encoding] | None = None
) -> dict[str, Table]:
    """Read each site's table in the target's row order, with its fitted encoding if it has one."""
    tables = {
        site: table_from_data(data, name=site, encoding=(encodings or {}).get(site))
        for site, data in align(given, target).items()
    }
    if len({len(table.present) for table in tables.values()}) > 1:
        found = ", ".join(f"{site} has {len(table.present)}" for site, table in tables.items())
        raise InputError(f"Rows are matched by position, so the tables need as many each: {found}.")
    return tables


def content_order(tables: Mapping[str, Table], target: str) -> Ordered:
    """Order the records by their values, so that the order they came in changes nothing."""
    keys = row_keys(tables[target])
    rows = np.argsort(keys)
    if len(tables) > 1 and not np.diff(keys[rows]).all():
        others = [row_keys(table) for site, table in tables.items() if site != target]
        rows = np.lexsort([*others, keys])
    return given_order(rows)


def _is_list_of_rows(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else None
    return isinstance(first, list | tuple) and bool(first) and np.ndim(first[0]) == 0


def _checked_array(X: Any, least_records: int) -> Any:
    """Refuse a lone array in the words that scikit-learn's users know."""
    if np.ma.isMaskedArray(X) or isinstance(X, list | tuple):
        return X  # scikit-learn would drop the mask, or turn a mixed row's numbers into text.
    try:
        return check_array(
            X,
            accept_sparse=True,
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=least_records,
        )
    except ValueError as error:
        raise InputError(str(error)) from None
