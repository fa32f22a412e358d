"""Finds the column of record IDs, and spells and checks the IDs in it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from ..hashing import hash_ids
from ..names import has_digit, is_counter_name, is_feature_name, is_id_name, is_unnamed, listing
from ..sources.grid import HEAD_COLUMNS, Grid, is_number

_LONG_HINT = " If the table has one row per measurement, set [long] in its description."


def normalise_ids(ids: pl.Series) -> pl.Series:
    ids = ids.fill_null("").rename("id")
    # Most IDs are ASCII without spaces or quotes, and one look at all their bytes shows it.
    joined = ids.str.join("").cast(pl.Binary).item()
    if np.frombuffer(joined, np.int8).min(initial=127) > ord('"'):
        return ids
    invisible = r"[\p{Cf}\p{Cc}--\s]"
    visible = ids.str.normalize("NFKC").str.replace_all(invisible, "").str.strip_chars()
    # Exports keep a spreadsheet from dropping zeros by writing ="007".
    return visible.str.replace(r'^="(.*)"$', "$1")


def normalise_id(text: str) -> str:
    """Return the spelling under which an ID is stored. It keeps any leading zeros."""
    return str(normalise_ids(pl.Series([text])).item())


def check_upright(grid: Grid) -> None:
    """Refuse a table that lists genes or the like down its first column, and samples across."""
    first, *others = grid.names[:HEAD_COLUMNS] or [""]
    has_id = any(is_id_name(name) and not is_feature_name(name) for name in others)
    has_samples = len(others) > 2 and 2 * sum(map(has_digit, others)) > len(others)
    if is_feature_name(first) and has_samples and not has_id:
        raise InputError(
            f"{grid.source} seems to have one row per {first!r} and one column per record: set "
            f'transposed = true in its description or, if the rows are the records, id = "{first}".'
        )


def find_name_column(grid: Grid) -> int:
    """Return the position of the column that names the measurements of a transposed table.

    It is the first, unless that one is evidently a record and another is named like "gene".
    """
    if not grid.head or not has_digit(grid.names[0]) or not is_number(grid.head[0][0]):
        return 0
    named = [at for at, name in enumerate(grid.names) if is_feature_name(name)]
    return min(named, key=lambda at: is_id_name(grid.names[at]), default=0)


def find_id_column(grid: Grid, wanted: str | None) -> int:
    """Return the position of the ID column, by the rules that docs/tables.md lists."""
    names = grid.names
    if len(names) < 2:
        raise InputError(f"{grid.source} has no table in it: it needs IDs and another column.")
    position = names.find(wanted or "id")
    if position is not None:
        return position
    if wanted:
        raise InputError(f"{grid.source} has no ID column {wanted!r}, only {listing(names)}.")

    def cells(position: int) -> list[str]:
        return [row[position].strip() for row in grid.head if any(row[position : position + 1])]

    def holds_labels(position: int) -> bool:
        return _are_distinct(cells(position)) and not any(map(is_number, cells(position)))

    holds_whole_numbers = all(cell.isdecimal() for cell in cells(0))
    named = [at for at, name in enumerate(names[:HEAD_COLUMNS]) if is_id_name(name)]
    # An ID that is the same in every row is that of the study, not of a record.
    varying = [at for at in named if len(set(cells(at))) > 1] or named
    if 0 in varying or (is_unnamed(names[0]) and not holds_whole_numbers):
        return 0
    distinct = [at for at in named if _are_distinct(cells(at))]
    if len(distinct) == 1 and (0 not in named or distinct == varying[:1]):
        return distinct[0]
    if len(varying) == 1 and 0 in named:
        return varying[0]
    numeric = [is_number(name) for name in names[:HEAD_COLUMNS]]
    if not is_unnamed(names[0]) and (all(numeric[1:]) or (any(numeric) and names[0][-1].isdigit())):
        raise InputError(
            f"{grid.source} seems to have no column names: add a row of them on top, or pass --id."
        )
    if not distinct:
        # Row numbers come last, because they may link records by position alone.
        is_counter = is_counter_name(names[0]) and holds_whole_numbers
        if (is_unnamed(names[0]) or is_counter) and holds_labels(1):
            return 1
        if holds_whole_numbers and is_unnamed(names[0]):
            return 0
        if holds_labels(0) or (holds_whole_numbers and not is_counter and _are_codes(cells(0))):
            return 0
    raise InputError(
        f"{grid.source} has no obvious ID column among {listing(names)}: pass --id, or set id in "
        "its description." + _LONG_HINT * (not distinct and not _are_distinct(cells(0)))
    )


def _are_codes(digits: list[str]) -> bool:
    """Say whether whole numbers are a run, or long and all of one length, unlike measurements."""
    lengths, numbers = set(map(len, digits)), list(map(float, digits))
    if not _are_distinct(digits):
        return False
    return max(numbers) - min(numbers) < 2 * len(digits) or (len(lengths) == 1 and min(lengths) > 2)


def _are_distinct(cells: list[str]) -> bool:
    """Say whether nearly all cells differ. A few repeated IDs get a message of their own."""
    return len(set(cells)) > 0.9 * len(cells)


@dataclass
class RowIds:
    """Holds the ID of every row of a source, whether or not the row is a record."""

    source: str
    place: str  # Messages call a row by this word.
    ids: pl.Series
    lines: NDArray[Any]

    def where(self, rows: NDArray[Any]) -> str:
        return f"{self.place}{'s' * (len(rows) > 1)} {listing(self.lines[rows].tolist())}"

    def check_spelling(self, *, encoding_is_guessed: bool) -> None:
        """Refuse IDs that were altered on their way here, since they would quietly fail to link."""
        with_plus = self.ids.str.contains("+", literal=True).arg_true().to_numpy()
        is_rounded = self.ids.gather(with_plus).str.contains(
            r"^-?\d([.,]\d+)?[eE]\+(0[7-9]|[1-9]\d)$"
        )
        if len(rounded := with_plus[is_rounded.to_numpy()][:1]):
            raise InputError(
                f"{self.source} has the ID {self.ids[int(rounded[0])]!r} in {self.where(rounded)}, "
                "which lost digits when it was stored as a number: export the IDs as text."
            )
        if encoding_is_guessed:
            accented = self.ids.str.contains(r"[^\x00-\x7f]").arg_true().to_numpy()[:1]
            if len(accented):
                raise InputError(
                    f"{self.source} is not UTF-8, so the ID {self.ids[int(accented[0])]!r} in "
                    f'{self.where(accented)} may be misread: set text_encoding = "cp1252" (or its '
                    "real encoding) in its description, or save it as CSV UTF-8."
                )

    def apply_pattern(self, pattern: str, kept: NDArray[np.bool_]) -> None:
        """Replace each ID by the pattern's first group in it, or else by the whole match."""
        try:
            whole = self.ids.str.extract(pattern, 0)
            shared = self.ids.str.extract(pattern, 1).fill_null(whole).fill_null("")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"The id_pattern {pattern!r} is not a regular expression.") from error
        if len(unmatched := np.flatnonzero(kept & (shared == "").to_numpy())):
            shown = listing(self.ids.gather(unmatched).to_list())
            raise InputError(
                f"The id_pattern {pattern!r} finds no ID in {shown} "
                f"({self.source}, {self.where(unmatched)})."
            )
        self.ids = shared

    def distinct_hashes(self, kept: NDArray[np.bool_]) -> NDArray[np.uint64]:
        """Return a hash of each kept ID, and refuse an ID that is repeated."""
        hashes = hash_ids(self.ids)[kept]
        ordered = np.sort(hashes)
        if len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
            suspects = np.flatnonzero(kept)[np.isin(hashes, shared)]
            ids = self.ids.gather(suspects)
            repeated = ids.filter(ids.is_duplicated())
            if len(repeated):
                where = self.where(suspects[(ids == repeated[0]).to_numpy()])
                others = repeated.n_unique() - 1
                raise InputError(
                    f"{self.source} has the ID {listing([repeated[0]])} in {where}"
                    + (f", and repeats {others:,} more" if others else "")
                    + ": each record needs an ID of its own."
                    + _LONG_HINT * (self.place != "column")
                )
        return hashes
