"""Turns cells into numbers once the reading of every column is decided."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..records import Records
from ..records.cells import Cells, Matrix
from ..sources.grid import cell_text
from ..spelling import number_dates, read_words
from . import wild
from .readings import Reading


class Converter:
    """Converts blocks of cells, and counts in `stray` the cells of each column that fit nothing.

    A category becomes the index of its level, and an ordinal level its rank from 1. With
    `blank_rows_count`, a row without any cell still counts as "no" in a column of ticks.
    """

    def __init__(
        self, readings: Mapping[int, Reading], width: int, *, blank_rows_count: bool = False
    ) -> None:
        self.stray: NDArray[np.int64] = np.zeros(width, np.int64)
        self._readings, self._blank_rows_count = readings, blank_rows_count
        self._accepted = pl.DataFrame(
            [
                (column, kind, unit, reading.second, _limit(reading, kind))
                for column, reading in readings.items()
                for kind in reading.accepted
                for unit in reading.units
            ],
            {
                "column": pl.UInt32,
                "kind": pl.String,
                "unit": pl.String,
                "swap": pl.Boolean,
                "limit": pl.Float64,
            },
            orient="row",
        )
        self._levels = pl.DataFrame(
            [
                (column, level, value)
                for column, reading in readings.items()
                for level, value in _level_values(reading).items()
            ],
            {"column": pl.UInt32, "label": pl.String, "level": pl.Float64},
            orient="row",
        )

    def __call__(self, cells: Cells) -> Matrix:
        numbers = cells.numbers.copy()
        has_plain = np.asarray(~np.isnan(numbers).all(axis=0))
        for column, reading in self._readings.items():
            if (reading.levels or reading.kind in ("category", "date")) and has_plain[column]:
                rows = np.flatnonzero(~np.isnan(numbers[:, column]))
                numbers[rows, column] = _recode(numbers[rows, column], reading)
                self.stray[column] += np.isnan(numbers[rows, column]).sum()
        if ticks := [column for column, reading in self._readings.items() if reading.is_ticks]:
            counted = self._blank_rows_count | ~cells.empty_rows()
            is_unticked = np.isnan(cells.numbers[:, ticks]) & counted[:, None]
            numbers[:, ticks] = np.where(is_unticked, 0, numbers[:, ticks])
        words = cells.words.filter(pl.col("column").is_in(list(self._readings)))
        if len(words):
            read = words.join(self._meanings(words), on=["column", "text"])
            numbers[read["row"].to_numpy(), read["column"].to_numpy()] = read["value"].to_numpy()
            strays = read.filter(pl.col("value").is_null() & ~pl.col("blank"))["column"]
            self.stray += np.bincount(strays.to_numpy(), minlength=len(self.stray))
        return numbers

    def _meanings(self, words: pl.DataFrame) -> pl.DataFrame:
        """Return the value of each distinct text in each column, and whether it means a blank."""
        taken = pl.when(pl.col("swap")).then("second").when(~pl.col("swap")).then("first")
        return (
            words.select("column", "text")
            .unique()
            .join(read_words(words["text"]), on="text")
            .join(self._accepted, on=["column", "kind", "unit"], how="left")
            .join(self._levels, on=["column", "label"], how="left")
            .select(
                "column",
                "text",
                value=pl.coalesce("level", "limit", taken),
                blank=pl.col("kind").is_in(["blank", "unknown"]),
            )
        )


def convert_columns(
    records: Records, readings: Mapping[int, Reading | None]
) -> tuple[Matrix, list[int]]:
    """Return a few whole columns as numbers, and how many cells of each fit nothing."""
    columns = list(readings)
    convert = Converter({at: read for at, read in readings.items() if read}, len(records.names))
    numbers = np.concatenate([convert(cells)[:, columns] for cells in records])
    return numbers, convert.stray[columns].tolist()


def with_limits(records: Records, readings: Mapping[int, Reading]) -> dict[int, Reading]:
    """Return the readings with values that stand in for cells such as <LOD and >ULOQ.

    The low one is half the least measured value, as is usual, and the high one is the greatest.
    """
    wanting = {at: read for at, read in readings.items() if read.is_censored and not read.limits}
    completed = dict(readings)
    numbers = convert_columns(records, wanting)[0].T if wanting else ()
    for at, column in zip(wanting, numbers, strict=True):
        if len(values := wild.screen(np.sort(column[~np.isnan(column)])).accepted):
            low = min(values[0], values[0] / 2)
            if wild.screen(np.insert(values, 0, low)).accepted[0] != low:
                low = values[0]
            completed[at] = replace(wanting[at], limits=(float(low), float(values[-1])))
    return completed


def _limit(reading: Reading, kind: str) -> float | None:
    return dict(zip(("below", "above"), reading.limits or (), strict=False)).get(kind)


def _level_values(reading: Reading) -> dict[str, int]:
    first = 1 if reading.kind == "ordinal" else 0
    return {level: value for value, level in enumerate(reading.levels, first)}


def _recode(numbers: Matrix, reading: Reading) -> Matrix:
    """Return the values of plain numbers that stand for dates or for levels."""
    if reading.kind == "date":
        return number_dates(numbers)
    distinct, inverse = np.unique(numbers, return_inverse=True)
    values = _level_values(reading)
    return np.array([values.get(cell_text(x + 0.0), np.nan) for x in distinct], float)[inverse]
