"""The fields by which records are linked when the sites share no ID."""

import polars as pl

from clearradius_shared.errors import InputError

from .spelling import number_dates, read_words


def people_frame(fields: pl.DataFrame, source: str, date_order: str | None) -> pl.DataFrame:
    """Return the fields as trimmed text, with null for a blank and birth dates as YYYY-MM-DD."""
    columns = []
    for cells in fields:
        text = cells.str.strip_chars().fill_null("")
        if cells.name == "birth_date":
            columns.append(_iso_dates(text, source, date_order))
        else:
            blanks = read_words(text).filter(pl.col("kind").is_in(["blank", "unknown"]))
            columns.append(text.set(text.is_in(blanks["text"].implode()), None))
    return pl.DataFrame(columns)


def _iso_dates(text: pl.Series, source: str, order: str | None) -> pl.Series:
    dates = read_words(text).filter(pl.col("kind") == "date")
    shown = set(dates["form"]) & {"first", "second"}
    doubts = dates.filter(pl.col("form") == "doubt")["text"]
    if len(doubts) and not order and len(shown) != 1:
        raise InputError(
            f"In {source}, the birth date {doubts.min()!r} can be read in two ways, so set "
            'date_order = "dmy" or "mdy" in the table\'s description.'
        )
    month_first = order == "mdy" if order else shown == {"second"}
    values = dates["second" if month_first else "first"]
    spelled = text.replace_strict(dates["text"], values, default=None, return_dtype=pl.Float64)
    numbered = pl.Series(number_dates(text.cast(pl.Float64, strict=False).to_numpy()))
    days = spelled.fill_null(numbered.fill_nan(None))
    return days.floor().cast(pl.Int32).cast(pl.Date).cast(pl.String).rename(text.name)
