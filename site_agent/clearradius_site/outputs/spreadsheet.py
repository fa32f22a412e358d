"""CSV files in which users' text stays text when a spreadsheet opens them."""

from collections.abc import Iterable
from pathlib import Path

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


def write_csv(path: Path, blocks: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for number, block in enumerate(blocks):
            _inert(block).write_csv(file, include_header=number == 0)


def csv_bytes(frame: pl.DataFrame) -> bytes:
    return _inert(frame).write_csv().encode()


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    safe = frame.with_columns(as_text(cells) for cells in frame if cells.dtype == pl.String)
    safe.columns = as_text(pl.Series(safe.columns)).to_list()
    return safe
