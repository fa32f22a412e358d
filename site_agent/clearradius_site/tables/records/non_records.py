"""Recognises the rows, and the columns of a transposed table, that are not like the records."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from ..names import has_digit, is_annotation_name, is_id_name, is_total_name
from ..sources.grid import HEAD_COLUMNS, Grid
from ..sources.header import is_marked
from ..spelling import read_words
from .cells import Cells, Matrix
from .ids import RowIds, normalise_id

Flags = NDArray[np.bool_]

_MOST_METADATA_ROWS = 5
_UNIT_ROW_LABELS = ("", "-", "unit", "units")


def record_rows(rows: RowIds, empty: Flags, id_name: str, metadata: Sequence[str] = ()) -> Flags:
    """Flag the rows that are not comments, repeated headers, metadata, totals or footnotes.

    `empty` flags the rows that hold nothing but an ID, and `metadata` has the IDs of the rows that
    `metadata_rows` found.
    """
    ids, blank = rows.ids, (rows.ids == "").to_numpy()
    kept: Flags = ~(blank & empty) & (ids != id_name).to_numpy()
    kept[empty] &= ~ids.filter(empty).str.contains("^(# |![a-zA-Z])").to_numpy()
    candidates = np.flatnonzero(kept)
    unseen = list(metadata)
    for row in candidates[: 2 * _MOST_METADATA_ROWS].tolist():
        if ids[row] in unseen:
            unseen.remove(ids[row])
            kept[row] = False
    plain_ids = len(candidates) > 1 and " " not in ids[int(candidates[len(candidates) // 2 - 1])]
    for row in map(int, candidates[:0:-1]):
        text = ids[row]
        is_footnote = empty[row] and plain_ids and (" " in text or not re.search(r"\w", text))
        # SD is a statistic only below another; alone, it may be an ID.
        label = ids[row - 1] if text.upper() == "SD" else text
        if not (is_footnote or is_total_name(label)):
            break
        kept[row] = False
    if (blank & kept).any():
        raise InputError(f"{rows.source} has no ID in {rows.where(np.flatnonzero(blank & kept))}.")
    return kept


def metadata_rows(grid: Grid, position: int) -> list[str]:
    """Return the IDs of the rows just below the header that tell of the columns.

    Such a row holds units, labels or types. Neither its ID nor its cells are like the records'.
    """
    width = min(len(grid.header), max(HEAD_COLUMNS, position + 1))
    head = [[cell.strip() for cell in (row + [""] * width)[:width]] for row in grid.head]
    found: list[str] = []
    for at, row in enumerate(head[: min(_MOST_METADATA_ROWS, len(head) - 1)]):
        records = head[max(at + 1, min(_MOST_METADATA_ROWS, len(head) // 2)) :]
        columns = [[cell for cell in column if cell] for column in zip(*records, strict=True)]
        label, ids = row[position], columns[position]
        if not ids or _is_like_ids(label, ids):
            break
        others = (column for column in range(width) if column != position and row[column])
        fits = {_fits_column(row[column], columns[column]) for column in others}
        is_comment = is_marked(label) and not any(map(is_marked, ids))
        is_unlike = False in fits or (label.lower() in _UNIT_ROW_LABELS and "-" in row)
        if not is_comment and (True in fits or not is_unlike):
            break
        found.append(normalise_id(label))
    return found


def _is_like_ids(label: str, ids: Sequence[str]) -> bool:
    def shape(text: str) -> tuple[bool, frozenset[str]]:
        return has_digit(text), frozenset(re.findall(r"\W", text))

    is_heading = is_id_name(label) and not is_id_name(ids[0])
    if is_heading or label.lower() in _UNIT_ROW_LABELS:
        return False
    return shape(label) in set(map(shape, ids))


def _fits_column(cell: str, column: Sequence[str]) -> bool | None:
    """Say whether a record could hold the cell, or return None if the column does not show it."""
    kinds = dict(read_words(pl.Series([cell, *column])).select("text", "kind").iter_rows())
    if kinds[cell] in ("blank", "unknown"):
        return None
    filled = [text for text in column if kinds[text] not in ("blank", "unknown")]
    if 2 * sum(kinds[text] in ("numeric", "date") for text in filled) > len(filled):
        return kinds[cell] not in ("word", "boolean")
    # A new word is out of place only among a few categories that each repeat.
    return cell in filled or (False if 0 < 3 * len(set(filled)) <= len(filled) else None)


def annotation_columns(ids: Sequence[str], cells: Cells) -> tuple[Flags, Flags]:
    """Flag the columns of a transposed table that tell of the measurements, and the doubtful ones.

    `cells` has one row for each such column. An annotation has a name or a content that gives it
    away. A column is doubtful if its name is unlike the other IDs, but its content is ordinary.
    """
    is_odd = ~np.array([has_digit(name) for name in ids])
    is_named = np.array([is_annotation_name(name) or is_id_name(name) for name in ids])
    is_annotation = (is_odd & is_named) | _holds_words(cells, is_odd)
    doubtful = is_odd & ~is_annotation & (2 * is_odd.sum() < len(ids))
    if doubtful.any():
        is_annotation[doubtful] = _lies_apart(cells.numbers, doubtful, ~is_odd & ~is_annotation)
    return is_annotation, doubtful & ~is_annotation


def _holds_words(cells: Cells, is_odd: Flags) -> Flags:
    """Flag the rows that hold words where the others hold numbers. An odd name needs fewer."""
    height = len(cells.numbers)
    read = cells.words.join(read_words(cells.words["text"]), on="text")
    # A measurement such as a batch, in which most records hold words, shows nothing.
    words = read.filter(pl.col("kind") == "word").filter(2 * pl.len().over("column") < height)
    word_counts = np.bincount(words["row"].to_numpy(), minlength=height)
    spelled_numbers = read.filter(pl.col("kind") == "numeric")["row"].to_numpy()
    flags: Flags = word_counts >= np.where(is_odd, 1, 10)
    numbers = np.bincount(spelled_numbers, minlength=height)[flags]
    flags[flags] = word_counts[flags] > numbers + (~np.isnan(cells.numbers[flags])).sum(axis=1)
    return flags


def _lies_apart(numbers: Matrix, rows: Flags, records: Flags) -> Flags:
    """Say for each flagged row whether nearly all its values are far outside the records' range."""
    least = np.fmin.reduce(numbers, where=records[:, None], initial=np.inf)
    most = np.fmax.reduce(numbers, where=records[:, None], initial=-np.inf)
    values = numbers[rows]
    with np.errstate(invalid="ignore"):
        is_far = np.maximum(least - values, values - most) > most - least
    filled = (~np.isnan(values)).sum(axis=1)
    return np.asarray(is_far.sum(axis=1) > np.maximum(2, 0.8 * filled))
