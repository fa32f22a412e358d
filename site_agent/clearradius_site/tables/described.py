"""Describe-only columns, which keep their own words."""

from collections.abc import Iterable

import polars as pl

from .cells import Cells
from .grid import column_text
from .spelling import labels, read_words


def described_frame(blocks: Iterable[Cells], columns: dict[int, str]) -> pl.DataFrame:
    """Int64 or Float64 for a column of plain numbers, otherwise String."""
    if not columns:
        return pl.DataFrame()
    parts: dict[int, list[pl.DataFrame]] = {column: [] for column in columns}
    for cells in blocks:
        for column, part in parts.items():
            words = cells.words.filter(pl.col("column") == column)
            text = pl.repeat(None, len(cells.numbers), dtype=pl.String, eager=True)
            number = pl.Series(cells.numbers[:, column].copy()).fill_nan(None)
            part.append(
                pl.DataFrame({"number": number, "text": text.scatter(words["row"], words["text"])})
            )
    return pl.DataFrame({name: _merge(pl.concat(parts[at])) for at, name in columns.items()})


def _merge(column: pl.DataFrame) -> pl.Series:
    number, text = column["number"], column["text"]
    counts = text.drop_nulls().value_counts().sort("count", "text", descending=[True, False])
    blanks = read_words(counts["text"]).filter(pl.col("kind") == "blank")
    counts = counts.join(blanks, on="text", how="anti", maintain_order="left")
    if counts.is_empty():
        whole = ((number == number.round()) & (number.abs() < 2**53)).all()
        return number.cast(pl.Int64) if whole else number
    # "Male" and "MALE " are one group, under the more common spelling.
    usual = counts.select(pl.col("text").first().over(labels(pl.col("text")))).to_series()
    spelled = text.replace_strict(counts["text"], usual.str.normalize("NFC"), default=None)
    return spelled.fill_null(column_text(number))
