"""Reads a table from an array, a sparse matrix, a list of rows or a DataFrame."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from .build import build_table
from .description import Description
from .encoding import ColumnsChanged, Encoding, Feature, Kind
from .inference.features import units_for
from .inference.values import stored_dtype
from .limits import check_limit
from .names import Names
from .notes import ColumnNote
from .records import Records
from .records.cells import Cells, split_cells
from .sources.grid import Block, cell_text, measurement_text, row_blocks
from .sparse import SparseValues
from .table import Table


def table_from_data(data: Any, *, name: str, encoding: Encoding | None = None) -> Table:
    """Return a table whose rows are matched by position. Messages call the data by `name`."""
    if isinstance(data, str | bytes | os.PathLike):
        raise InputError(f"{name} must be an array or a DataFrame, not the file name {data!r}.")
    data = data.collect() if isinstance(data, pl.LazyFrame) else data
    is_frame = isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and data.ndim == 2)
    is_sparse = hasattr(data, "tocsr")
    data = data if is_frame else _as_matrix(data, name)
    height, width = data.shape
    if not height or not width:
        raise InputError(f"{name} is empty: it has {height} rows and {width} columns.")
    check_limit(name, "records", height)
    check_limit(name, "columns", width)

    numbered = [f"x{at}" for at in range(width)]
    labelled = is_frame and list(data.columns) != list(range(width))
    names = Names(map(str, data.columns) if labelled else numbered)
    if encoding and encoding.columns:
        was_labelled = encoding.columns != tuple(f"x{at}" for at in range(len(encoding.columns)))
        if not (labelled and was_labelled):
            if width != len(encoding.columns):
                raise ColumnsChanged(
                    f"{name} has {width} columns, but had {len(encoding.columns)} before."
                )
            names = Names(encoding.columns)

    if is_sparse:
        table = _sparse_table(data, name, names, encoding)
    else:
        types = _declared_types(names, data.dtypes) if is_frame else {}
        records = Records(name, names, _blocks(data), np.ones(height, bool), "row {}".format)
        table = build_table(name, records, Description(types=types), encoding, None)
    return (
        table if encoding else replace(table, encoding=replace(table.encoding, columns=(*names,)))
    )


def _declared_types(names: Names, dtypes: Any) -> dict[str, str | list[str]]:
    """Return the types of the columns that pandas holds as categories, ordered or not."""
    return {
        name: list(map(cell_text, dtype.categories)) if dtype.ordered else "category"
        for name, dtype in zip(names, dtypes, strict=True)
        if str(dtype) == "category"
    }


def _as_matrix(data: Any, name: str) -> Any:
    try:
        array = data if hasattr(data, "tocsr") else np.asarray(data)
        if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
            array = np.asarray(data, object)  # Otherwise its numbers would be turned into text.
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error
    if array.ndim != 2:
        found = f"has shape {array.shape}" if array.ndim else f"is of type {type(data).__name__}"
        raise InputError(f"{name} must be a table of rows and columns, but {found}.")
    if array.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers.")
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, array)
    return array


def _blocks(data: Any) -> list[Cells]:
    height, width = data.shape
    if isinstance(data, np.ndarray):
        if data.dtype.kind in "biuf":
            return [Cells(np.ascontiguousarray(data, np.float64))]
        rows = data.astype(str) if data.dtype.kind in "MS" else data
        blocks = row_blocks(enumerate(rows), width, ())
        return [split_cells(block, range(width), None) for block in blocks]
    if not isinstance(data, pl.DataFrame):
        if all(dtype.kind in "biuf" for dtype in data.dtypes):
            return _blocks(data.to_numpy(np.float64, na_value=np.nan))
        data = pl.DataFrame({str(at): _from_pandas(data.iloc[:, at]) for at in range(width)})
    return [split_cells(Block(np.arange(height), data), range(width), None)]


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    codes, distinct = column.factorize()
    texts = pl.Series([*map(measurement_text, distinct), ""], dtype=pl.String)
    return texts.gather(codes)  # A missing cell has the code -1.


def _sparse_table(data: Any, name: str, names: Names, encoding: Encoding | None) -> Table:
    """Return a table of a sparse matrix. Its cells are taken as they are, unless infinite."""
    matrix = data.tocsr().astype(np.float64)
    matrix.sum_duplicates()
    matrix.data[np.isinf(matrix.data)] = np.nan
    blanks = np.bincount(matrix.indices[np.isnan(matrix.data)], minlength=len(names))
    encoding = encoding or _sparse_encoding(matrix, names, blanks)
    if encoding.ordinals or any(feature.level is not None for feature in encoding.features):
        raise ColumnsChanged(f"{name} is a sparse matrix, but held categories before.")
    used = {names.find(feature.column) or 0: feature for feature in encoding.features}
    matrix = matrix[:, list(used)]
    height, width = matrix.shape
    blank_rows = np.searchsorted(matrix.indptr, np.flatnonzero(np.isnan(matrix.data)), "right") - 1
    table = Table(
        name=name,
        id_column="id",
        ids=None,
        values=SparseValues(matrix, encoding.offsets, encoding.units, stored_dtype(height * width)),
        present=np.bincount(blank_rows, minlength=height) < width,
        wild=np.zeros(height, bool),
        described=pl.DataFrame(),
        encoding=encoding,
        notes=tuple(
            ColumnNote(column, used[at].kind, "used", int(blanks[at]))
            if at in used
            else ColumnNote(column, "numeric", "set aside", detail="the same value throughout")
            for at, column in enumerate(names)
        ),
        complete=not len(blank_rows),
    )
    table.require_features()
    return table


def _sparse_encoding(matrix: Any, names: Names, blanks: NDArray[np.intp]) -> Encoding:
    """Return an encoding of the columns that vary, with the centres that a dense table has."""
    columns, features = matrix.tocsc(), []
    for at, name in enumerate(names):
        stored = np.sort(columns.data[columns.indptr[at] : columns.indptr[at + 1]])
        stored = stored[(stored != 0) & ~np.isnan(stored)]
        count = matrix.shape[0] - blanks[at]
        has_zeros = len(stored) < count
        ends = [*stored[:1], *stored[-1:], *[0.0] * int(has_zeros)]
        if not ends or min(ends) == max(ends):
            continue
        is_binary = has_zeros and stored[0] == stored[-1] == 1
        if is_binary or 2 * len(stored) < count:
            offset = len(stored) / count if is_binary else 0.0
        else:
            offset = np.median(np.append(stored, np.zeros(count - len(stored))))
        least, most = float(min(ends)), float(max(ends))
        kind: Kind = "boolean" if is_binary else "numeric"
        unit = float(units_for(np.array(most - least)))
        features.append(Feature(name, name, kind, float(offset), unit, least, most, reach=1e300))
    return Encoding(tuple(features))
