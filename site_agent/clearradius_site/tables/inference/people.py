"""Prepares the fields by which records are linked when the sites share no ID."""

import polars as pl

from ..records import Records
from ..spelling import read_words
from .convert import convert_columns
from .readings import ColumnReader
from .roles import Roles


def people_frame(records: Records, roles: Roles, reader: ColumnReader) -> pl.DataFrame:
    """Return the fields as trimmed text, with null for a blank and birth dates as YYYY-MM-DD."""
    columns = []
    for cells in records.people:
        if cells.name == "birth_date" and (at := roles.link.get(cells.name)) is not None:
            days = pl.Series(cells.name, convert_columns(records, {at: reader.read(at)})[0][:, 0])
            columns.append(days.fill_nan(None).floor().cast(pl.Int32).cast(pl.Date).cast(pl.String))
        else:
            text = cells.str.strip_chars().fill_null("")
            blanks = read_words(text).filter(pl.col("kind").is_in(["blank", "unknown"]))
            columns.append(text.set(text.is_in(blanks["text"].implode()), None))
    return pl.DataFrame(columns)
