"""Defines what every source is turned into: a header and blocks of rows."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..limits import check_limit
from ..names import Names

HEAD_ROWS = 100
HEAD_COLUMNS = 50  # The ID column is recognised by its content only among the first columns.
BLOCK_CELLS = 2**20

_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


class Block(NamedTuple):
    """Holds some rows of a source, with the line or row number of each for messages.

    The cells are either typed columns, or one series of text that runs row after row. The second
    form costs nothing per column, which matters in a wide table.
    """

    lines: NDArray[Any]
    cells: pl.DataFrame | pl.Series

    def text(self, position: int) -> pl.Series:
        """Return one column as text. A float too large to be exact gets an exponent to show it."""
        if isinstance(self.cells, pl.Series):
            column = self.cells.gather_every(len(self.cells) // len(self.lines), position)
            return column.str.strip_chars()  # This copy does not keep the whole block alive.
        column = self.cells.to_series(position)
        text = column_text(column)
        if column.dtype.is_float():
            rounded = (column.abs() > 2.0 ** (24 if column.dtype == pl.Float32 else 53)).arg_true()
            text.scatter(rounded, pl.Series([f"{x:e}" for x in column[rounded]], dtype=pl.String))
        return text


@dataclass
class Grid:
    """Gives access to the cells of a source, and to what the source itself says about them."""

    source: str  # Messages call the source by this name.
    header: Sequence[str]
    head: list[list[str]]  # These are the first rows below the header, as text.
    # This is called with the positions of the columns whose exact text matters. No block is empty.
    blocks: Callable[[Collection[int]], Iterable[Block]]
    place: str = "row"  # Messages call a row by this word.
    decimal: str | None = None
    separator: str | None = None
    encoding_is_guessed: bool = False
    types: dict[str, str | list[str]] = field(default_factory=dict)  # These are like [types].
    dropped: list[str] = field(default_factory=list)  # These columns of the source are not here.

    def __post_init__(self) -> None:
        check_limit(self.source, "columns", len(self.header))
        self.names = Names(self.header)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def cell_text(value: object) -> str:
    """Return a typed cell as a CSV file would hold it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return "" if value != value else repr(float(value)).removesuffix(".0")
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return str(int(value))
    return "" if value is None else str(value)


def measurement_text(value: object) -> str:
    """Return a typed cell as text, in which the number 1.234 cannot pass for 1234."""
    text = cell_text(value)
    return text + "0" if text is not value and _THREE_DECIMALS.fullmatch(text) else text


def _id_text(value: object) -> str:
    return f"{value:e}" if isinstance(value, float) and abs(value) > 2**53 else cell_text(value)


def column_text(column: pl.Series) -> pl.Series:
    """Return a typed column as a CSV file would hold it."""
    dtype = column.dtype
    if dtype.is_float() or dtype.is_decimal():
        text = (column.fill_nan(None) if dtype.is_float() else column).cast(pl.String)
        return text.str.replace(r"\.0+$", "")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        cells = column.to_list()
        if all(isinstance(cell, bytes) and len(cell) == 16 for cell in filter(None, cells)):
            # A UUID always has a byte that is not ASCII.
            cells = [UUID(bytes=cell) if cell and not cell.isascii() else cell for cell in cells]
        return pl.Series(list(map(cell_text, cells)), dtype=pl.String)
    if dtype == pl.Duration:
        return (column.dt.total_microseconds() / 1e6).cast(pl.String)
    return column.cast(pl.String)


def frame_head(frame: pl.DataFrame) -> list[list[str]]:
    """Return the first rows and columns of a typed frame as text."""
    shown = [column_text(column).fill_null("") for column in frame[:HEAD_ROWS, :HEAD_COLUMNS]]
    return [list(row) for row in zip(*shown, strict=True)]


def typed_block_rows(width: int) -> int:
    """Return the height for blocks of typed columns, each of which costs time per column."""
    return max(1_000, 4 * BLOCK_CELLS // width)


def row_blocks(
    numbered_rows: Iterable[tuple[int, Sequence[Any]]], width: int, exact: Collection[int]
) -> Iterator[Block]:
    """Yield blocks of text from rows of Python values, each given with its row number."""
    spellers = [_id_text if at in exact else measurement_text for at in range(width)]
    numbered_rows = iter(numbered_rows)
    while batch := list(islice(numbered_rows, max(1, BLOCK_CELLS // width))):
        lines, rows = zip(*batch, strict=True)
        cells = [spell(cell) for row in rows for spell, cell in zip(spellers, row, strict=True)]
        yield Block(np.array(lines), pl.Series(cells, dtype=pl.String))
