"""Prepares the fields by which records are linked when the sites share no ID."""

import polars as pl

from clearradius_shared.errors import InputError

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
            columns.append(_birth_dates(records, at, reader).rename(cells.name))
        else:
            text = cells.str.strip_chars().fill_null("")
            blanks = read_words(text).filter(pl.col("kind").is_in(["blank", "unknown"]))
            columns.append(text.set(text.is_in(blanks["text"].implode()), None))
    return pl.DataFrame(columns)


def _birth_dates(records: Records, at: int, reader: ColumnReader) -> pl.Series:
    """Return the dates as text. A few impossible ones are blank, but most must be readable."""
    numbers, (unreadable,) = convert_columns(records, {at: reader.read(at)})
    days = pl.Series(numbers[:, 0]).fill_nan(None)
    if unreadable > days.count():
        raise InputError(
            f"{records.source} has birth dates under {records.names[at]!r} that cannot be read: "
            "spell them like 1980-01-31."
        )
    return days.floor().cast(pl.Int32).cast(pl.Date).cast(pl.String)
