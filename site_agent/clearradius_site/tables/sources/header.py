"""Finds the row of column names below any titles, comments and export details."""

from collections.abc import Sequence
from itertools import takewhile

from ..names import has_digit, is_id_name, name_key
from .grid import HEAD_COLUMNS, HEAD_ROWS, is_number

Row = Sequence[str]

# Exports may put a few hundred lines of details above the header.
SEARCHED_ROWS = 4 * HEAD_ROWS


def is_marked(first_cell: str) -> bool:
    """Say whether a row starts with one of the signs that exports put before their comments."""
    return first_cell.lstrip('" ').startswith(("#", "!"))


def names_an_id(row: Row, id_column: str | None) -> bool:
    """Say whether a row holds the ID column's name, or a likely one."""
    wanted = name_key(id_column or "id")
    return any(name_key(cell) == wanted or is_id_name(cell) for cell in row[:HEAD_COLUMNS])


def find_header(rows: Sequence[Row], id_column: str | None) -> int:
    """Return the index of the row that holds the column names."""
    filled = [len(row) - row.count("") for row in rows]
    half = max(filled) / 2
    candidates = [
        at
        for at, row in enumerate(rows)
        if filled[at] >= max(half, 1) and (any(row[1:]) or half < 1)
    ]
    candidates = candidates[_comments([rows[at] for at in candidates], id_column) :] or [0]
    wanted = name_key(id_column or "id")
    for at in candidates[:20]:
        if filled[at] > half and wanted in map(name_key, rows[at][:3]):
            return at
    header = candidates[0]
    for below in candidates[1:HEAD_ROWS]:
        names = rows[header]
        # Column names may leave out the one over the row names.
        named = filled[header] + (names[0] == "" or len(rows[below]) > len(names))
        is_detail = names[0].startswith(("# ", "##")) or names[0].endswith(":")
        if _has_number(rows[below]) or not (is_detail or filled[below] > named):
            break
        header = below
    # Lines like "Exported,2024-01-31" are as wide as a narrow table, but a gap follows them.
    gap = next((at for at in range(header, min(20, len(rows) - 2)) if not filled[at]), 0)
    if gap and max(filled[:gap]) == 2 <= filled[gap + 1]:
        starts_table = not _has_number(rows[gap + 1]) and _has_number(rows[gap + 2])
        if starts_table and not names_an_id(rows[header], id_column):
            return gap + 1
    return header


def _comments(rows: Sequence[Row], id_column: str | None) -> int:
    """Count the marked rows at the top, unless the header is one of them, as "#OTU ID" is."""
    marked = list(takewhile(lambda row: is_marked(row[0]), rows))
    if not marked or len(rows) < len(marked) + 2:
        return 0
    first, second = rows[len(marked) : len(marked) + 2]
    names_id = names_an_id(first[:3], id_column) and not names_an_id(second[:3], id_column)
    is_above_numbers = all(first) and not _has_number(first) and _has_number(second)
    is_header = names_id or (is_above_numbers and not has_digit(first[0]))
    return len(marked) if is_header else 0


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))
