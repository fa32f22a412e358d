"""Turns cells into numbers once every column's reading is decided."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .cells import Cells, Matrix
from .grid import cell_text
from .kinds import ACCEPTED, Reading
from .spelling import number_dates, read_words


class Converter:
    """A category becomes the index of its level. Counts the cells that fit nothing."""

    def __init__(self, readings: dict[int, Reading], width: int) -> None:
        self.stray: NDArray[np.int64] = np.zeros(width, np.int64)
        self._readings = readings
        self._accepted = pl.DataFrame(
            [
                (column, kind, unit, reading.second)
                for column, reading in readings.items()
                for kind in ACCEPTED.get(reading.kind, ())
                for unit in reading.units
            ],
            {"column": pl.UInt32, "kind": pl.String, "unit": pl.String, "swap": pl.Boolean},
            orient="row",
        )
        self._levels = pl.DataFrame(
            [
                (column, level, index + (reading.kind == "ordinal"))
                for column, reading in readings.items()
                for index, level in enumerate(reading.levels)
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
        words = cells.words.filter(pl.col("column").is_in(list(self._readings)))
        if len(words):
            taken = pl.when(pl.col("swap")).then("second").when(~pl.col("swap")).then("first")
            meanings = (
                words.select("column", "text")
                .unique()
                .join(read_words(words["text"]), on="text")
                .join(self._accepted, on=["column", "kind", "unit"], how="left")
                .join(self._levels, on=["column", "label"], how="left")
                .select(
                    "column",
                    "text",
                    value=pl.coalesce("level", taken),
                    blank=pl.col("kind").is_in(["blank", "unknown"]),
                )
            )
            read = words.join(meanings, on=["column", "text"])
            numbers[read["row"].to_numpy(), read["column"].to_numpy()] = read["value"].to_numpy()
            strays = read.filter(pl.col("value").is_null() & ~pl.col("blank"))["column"]
            self.stray += np.bincount(strays.to_numpy(), minlength=len(self.stray))
        return numbers


def _recode(numbers: Matrix, reading: Reading) -> Matrix:
    if reading.kind == "date":
        return number_dates(numbers)
    distinct, inverse = np.unique(numbers, return_inverse=True)
    index = {level: at for at, level in enumerate(reading.levels, reading.kind == "ordinal")}
    return np.array([index.get(cell_text(x + 0.0), np.nan) for x in distinct], float)[inverse]
