"""CSV files in which users' text stays text when a spreadsheet opens them."""

from typing import BinaryIO

import polars as pl

# Leading apostrophes count too, so that dropping the first one always restores the original.
_FORMULA = r"^'*\s*[=+\-@＝＋－＠]"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def as_text(cells: pl.Series) -> pl.Series:
    """Put an apostrophe before every cell that could be taken for a formula."""
    risky = cells.str.contains(_FORMULA)
    if not risky.any():
        return cells
    risky &= ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name)


def write_csv(frame: pl.DataFrame, file: BinaryIO, *, header: bool = True) -> None:
    frame = frame.with_columns(as_text(cells) for cells in frame if cells.dtype == pl.String)
    frame.columns = as_text(pl.Series(frame.columns)).to_list()
    frame.write_csv(file, include_header=header)
