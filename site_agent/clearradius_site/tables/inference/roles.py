"""Gives every column its role, as the description or an earlier table has it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, cast, get_args

import polars as pl

from clearradius_shared.errors import InputError

from ..description import Description
from ..encoding import ColumnsChanged, Encoding, Treatment
from ..names import is_total_name, is_unnamed, listing, name_key
from ..records import Records
from ..spelling import labels


class ColumnType(NamedTuple):
    """Holds what is known of a column before its cells are looked at."""

    kind: str | None = None
    levels: tuple[str, ...] = ()
    treatment: Treatment | None = None
    limits: tuple[float, float] | None = None  # These values stand in for <LOD and >ULOQ.


@dataclass
class Roles:
    """Lists the columns in each role, by their position among the records' cells."""

    used: list[int]  # These become features. They include the columns under `adjust`.
    adjust: set[int]
    described: list[int]
    link: dict[str, int]
    types: dict[int, ColumnType]
    chosen: set[int]  # The owner named these, so they are never taken for row numbers or IDs.
    aside: dict[int, tuple[str, str]] = field(default_factory=dict)  # Each has a kind and a reason.


def assign_roles(records: Records, description: Description, earlier: Encoding | None) -> Roles:
    names = records.names

    def find(wanted: Iterable[str], key: str) -> set[int]:
        found = {name: names.find(name) for name in wanted if not names.is_pattern(name)}
        known = {records.id_column, *(records.ignorable if key == "ignore" else ())}
        absent = [name for name, at in found.items() if at is None]
        # Later records may well lack an outcome.
        if absent and not earlier:
            keys = set(map(name_key, known))
            if absent := [name for name in absent if name_key(name) not in keys]:
                raise InputError(
                    f"{records.source} has no column {listing(absent)}, which its description "
                    f"lists under {key}."
                )
        return set(names.assign(dict.fromkeys(wanted)))

    outcome = description.survival
    described = find(description.describe, "describe")
    described |= find(
        [outcome.time, outcome.event, *outcome.adjust] if outcome else [], "[survival]"
    )
    linking = find(description.link.values(), "[link]")
    link = {
        key: at for key, name in description.link.items() if (at := names.find(name)) is not None
    }
    find(description.missing, "[missing]")
    typed = find([name for name in description.types if not names.is_pattern(name)], "types")
    types = {
        at: _declared_type(setting, is_named=at in typed)
        for at, setting in names.assign(description.types).items()
    }
    if earlier:
        used_before = _earlier_types(records, earlier)
        types |= used_before
        used, chosen, why = list(used_before), set(used_before), "not used before"
        adjust = find(earlier.adjust, "adjust")
    else:
        adjust, listed = find(description.adjust, "adjust"), find(description.use or [], "use")
        offered = set(range(len(names))) if description.use is None else listed
        used = sorted(offered - described - linking - find(description.ignore, "ignore") | adjust)
        chosen, why = listed | typed | adjust, "left out by the description"
    aside = dict.fromkeys(set(range(len(names))).difference(used, described, linking), why)
    aside |= {at: "it has no name" for at in used if at not in chosen and is_unnamed(names[at])}
    last = len(names) - 1
    if (
        description.transposed
        and last in used
        and last not in chosen
        and is_total_name(names[last])
    ):
        aside[last] = "a total of the other rows"
    return Roles(
        [at for at in used if at not in aside],
        adjust,
        sorted(described),
        link,
        types,
        chosen,
        {at: ("unread", reason) for at, reason in aside.items()},
    )


def _declared_type(setting: str | list[str], *, is_named: bool) -> ColumnType:
    if isinstance(setting, list):
        return ColumnType(
            "ordinal", tuple(pl.select(labels(pl.lit(pl.Series(setting)))).to_series())
        )
    if setting in get_args(Treatment):
        # A treatment that is set by a pattern holds only for the columns that do hold numbers.
        return ColumnType("numeric" if is_named else None, treatment=cast(Treatment, setting))
    return ColumnType(setting)


def _earlier_types(records: Records, earlier: Encoding) -> dict[int, ColumnType]:
    """Return the types of the columns that an earlier table used, in the order of its features."""
    by_name: dict[str, ColumnType] = {}
    for feature in earlier.features:
        name = feature.column
        if feature.level is None:
            levels = earlier.ordinals.get(name) or earlier.marks.get(name, ())
        else:
            levels = (*by_name.get(name, ColumnType()).levels, feature.level)
        by_name[name] = ColumnType(feature.kind, levels, limits=(feature.least, feature.most))
    found = {name: records.names.find(name) for name in by_name}
    if absent := [name for name, at in found.items() if at is None]:
        raise ColumnsChanged(f"{records.source} lacks {listing(absent)}, used before.")
    types = {at: by_name[name] for name, at in found.items() if at is not None}
    if len(types) < len(by_name):
        raise ColumnsChanged(f"{records.source} has one column for two that were used before.")
    return types
