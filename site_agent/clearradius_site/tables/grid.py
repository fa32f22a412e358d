"""What every kind of source is turned into: a header and blocks of rows."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .charsets import TextFile
from .limits import check_limit
from .names import Names, is_id_name, name_key

HEAD_ROWS = 100
HEAD_COLUMNS = 50  # the ID column is recognised by its content only among these
BLOCK_CELLS = 2**20

# Could be a decimal or a number with a thousands mark.
_THREE_DECIMALS = re.compile(r"-?\d+\.\d{3}")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*")


class Block(NamedTuple):
    lines: NDArray[Any]  # where each row is in the source, for messages
    # Typed columns, or every cell as text, row after row, which costs nothing per column.
    cells: pl.DataFrame | pl.Series

    def text(self, position: int) -> pl.Series:
        if isinstance(self.cells, pl.DataFrame):
            return column_text(self.cells.to_series(position))
        column = self.cells.gather_every(len(self.cells) // len(self.lines), position)
        return column.str.strip_chars()  # a copy, which does not keep the whole block alive


@dataclass
class Grid:
    source: str  # how messages name it
    header: Sequence[str]
    head: list[list[str]]  # the first rows, as text
    # Called with the positions of the columns whose exact text matters. No block is empty.
    blocks: Callable[[Collection[int]], Iterable[Block]]
    place: str = "row"
    decimal: str | None = None  # the decimal mark, if the source shows it
    separator: str | None = None
    file: TextFile | None = None

    def __post_init__(self) -> None:
        check_limit(self.source, "columns", len(self.header))
        self.names = Names(self.header)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def cell_text(value: object) -> str:
    """A typed cell as a CSV file would hold it."""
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
    """`cell_text`, but a typed 1.234 is spelled so that it cannot pass for 1234."""
    text = cell_text(value)
    return text + "0" if text is not value and _THREE_DECIMALS.fullmatch(text) else text


def column_text(column: pl.Series) -> pl.Series:
    """`cell_text` for a whole typed column."""
    dtype = column.dtype
    if dtype.is_float() or dtype.is_decimal():
        text = (column.fill_nan(None) if dtype.is_float() else column).cast(pl.String)
        return text.str.replace(r"\.0+$", "")
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return pl.Series([cell_text(value) for value in column.to_list()], dtype=pl.String)
    if dtype == pl.Duration:
        return (column.dt.total_microseconds() / 1e6).cast(pl.String)
    return column.cast(pl.String)


def row_blocks(
    rows: Iterable[Sequence[Any]], width: int, first_line: int, exact: Collection[int]
) -> Iterator[Block]:
    """Blocks from rows of Python values."""
    spellers = [cell_text if at in exact else measurement_text for at in range(width)]
    rows = iter(rows)
    while batch := list(islice(rows, max(1, BLOCK_CELLS // width))):
        cells = [spell(cell) for row in batch for spell, cell in zip(spellers, row, strict=True)]
        yield Block(np.arange(len(batch)) + first_line, pl.Series(cells, dtype=pl.String))
        first_line += len(batch)


def names_an_id(row: Sequence[str], id_column: str | None) -> bool:
    """Whether a row holds the ID column's name, or a likely one."""
    wanted = name_key(id_column or "id")
    return any(name_key(cell) == wanted or is_id_name(cell) for cell in row[:HEAD_COLUMNS])


def find_header(rows: Sequence[Sequence[str]], id_column: str | None) -> int:
    """The index of the column names, below any titles, export details and group names."""
    filled = [len(row) - row.count("") for row in rows]
    half = max(filled) / 2
    candidates = [
        at
        for at, row in enumerate(rows)
        if filled[at] >= max(half, 1) and (any(row[1:]) or half < 1)
    ] or [0]
    wanted = name_key(id_column or "id")
    for at in candidates[:20]:
        if filled[at] > half and wanted in map(name_key, rows[at][:3]):
            return at
    header = candidates[0]
    for below in candidates[1:]:
        names, has_numbers = rows[header], any(map(is_number, rows[below]))
        # Column names may leave out the one over the row names.
        named = filled[header] + (names[0] == "" or len(rows[below]) > len(names))
        is_detail = names[0].startswith(("# ", "##")) or names[0].endswith(":")
        if has_numbers or not (is_detail or filled[below] > named):
            break
        header = below
    # Lines like "Exported,2024-01-31" are as wide as a narrow table, but a gap follows them.
    gap = next((at for at in range(header, min(20, len(rows) - 2)) if not filled[at]), 0)
    if gap and max(filled[:gap]) == 2 <= filled[gap + 1]:
        has_numbers_in = [any(map(is_number, row)) for row in rows[gap + 1 : gap + 3]]
        if has_numbers_in == [False, True] and not names_an_id(rows[header], id_column):
            return gap + 1
    return header
