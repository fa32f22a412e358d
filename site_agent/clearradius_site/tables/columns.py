"""Decides what becomes of every column."""

from dataclasses import dataclass, field, replace
from typing import cast, get_args

import polars as pl

from clearradius_shared.errors import InputError

from .description import Description
from .encoding import ColumnsChanged, Encoding, Treatment
from .kinds import Convention, Judge, Reading
from .names import is_unnamed, listing
from .records import Records
from .spelling import labels
from .survey import survey


@dataclass
class Columns:
    """Columns go by their position among the records' cells."""

    used: list[int]
    readings: dict[int, Reading]  # of the used columns that are not just plain numbers
    described: list[int]
    aside: dict[int, tuple[str, str]]  # the kind, and why
    chosen: set[int]  # named by the owner, so never taken for a row number
    adjust: set[int] = field(default_factory=set)
    link: set[int] = field(default_factory=set)
    kinds: dict[int, str] = field(default_factory=dict)  # as the owner or an earlier table set them
    scales: dict[int, tuple[str, ...]] = field(default_factory=dict)
    treatments: dict[int, Treatment] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None


def plan_columns(records: Records, description: Description, earlier: Encoding | None) -> Columns:
    columns = _roles(records, description, earlier)
    kinds = columns.kinds
    used = set(columns.used)
    declared = [column for column, kind in kinds.items() if kind in ("category", "date", "ordinal")]
    contents = {at: column for at, column in survey(records, declared).items() if at in used}
    decimal = Convention(
        "decimal", (".", ","), ("numeric", "bound"), description.decimal, records.decimal
    )
    date_order = Convention("date_order", ("dmy", "mdy"), ("date",), description.date_order, None)
    decimal.learn(list(contents.values()), earlier.decimal if earlier else None)
    date_order.learn(list(contents.values()), earlier.date_order if earlier else None)
    judge = Judge(
        records.source, records.count, records.where, decimal, date_order, records.separator
    )
    known: dict[int | None, list[str]] = {}
    for feature in earlier.features if earlier else ():
        if feature.level is not None:
            known.setdefault(records.names.find(feature.column), []).append(feature.level)
    for at in sorted(contents):
        reading = judge.read(
            records.names[at], contents[at], kinds.get(at), columns.scales.get(at, ())
        )
        if reading.kind == "text":
            columns.aside[at] = ("text", reading.detail)
        else:
            columns.readings[at] = replace(reading, levels=tuple(known.get(at, reading.levels)))
    columns.used = [at for at in columns.used if at not in columns.aside]
    columns.decimal = decimal.declared or decimal.usual
    columns.date_order = date_order.declared or date_order.usual
    return columns


def _roles(records: Records, description: Description, earlier: Encoding | None) -> Columns:
    """The columns as the description or an earlier table has them, and their given kinds."""
    names = records.names

    def find(wanted: list[str], key: str) -> list[int]:
        found = {name: names.find(name) for name in wanted}
        missing = [name for name, at in found.items() if at is None and name != records.id_column]
        # Later records may well lack an outcome.
        if missing and not earlier:
            raise InputError(
                f"{records.source} has no column {listing(missing)}, which its description "
                f"lists under {key}."
            )
        return [at for at in found.values() if at is not None]

    survival = description.survival
    outcomes = find(
        [survival.time, survival.event, *survival.adjust] if survival else [], "[survival]"
    )
    described = sorted({*find(description.describe, "describe"), *outcomes})
    link = set(find(list(description.link.values()), "[link]"))
    adjust = set(find(list(earlier.adjust) if earlier else description.adjust, "adjust"))
    kinds: dict[int, str] = {}
    scales: dict[int, tuple[str, ...]] = {}
    treatments: dict[int, Treatment] = {}
    if earlier:
        wanted = {feature.column: feature.kind for feature in earlier.features}
        if missing := [name for name in wanted if names.find(name) is None]:
            raise ColumnsChanged(f"{records.source} lacks {listing(missing)}, used before.")
        kinds = dict(zip(find(list(wanted), "use"), wanted.values(), strict=True))
        used, chosen, why = list(kinds), set(kinds), "not used before"
        if len(used) < len(wanted):
            raise ColumnsChanged(f"{records.source} has one column for two that were used before.")
        scales = dict(
            zip(find(list(earlier.ordinals), "types"), earlier.ordinals.values(), strict=True)
        )
    else:
        patterns = [name for name in description.types if "*" in name and names.find(name) is None]
        # A longer pattern overrules a shorter one, and a column's own name overrules both.
        types = {
            at: description.types[name]
            for name in sorted(patterns, key=len)
            for at in names.matching(name)
        }
        named = {
            at: said
            for name, said in description.types.items()
            if name not in patterns
            for at in find([name], "types")
        }
        for at, said in (types | named).items():
            if isinstance(said, list):
                kinds[at] = "ordinal"
                scales[at] = tuple(
                    pl.select(labels(pl.lit(pl.Series(said, dtype=pl.String)))).to_series()
                )
            elif said in get_args(Treatment):
                treatments[at] = cast(Treatment, said)
                if at in named:
                    kinds[at] = "numeric"
            else:
                kinds[at] = said
        listed = set(find(description.use or [], "use"))
        chosen, why = listed | set(named) | adjust, "left out by the description"
        left_out = {*described, *link, *find(description.ignore, "ignore")}
        offered = range(len(names)) if description.use is None else sorted(listed)
        used = sorted({at for at in offered if at not in left_out} | adjust)
    aside = dict.fromkeys(set(range(len(names))).difference(used, described, link), ("unread", why))
    for at in used:
        if at not in chosen and is_unnamed(names[at]):
            aside[at] = ("unread", "it has no name")
    used = [at for at in used if at not in aside]
    return Columns(used, {}, described, aside, chosen, adjust, link, kinds, scales, treatments)
