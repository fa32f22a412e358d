"""Decides how the cells of each column are to be read as numbers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from clearradius_shared.errors import InputError

from ..description import Description
from ..encoding import Encoding
from ..limits import check_limit
from ..names import listing
from ..records import Records
from .contents import Contents, WordGroup, count_contents
from .kinds import FLAGS, column_units, detect_type
from .roles import ColumnType
from .scales import known_scale

# A column of each kind takes its values from these kinds of word.
_ACCEPTED = {
    "numeric": ("numeric", "bound", "grouped", "below", "above"),
    "boolean": ("boolean", "numeric"),
    "ordinal": ("numeric",),
    "date": ("date",),
}


@dataclass(frozen=True)
class Reading:
    """Says how to turn the cells of one column into numbers."""

    kind: str  # This is a feature's kind, or "text" for a column that cannot be used.
    levels: tuple[str, ...] = ()  # If there are levels, a cell stands for its place among them.
    accepted: tuple[str, ...] = ()  # Otherwise, words of these kinds have a value.
    units: tuple[str, ...] = ("",)
    second: bool = False  # This says which of the two values of a doubtful cell holds.
    is_censored: bool = False  # Some cells only say that they are beyond a limit of detection.
    limits: tuple[float, float] | None = None  # These values stand in for such cells.
    detail: str = ""

    @property
    def is_ticks(self) -> bool:
        """Whether the column holds a tick for yes and a blank for no."""
        return self.kind == "boolean" and "" in self.levels


@dataclass
class _Convention:
    """Holds a choice between two spellings, such as the decimal mark."""

    key: str  # The description sets it under this key.
    options: tuple[str, str]
    kinds: tuple[str, ...]  # It applies to words of these kinds.
    declared: str | None
    usual: str | None  # This holds for a column that does not show it.

    def shown(self, *columns: Contents) -> set[str]:
        forms = {g.form for column in columns for g in column.groups if g.kind in self.kinds}
        named = zip(("first", "second"), self.options, strict=True)
        return {option for form, option in named if form in forms}

    def learn(self, columns: list[Contents], earlier: str | None) -> None:
        shown = self.shown(*columns)
        if self.usual is None and len(shown) < 2:
            self.usual = shown.pop() if shown else earlier


class ColumnReader:
    """Decides on columns one at a time. Those under `used` show how the table spells things."""

    def __init__(
        self,
        records: Records,
        description: Description,
        types: Mapping[int, ColumnType],
        used: Collection[int],
        earlier: Encoding | None = None,
    ) -> None:
        self._records, self._types = records, types
        not_numbers = [
            at
            for at, given in types.items()
            if given.levels or given.kind in ("category", "date", "ordinal")
        ]
        self._contents = count_contents(records, not_numbers)
        number_kinds = ("numeric", "bound", "grouped")
        self._decimal = _Convention(
            "decimal", (".", ","), number_kinds, description.decimal, records.decimal
        )
        self._date_order = _Convention(
            "date_order", ("dmy", "mdy"), ("date",), description.date_order, None
        )
        showing = [self._contents[at] for at in used if at in self._contents]
        self._decimal.learn(showing, earlier.decimal if earlier else None)
        self._date_order.learn(showing, earlier.date_order if earlier else None)
        self.decimal = description.decimal or self._decimal.usual
        self.date_order = description.date_order or self._date_order.usual

    def read(self, at: int) -> Reading | None:
        """Return the reading of a column, or None if it holds plain numbers that need none."""
        if (column := self._contents.get(at)) is None:
            return None
        records, name = self._records, self._records.names[at]
        given = self._types.get(at, ColumnType())
        if given.kind is None:
            given = detect_type(name, column, records.count, records.decimal)
        kind, levels = str(given.kind), given.levels
        if kind == "text":
            return Reading(kind, detail="free text, or too many different values")
        if kind == "category":
            levels = levels or column.levels()
            check_limit(f"{records.source} ({name!r})", "categories in a column", len(levels))
            return Reading(kind, levels, detail=listing(levels))
        if kind == "ordinal" and not levels and column.count("word") > column.plain:
            levels = known_scale(set(column.levels()))
            if not levels:
                raise InputError(
                    f"The order of the levels of {name!r} in {records.source} is not known: list "
                    'them under [types], lowest first, like ["low", "medium", "high"].'
                )
        if levels and kind == "boolean":
            no = repr(levels[0]) if levels[0] else "a blank"
            return Reading(kind, levels, detail=f"{levels[1]!r} is yes and {no} is no")
        if levels:
            return Reading(kind, levels, detail=f"from the lowest: {listing(levels, 7)}")
        return self._values(name, column, kind, given.limits)

    def _values(
        self, name: str, column: Contents, kind: str, limits: tuple[float, float] | None
    ) -> Reading:
        accepted, units, details = _ACCEPTED[kind], column_units(name, column), []
        # Beside 1037.12, a cell like 1.037.125 is a number that a spreadsheet has damaged.
        if self._records.decimal == "." and any(number % 1 for number in column.numbers):
            accepted = tuple(word_kind for word_kind in accepted if word_kind != "grouped")
        censored = column.count("below", "above") if kind == "numeric" else 0
        if kind == "numeric" and units[1:]:
            is_flag = units[1] in FLAGS and (column.plain or units[2:])
            details.append(f"{'read without the flags' if is_flag else 'in'} {listing(units[1:])}")
        if kind == "numeric" and (bounds := column.count("bound")):
            details.append(f"{bounds:,} with <, > or + read as their limit")
        if censored:
            details.append(f"{censored:,} beyond a limit of detection put at that end of the range")
        for group in column.groups:
            if group.kind not in (*accepted, "unknown") or group.unit not in units:
                what = "the damaged number " * (group.kind in ("damaged", "grouped"))
                where = self._records.where(group.row)
                details.append(f"cannot read {what}{listing([group.example])} in {where}")
                break
        convention = self._date_order if kind == "date" else self._decimal
        second = self._choose(convention, name, column) == convention.options[1]
        detail = "; ".join(details)
        return Reading(kind, (), accepted, units, second, bool(censored), limits, detail)

    def _choose(self, convention: _Convention, name: str, column: Contents) -> str | None:
        """Return the option that holds for a column's doubtful cells, or refuse to guess."""
        doubts = [g for g in column.groups if g.kind in convention.kinds and g.form == "doubt"]
        if convention.declared or not doubts:
            return convention.declared
        shown = convention.shown(column)
        if len(shown) == 1:
            return shown.pop()
        if convention is self._decimal and not shown and self._has_decimal_points(column, doubts):
            return "."
        if convention.usual and not shown:
            return convention.usual
        first, second = convention.options
        raise InputError(
            f"{self._records.source}, {self._records.where(doubts[0].row)}: {doubts[0].example!r} "
            f'in the column {name!r} can be read in two ways, so set {convention.key} = "{first}" '
            f'or "{second}" in the table\'s description.'
        )

    def _has_decimal_points(self, column: Contents, doubts: list[WordGroup]) -> bool:
        """Say whether 1.234 stands beside 0.5, or all cells have three decimals and no comma."""
        if self._decimal.usual or any("," in group.example for group in doubts):
            return False
        if any(number % 1 > 0 for number in column.numbers):
            return True
        return self._records.separator != ";" and column.numbers <= {0}
