"""Reads a table from an array, a list of rows or a DataFrame."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from .build import build_table
from .cells import Cells, split_cells
from .description import Description
from .encoding import ColumnsChanged, Encoding
from .grid import Block, measurement_text, row_blocks
from .limits import check_limit
from .names import Names
from .records import Records
from .table import Table


def table_from_data(data: Any, *, name: str, encoding: Encoding | None = None) -> Table:
    """Rows are matched by position. `name` is how messages call the argument."""
    if isinstance(data, str | bytes | os.PathLike):
        raise InputError(f"{name} must be an array or a DataFrame, not the file name {data!r}.")
    if hasattr(data, "toarray"):
        raise InputError(f"{name} is a sparse matrix: pass {name}.toarray().")
    data = data.collect() if isinstance(data, pl.LazyFrame) else data
    is_frame = isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and data.ndim == 2)
    data = data if is_frame else _as_array(data, name)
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

    types: dict[str, str | list[str]] = {}
    if is_frame:
        dtypes = zip(names, map(str, data.dtypes), strict=True)
        types = {column: "category" for column, dtype in dtypes if dtype == "category"}
    records = Records(name, names, _blocks(data), np.ones(height, bool), "row {}".format)
    table = build_table(name, records, Description(types=types), encoding, None)
    return (
        table if encoding else replace(table, encoding=replace(table.encoding, columns=(*names,)))
    )


def _as_array(data: Any, name: str) -> Any:
    try:
        array = np.asarray(data)
        if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
            array = np.asarray(data, object)  # or its numbers would be turned into text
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
        return [split_cells(block, range(width), None) for block in row_blocks(rows, width, 0, ())]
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
    return texts.gather(codes)  # a missing cell has the code -1
