"""Decides how each surveyed column is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from clearradius_shared.errors import InputError

from .grid import cell_text
from .limits import check_limit
from .names import is_id_name, listing, name_key
from .scales import known_scale
from .survey import Contents, Group

MOST_CATEGORIES = 100  # unless the description says that a column is categories
_COMMENTS = re.compile(r"(.*[\W_])?(comments?|notes?|remarks?|free[\W_]?text)")


@dataclass(frozen=True)
class Reading:
    kind: str = "numeric"  # or another feature kind, or "text"
    second: bool = False  # which of a doubtful cell's two values holds
    units: tuple[str, ...] = ("",)
    levels: tuple[str, ...] = ()
    detail: str = ""


@dataclass
class Convention:
    """A choice between two spellings, such as the decimal mark."""

    key: str  # in the description
    options: tuple[str, str]
    kinds: tuple[str, ...]  # of the words that it applies to
    declared: str | None
    usual: str | None  # for a column that does not show it

    def shown(self, *columns: Contents) -> set[str]:
        forms = {g.form for column in columns for g in column.groups if g.kind in self.kinds}
        named = zip(("first", "second"), self.options, strict=True)
        return {option for form, option in named if form in forms}

    def learn(self, columns: list[Contents], earlier: str | None) -> None:
        shown = self.shown(*columns)
        if self.usual is None and len(shown) < 2:
            self.usual = shown.pop() if shown else earlier


@dataclass
class Judge:
    source: str
    records: int
    where: Callable[[int], str]
    decimal: Convention
    date_order: Convention
    separator: str | None

    def read(
        self, name: str, column: Contents, kind: str | None, scale: tuple[str, ...]
    ) -> Reading:
        """Decide on a column, given any kind and ordered levels that are already set for it."""
        units = _units(name, column)
        levels = tuple(sorted(column.labels | {cell_text(x + 0.0) for x in column.numbers}))
        if kind in (None, "ordinal") and (scale := scale or known_scale(set(levels))):
            return Reading("ordinal", levels=scale)
        if kind == "ordinal" and column.count("word") > column.plain:
            raise InputError(
                f"The order of the levels of {name!r} in {self.source} is not known: list them "
                'under [types], lowest first, like ["low", "medium", "high"].'
            )
        if kind == "ordinal":
            return Reading(kind)
        kind = kind or self._kind(name, column, units, levels)
        if kind == "category":
            check_limit(f"{self.source} ({name!r})", "categories in a column", len(levels))
            return Reading(kind, levels=levels)
        if kind == "text":
            return Reading(kind, detail="free text, or too many different values")
        convention = self.date_order if kind == "date" else self.decimal
        details = [f"in {listing(units[1:])}"] if units[1:] and kind == "numeric" else []
        if kind == "numeric" and (bounds := column.count("bound")):
            details.append(f"{bounds:,} with < or > read as their limit")
        for group in column.groups:
            if group.kind not in (*ACCEPTED[kind], "unknown") or group.unit not in units:
                details.append(f"cannot read {listing([group.example])} in {self.where(group.row)}")
                break
        second = self._choose(convention, name, column) == convention.options[1]
        return Reading(kind, second, units, detail="; ".join(details))

    def _kind(
        self, name: str, column: Contents, units: tuple[str, ...], levels: tuple[str, ...]
    ) -> str:
        filled = column.plain + sum(g.cells for g in column.groups if g.kind != "unknown")
        numbers = sum(column.units()[unit] for unit in units)
        numbers += column.count("bound") if numbers else 0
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
        repeats = len(levels) <= min(
            MOST_CATEGORIES, max(2, (filled + column.count("unknown")) / 2)
        )
        sentences = sum(level.count(" ") for level in levels) >= 3 * len(levels)
        is_comment = _COMMENTS.fullmatch(name_key(name)) or (
            sentences and 2 * filled < self.records
        )
        if repeats and not is_comment and not (is_id_name(name) and len(levels) > 10):
            return "category"
        return kind if 2 * fitting > filled else "text"

    def _choose(self, convention: Convention, name: str, column: Contents) -> str | None:
        doubts = [g for g in column.groups if g.kind in convention.kinds and g.form == "doubt"]
        if convention.declared or not doubts:
            return convention.declared
        shown = convention.shown(column)
        if len(shown) == 1:
            return shown.pop()
        if convention is self.decimal and not shown and self._plainly_points(column, doubts):
            return "."
        if convention.usual and not shown:
            return convention.usual
        first, second = convention.options
        raise InputError(
            f"{self.source}, {self.where(doubts[0].row)}: {doubts[0].example!r} in the column "
            f'{name!r} can be read in two ways, so set {convention.key} = "{first}" or "{second}" '
            "in the table's description."
        )

    def _plainly_points(self, column: Contents, doubts: list[Group]) -> bool:
        """1.234 beside 0.5; or always three decimals, with no hint of a decimal comma."""
        if any("," in group.example for group in doubts):
            return False
        if self.decimal.usual is None and any(number % 1 > 0 for number in column.numbers):
            return True
        return self.decimal.usual is None and self.separator != ";" and column.numbers <= {0}


# The kinds of word that a column of each kind takes a value from.
ACCEPTED = {"numeric": ("numeric", "bound"), "boolean": ("boolean", "numeric"), "date": ("date",)}


def _units(name: str, column: Contents) -> tuple[str, ...]:
    """No unit, and the one that most cells or the column's name carry: 4 kg is not 4 g."""
    counts = column.units()
    if len(counts) == 1:
        return ("",)
    in_name = re.split(r"[\s()\[\]_,]+", name_key(name))
    carried = [unit for unit in counts if unit and 2 * counts[unit] > counts.total()]
    return ("", *(carried or sorted(unit for unit in counts if unit and unit in in_name[1:]))[:1])
