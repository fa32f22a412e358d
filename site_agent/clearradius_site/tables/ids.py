"""Record IDs: which column holds them, how they are spelled, and which rows are records."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

from .grid import HEAD_COLUMNS, Grid, is_number
from .hashing import hash_ids
from .names import is_counter_name, is_id_name, is_unnamed, listing

_TOTAL = re.compile(
    r"(grand )?totals?|sum|mean|average|median|summe|gesamt|mittelwert|totaal|moyenne", re.I
)


def normalise_ids(ids: pl.Series) -> pl.Series:
    ids = ids.fill_null("").rename("id")
    # Most IDs are ASCII without spaces or quotes, and one look at all their bytes shows it.
    joined = ids.str.join("").cast(pl.Binary).item()
    if np.frombuffer(joined, np.int8).min(initial=127) > ord('"'):
        return ids
    visible = ids.str.normalize("NFKC").str.replace_all(r"[\p{Cf}\x00\x1a]", "").str.strip_chars()
    # Exports keep a spreadsheet from dropping zeros by writing ="007".
    return visible.str.replace(r'^="(.*)"$', "$1")


def normalise_id(text: str) -> str:
    """The spelling under which an ID is matched. Letter case and leading zeros count."""
    return str(normalise_ids(pl.Series([text])).item())


def find_id_column(grid: Grid, wanted: str | None) -> int:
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
    if is_id_name(names[0]) or (is_unnamed(names[0]) and not holds_whole_numbers):
        return 0
    named = [
        at
        for at, name in enumerate(names[:HEAD_COLUMNS])
        if is_id_name(name) and _are_distinct(cells(at))
    ]
    if len(named) == 1:
        return named[0]
    numeric = [is_number(name) for name in names[:HEAD_COLUMNS]]
    if not is_unnamed(names[0]) and (all(numeric[1:]) or (any(numeric) and names[0][-1].isdigit())):
        raise InputError(
            f"{grid.source} seems to have no column names: add a row of them on top, or pass --id."
        )
    if not named:
        # Row numbers come last, because they may link records by position alone.
        is_counter = is_counter_name(names[0]) and holds_whole_numbers
        if (is_unnamed(names[0]) or is_counter) and holds_labels(1):
            return 1
        if holds_whole_numbers and is_unnamed(names[0]):
            return 0
        if holds_labels(0) or (holds_whole_numbers and not is_counter and _are_codes(cells(0))):
            return 0
    raise InputError(
        f"{grid.source} has no obvious ID column among {listing(names)}: pass --id, "
        "or set id in its description."
    )


def _are_codes(digits: list[str]) -> bool:
    """Whole numbers that are a run, or long and all of one length, are not measurements."""
    lengths, numbers = set(map(len, digits)), list(map(float, digits))
    if not _are_distinct(digits):
        return False
    return max(numbers) - min(numbers) < 2 * len(digits) or (len(lengths) == 1 and min(lengths) > 2)


def _are_distinct(cells: list[str]) -> bool:
    """Nearly so: a few repeats are a fault in an ID column, and get their own message."""
    return len(set(cells)) > 0.9 * len(cells)


@dataclass
class Rows:
    """Every row of a source, and whether it is a record."""

    source: str
    place: str
    ids: pl.Series
    lines: NDArray[Any]

    def where(self, rows: NDArray[Any]) -> str:
        return f"{self.place}{'s' * (len(rows) > 1)} {listing(self.lines[rows].tolist())}"

    def records(self, empty: NDArray[np.bool_], id_name: str, units: bool) -> NDArray[np.bool_]:
        """False for empty rows, comments, repeated headers, units, totals and footnotes."""
        blank = (self.ids == "").to_numpy()
        kept: NDArray[np.bool_] = ~(blank & empty) & (self.ids != id_name).to_numpy()
        kept[empty] &= ~self.ids.filter(empty).str.starts_with("# ").to_numpy()
        rows = np.flatnonzero(kept)
        if units and len(rows):
            kept[rows[0]] = False
        plain_ids = len(rows) > 1 and " " not in self.ids[int(rows[len(rows) // 2 - 1])]
        for row in rows[:0:-1].flat:
            text = self.ids[int(row)]
            is_footnote = empty[row] and plain_ids and (" " in text or not re.search(r"\w", text))
            # SD is a statistic only below another; alone, it may be an ID.
            label = self.ids[int(row) - 1] if text.upper() == "SD" else text
            if not (is_footnote or _TOTAL.fullmatch(label.rstrip(":"))):
                break
            kept[row] = False
        if (blank & kept).any():
            where = self.where(np.flatnonzero(blank & kept))
            raise InputError(f"{self.source} has no ID in {where}.")
        return kept

    def extract(self, pattern: str, kept: NDArray[np.bool_]) -> None:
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

    def hashes(self, kept: NDArray[np.bool_]) -> NDArray[np.uint64]:
        """A hash of each kept ID, once they are known to be distinct."""
        hashes = hash_ids(self.ids)[kept]
        ordered = np.sort(hashes)
        if (ordered[1:] == ordered[:-1]).any():
            suspects = np.flatnonzero(kept)[
                np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]])
            ]
            ids = self.ids.gather(suspects)
            repeated = ids.filter(ids.is_duplicated())
            if len(repeated):
                where = self.where(suspects[(ids == repeated[0]).to_numpy()])
                others = repeated.n_unique() - 1
                raise InputError(
                    f"{self.source} has the ID {listing([repeated[0]])} in {where}"
                    + (f", and repeats {others:,} more" if others else "")
                    + ": each record needs an ID of its own."
                )
        return hashes


def check_spelling(grid: Grid, rows: Rows) -> None:
    """An ID in a misread code page would quietly fail to link."""
    if grid.file and grid.file.assumed:
        accented = rows.ids.str.contains(r"[^\x00-\x7f]").arg_true().to_numpy()
        if len(accented):
            raise InputError(
                f"{grid.source} is not UTF-8, so the ID {rows.ids[int(accented[0])]!r} in "
                f'{rows.where(accented[:1])} may be misread: set text_encoding = "cp1252" (or its '
                "real encoding) in its description, or save it as CSV UTF-8."
            )
