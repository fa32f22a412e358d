"""Prepares the columns that are only described, which keep their own words."""

from contextlib import suppress

import numpy as np
import polars as pl

from clearradius_shared.errors import InputError

from ..records import Records
from ..records.cells import Matrix
from ..sources.grid import column_text
from ..spelling import dash_is_level, labels, read_words
from . import wild
from .convert import convert_columns, with_limits
from .readings import ColumnReader, Reading
from .roles import Roles


def described_frame(records: Records, roles: Roles, reader: ColumnReader) -> pl.DataFrame:
    """Return each described column as Int64 or Float64 if it holds numbers, and else as String."""
    numeric: dict[int, Reading | None] = {}
    for at in roles.described:
        with suppress(InputError):  # A column that could be read in two ways is left as text.
            reading = reader.read(at)
            if reading is None or reading.kind == "numeric":
                numeric[at] = reading and with_limits(records, {at: reading})[at]
    columns = {}
    if numeric:
        numbers, strays = convert_columns(records, numeric)
        for at, values, stray in zip(numeric, numbers.T, strays, strict=True):
            if not stray:
                columns[at] = _numbers(values, screened=at not in records.taken_literally)
    columns |= _texts(records, [at for at in roles.described if at not in columns])
    return pl.DataFrame({records.names[at]: columns[at] for at in roles.described})


def _numbers(values: Matrix, *, screened: bool) -> pl.Series:
    """Return numbers without the codes for missing ones. An outcome may well be far out."""
    ordered = np.sort(values[~np.isnan(values)])
    is_kept = np.isin(values, wild.without_codes(ordered).accepted if screened else ordered)
    number = pl.Series(np.where(is_kept, values, np.nan)).fill_nan(None)
    is_whole = ((number == number.round()) & (number.abs() < 2**53)).all()
    return number.cast(pl.Int64) if is_whole else number


def _texts(records: Records, columns: list[int]) -> dict[int, pl.Series]:
    parts: dict[int, list[pl.DataFrame]] = {column: [] for column in columns}
    for cells in records if columns else ():
        for column, part in parts.items():
            words = cells.words.filter(pl.col("column") == column)
            text = pl.repeat(None, len(cells.numbers), dtype=pl.String, eager=True)
            number = pl.Series(cells.numbers[:, column].copy()).fill_nan(None)
            part.append(
                pl.DataFrame({"number": number, "text": text.scatter(words["row"], words["text"])})
            )
    return {column: _one_spelling(*pl.concat(part)) for column, part in parts.items()}


def _one_spelling(number: pl.Series, text: pl.Series) -> pl.Series:
    """Return a column as text in which "Male" and "MALE " both have the more common spelling."""
    counts = text.drop_nulls().value_counts().sort("count", "text", descending=[True, False])
    read = read_words(counts["text"])
    blanks = read.filter(pl.col("kind") == "blank")
    if dash_is_level(read["label"]):
        blanks = blanks.filter(pl.col("label") != "-")
    counts = counts.join(blanks, on="text", how="anti", maintain_order="left")
    usual = counts.select(pl.col("text").first().over(labels(pl.col("text")))).to_series()
    spelled = text.replace_strict(
        counts["text"], usual.str.normalize("NFC"), default=None, return_dtype=pl.String
    )
    return spelled.fill_null(column_text(number))
