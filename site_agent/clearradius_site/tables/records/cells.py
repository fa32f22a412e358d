"""Splits a block of cells into a matrix of the plain numbers and a list of everything else."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..sources.grid import Block, column_text
from ..spelling import DOUBTFUL, labels

Matrix = NDArray[np.float64]

NO_WORDS = pl.DataFrame(schema={"row": pl.UInt32, "column": pl.UInt32, "text": pl.String})


class Cells(NamedTuple):
    """Holds the cells of some rows.

    `numbers` is rows × columns in C order, with NaN where a cell is not a plain number. `words`
    lists the cells that are neither plain numbers nor plainly blank.
    """

    numbers: Matrix
    words: pl.DataFrame = NO_WORDS

    def filter(self, kept: NDArray[np.bool_]) -> "Cells":
        if kept.all():
            return self
        rows = self.words["row"].to_numpy()
        moved = pl.Series("row", (np.cumsum(kept, dtype=np.uint32) - kept)[rows])
        return Cells(self.numbers[kept], self.words.with_columns(moved).filter(kept[rows]))

    def empty_rows(self) -> NDArray[np.bool_]:
        empty: NDArray[np.bool_] = np.isnan(self.numbers[:, 0])
        empty[self.words["row"].to_numpy()] = False
        empty[empty] = np.isnan(self.numbers[empty]).all(axis=1)
        return empty

    def without_codes(self, codes: Sequence[str], columns: Sequence[int]) -> "Cells":
        """Return these cells with a blank wherever one of the columns holds one of the codes."""
        texts = pl.Series(codes, dtype=pl.String)
        numbers, is_chosen = self.numbers.copy(), np.zeros(self.numbers.shape[1], bool)
        is_chosen[list(columns)] = True
        as_numbers = texts.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
        numbers[np.isin(numbers, as_numbers) & is_chosen] = np.nan
        is_code = labels(pl.col("text")).is_in(labels(pl.lit(texts)).implode())
        return Cells(numbers, self.words.filter(~(pl.col("column").is_in(columns) & is_code)))


def split_cells(block: Block, positions: Sequence[int], decimal: str | None) -> Cells:
    """Return the cells of a block's columns at these positions."""
    height = len(block.lines)
    if isinstance(block.cells, pl.Series):
        width = len(block.cells) // height
        wanted = (np.arange(height)[:, None] * width + np.asarray(positions)).ravel()
        numbers, at, texts = _plain_numbers(block.cells.gather(wanted), decimal)
        return Cells(numbers.reshape(height, -1), _words(*np.divmod(at, len(positions)), texts))

    every = block.cells.get_columns()
    columns = [every[position] for position in positions]
    is_typed = np.array([column.dtype.is_numeric() for column in columns])
    typed = [
        column if column.dtype == pl.Float64 else column.cast(pl.Float64)
        for column, flag in zip(columns, is_typed, strict=True)
        if flag
    ]
    numbers = pl.DataFrame(typed).to_numpy(order="c", writable=True)
    if is_typed.all():
        return Cells(numbers)
    untyped = np.flatnonzero(~is_typed)
    text = pl.concat([column_text(columns[at]) for at in untyped], rechunk=True)
    parsed, at, texts = _plain_numbers(text, decimal)
    matrix = np.empty((height, len(columns)))
    matrix[:, untyped] = parsed.reshape(-1, height).T
    if typed:
        matrix[:, is_typed] = numbers
    return Cells(matrix, _words(at % height, untyped[at // height], texts))


def _words(rows: NDArray[Any], columns: NDArray[Any], texts: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"row": rows, "column": columns, "text": texts}, schema=NO_WORDS.schema)


def _plain_numbers(text: pl.Series, decimal: str | None) -> tuple[Matrix, NDArray[Any], pl.Series]:
    """Return every cell's number or NaN, then the positions and texts of the words."""

    def cast(text: pl.Series) -> pl.Series:
        if decimal == ",":
            text = text.str.replace(".", "!", literal=True).str.replace(",", ".", literal=True)
        numbers = text.cast(pl.Float64, strict=False)
        return numbers if decimal else numbers.set(text.str.contains(DOUBTFUL), None)

    parsed = cast(text)
    numbers = parsed.to_numpy(writable=True)
    at = parsed.is_null().arg_true().to_numpy()
    # Stripping also copies the words, so that they do not keep the whole block alive.
    rest = text.gather(at).str.strip_chars().fill_null("")
    padded = cast(rest)
    numbers[at] = padded.to_numpy()
    is_word = padded.is_null() & (rest != "") & (rest != "NA")
    return numbers, at[is_word.to_numpy()], rest.filter(is_word)


def transpose(blocks: Sequence[Cells]) -> Cells:
    numbers = np.empty((blocks[0].numbers.shape[1], sum(len(block.numbers) for block in blocks)))
    start, words = 0, []
    for block in blocks:
        numbers[:, start : start + len(block.numbers)] = block.numbers.T
        words.append(block.words.select(row="column", column=pl.col("row") + start, text="text"))
        start += len(block.numbers)
    return Cells(numbers, pl.concat(words))
