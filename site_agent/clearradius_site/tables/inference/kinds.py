"""Detects the kind of a column from what its cells hold."""

import re

from ..names import is_id_name, name_key
from ..spelling import YES, is_choice_list
from .contents import Contents
from .roles import ColumnType
from .scales import known_scale

MOST_CATEGORIES = 100  # A column with more levels is free text, unless it is typed as categories.
# A laboratory puts these after a result that is outside the normal range.
FLAGS = ("h", "l", "hh", "ll", "*", "**")

_TICKS = {*YES, "x", "✓", "✔", "checked", "ticked"}
_COMMENTS = re.compile(r"(.*[\W_])?(comments?|notes?|remarks?|free[\W_]?text)")
_STAGE = re.compile(r"\d\d?[a-f]\d?")


def detect_type(name: str, column: Contents, records: int, decimal: str | None) -> ColumnType:
    """Return a column's kind, with the levels that it has if those follow from the kind."""
    levels = column.levels()
    if scale := known_scale(set(levels)):
        return ColumnType("ordinal", scale)
    if levels == ("+", "-"):
        return ColumnType("boolean", ("-", "+"))
    if len(levels) == 1 and levels[0] in _TICKS and column.filled < records:
        return ColumnType("boolean", ("", levels[0]))
    repeats = len(levels) <= min(
        MOST_CATEGORIES, max(2, (column.filled + column.count("unknown")) / 2)
    )
    if repeats and _holds_codes(column, decimal):
        return ColumnType("category")
    return ColumnType(_kind(name, column, records, repeats))


def column_units(name: str, column: Contents) -> tuple[str, ...]:
    """Return the units that a column's numbers may carry, of which the first is no unit at all.

    The second is the one that most cells or the column's name carry, since 4 kg is not 4 g.
    """
    counts = column.units()
    units = sorted(filter(None, counts))
    if all(unit in FLAGS for unit in units):
        return ("", *units)
    in_name = re.split(r"[\s()\[\]_,]+", name_key(name))
    carried = [unit for unit in units if 2 * counts[unit] > counts.total()]
    return ("", *(carried or [unit for unit in units if unit in in_name[1:]])[:1])


def _holds_codes(column: Contents, decimal: str | None) -> bool:
    """Say whether cells that would pass for numbers are stages like 1A, or choices like 1,3."""
    if len(column.numbers) > 20 or any(number % 1 for number in column.numbers):
        return False
    words = {label for label in column.labels if label[:1].isdigit()}
    if words and all(map(_STAGE.fullmatch, words)):
        is_lettered = any(re.search("[ab]", word) for word in words)
        return is_lettered and 10 * column.plain < 9 * column.filled
    # Halves such as 1,5 and 2,5 are numbers, although they could be lists.
    last_parts = {word.split(",")[-1] for word in words}
    return decimal != "," and len(last_parts) > 1 and all(map(is_choice_list, words))


def _kind(name: str, column: Contents, records: int, repeats: bool) -> str:
    levels, filled = column.levels(), column.filled
    numbers = sum(column.units()[unit] for unit in column_units(name, column))
    numbers += column.count("damaged")
    numbers += column.count("bound", "below", "above") if numbers else 0
    dates, truths = column.count("date"), column.count("boolean")
    if truths and column.numbers <= {0, 1}:
        # A lone "no" among other words, or F among M, is a category.
        strays = filled - truths - column.plain
        if not strays or (strays == 1 and truths >= 10 and len(column.labels) > 2):
            return "boolean"
    kind, fitting = ("date", dates) if dates > numbers else ("numeric", numbers)
    if fitting >= filled - max(filled > 2, filled // 10) and (fitting or not filled):
        return kind
    # Many different numbers are measurements, however often "not tested" stands among them.
    if len(column.numbers) > max(10, len(column.labels)):
        return "numeric"
    if fitting > max(10, filled / 5) and len(levels) > min(fitting / 2, MOST_CATEGORIES) > 10:
        return kind
    is_prose = sum(level.count(" ") for level in levels) >= 3 * len(levels)
    is_comment = _COMMENTS.fullmatch(name_key(name)) or (is_prose and 2 * filled < records)
    if repeats and not is_comment and not (is_id_name(name) and len(levels) > 10):
        return "category"
    return kind if 2 * fitting > filled else "text"
