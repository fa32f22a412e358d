"""Reads SPSS, Stata and SAS files, with their value labels and declared missing values."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from clearradius_shared.errors import InputError

from ..description import Description
from ..names import Names
from ..spelling import NO_ANSWERS, labels
from .grid import Block, Grid, frame_head, typed_block_rows

READERS: dict[str, Any] = {
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def open_statistical(path: Path, description: Description) -> Grid:
    try:
        frame, metadata = READERS[path.suffix.lower()](
            path, encoding=description.text_encoding, output_format="polars"
        )
        label_sets = dict(metadata.value_labels)
        for catalogue in filter(Path.is_file, catalogues(path)):
            label_sets |= pyreadstat.read_sas7bcat(catalogue, output_format="dict")[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"{path.name} cannot be read as a {path.suffix} file: {error}.") from error

    columns, types = [], dict[str, str | list[str]]()
    declared = Names(frame.columns).assign(description.types)
    for at, column in enumerate(frame):
        if metadata.readstat_variable_types[column.name] == "float":
            column = column.cast(pl.Float32)  # This shows how many digits of an ID were kept.
        value_labels = label_sets.get(metadata.variable_to_label.get(column.name))
        # A column that the description types as numbers keeps its codes.
        wants_labels = declared.get(at) in (None, "category", "boolean", "ordinal")
        if value_labels and (wants_labels or isinstance(declared[at], list)):
            column, levels = _with_labels(column, value_labels)
            is_ordinal = "ordinal" in (metadata.variable_measure.get(column.name), declared.get(at))
            if is_ordinal and len(levels) > 2:
                types[column.name] = levels
        columns.append(column)
    frame = pl.DataFrame(columns)

    def blocks(exact: Collection[int]) -> Iterator[Block]:
        step = typed_block_rows(frame.width)
        for start in range(0, len(frame), step):
            part = frame.slice(start, step)
            yield Block(np.arange(len(part)) + start + 1, part)

    head = frame_head(frame)
    return Grid(path.name, frame.columns, head, blocks, decimal=description.decimal, types=types)


def catalogues(path: Path) -> list[Path]:
    """Return the files in which SAS may keep the value labels of a data file."""
    if path.suffix.lower() != ".sas7bdat":
        return []
    return [path.with_name("formats.sas7bcat"), path.with_suffix(".sas7bcat")]


def _with_labels(column: pl.Series, value_labels: dict[Any, str]) -> tuple[pl.Series, list[str]]:
    """Return the column as labels, and those labels in the order of their codes.

    If only some values have a label, such as the ends of a scale, the column stays as numbers, and
    only the codes whose label says that there is no answer become blank.
    """
    # Stata and SAS label their own missing values by letter, and those cells are blank already.
    codes = sorted(
        code for code in value_labels if isinstance(code, str) == (column.dtype == pl.String)
    )
    texts = pl.Series([value_labels[code] for code in codes], dtype=pl.String)
    is_answer = ~pl.select(labels(pl.lit(texts))).to_series().is_in(NO_ANSWERS)
    if not codes or column.dtype.is_temporal() or column.null_count() == len(column):
        return column, []
    stored = pl.Series(codes).cast(column.dtype, strict=False)
    if column.drop_nulls().is_in(stored.implode()).all() and is_answer.sum() > 1:
        labelled = column.replace_strict(stored, texts, default=None, return_dtype=pl.String)
        return labelled, texts.filter(is_answer).to_list()
    return column.set(column.is_in(stored.filter(~is_answer).implode()), None), []
