"""Clean numeric CSV files and arrays."""

import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from .encoding import ColumnsChanged, Encoding, Feature
from .notes import ColumnNote
from .table import Table


def normalise_id(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip()


def read_ids(path: Path) -> pl.Series:
    return pl.Series("id", [normalise_id(line) for line in path.read_text().split()])


def description_path(source: Path) -> Path:
    return source.with_suffix(".table.toml")


def draft_description(source: Path) -> str:
    return f'id = "{read_table(source).id_column}"\n'


def read_table(
    source: Path,
    *,
    id_column: str | None = None,
    encoding: Encoding | None = None,
    scratch: Path | None = None,
    keep: Callable[[pl.Series], pl.Series] | None = None,
) -> Table:
    id_column = id_column or "id"
    frame = pl.read_csv(source, schema_overrides={id_column: pl.String}, infer_schema_length=None)
    if keep:
        frame = frame.filter(keep(frame[id_column]))
    return _table(source.stem, frame.drop(id_column), id_column, frame[id_column], encoding)


def table_from_data(data: Any, *, name: str, encoding: Encoding | None = None) -> Table:
    if np.ndim(data) != 2:
        raise InputError(f"{name} must be a table of records by columns.")
    return _table(name, pl.DataFrame(np.asarray(data, float), orient="row"), "id", None, encoding)


def _table(
    name: str, frame: pl.DataFrame, id_column: str, ids: pl.Series | None, encoding: Encoding | None
) -> Table:
    if encoding is None:
        x = frame.to_numpy().astype(float)
        stats = zip(
            frame.columns, np.nanmedian(x, 0), np.nanmin(x, 0), np.nanmax(x, 0), strict=True
        )
        encoding = Encoding(
            tuple(Feature(c, c, "numeric", m, 1.0, a, b, None) for c, m, a, b in stats if a < b)
        )
    used = [feature.column for feature in encoding.features]
    if set(used) - set(frame.columns):
        raise ColumnsChanged(f"{name} lacks a column that was used before.")
    values = np.ascontiguousarray(frame.select(used).to_numpy() - encoding.offsets)
    values = values.astype(np.float32 if values.size > 1_000_000 else np.float64)
    gaps = np.isnan(values)
    notes = tuple(ColumnNote(column, "numeric", "used") for column in used)
    wild = np.zeros(len(values), bool)
    return Table(
        name, id_column, ids, values, ~gaps.all(1), wild, pl.DataFrame(), encoding, notes,
        not gaps.any(),
    )  # fmt: skip
