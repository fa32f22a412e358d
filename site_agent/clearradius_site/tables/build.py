"""From records to a `Table`."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from .cells import Cells, Matrix
from .columns import Columns, plan_columns
from .convert import Converter
from .described import described_frame
from .description import Description, Survival
from .encoding import Encoding, Feature, Kind
from .limits import check_limit
from .names import is_counter_name, is_id_name, listing
from .notes import Action, ColumnNote
from .people import people_frame
from .records import Records
from .spool import Spool
from .statistics import Slabs, measure, representative_rows, slab_rows
from .table import Table
from .values import Values, no_values, write_values


class _Slot(NamedTuple):
    """Where a feature comes from."""

    column: int
    level: int = -1  # for a category


def build_table(
    name: str,
    records: Records,
    description: Description,
    encoding: Encoding | None,
    scratch: Path | None,
) -> Table:
    columns = plan_columns(records, description, encoding)
    described = described_frame(records, {at: records.names[at] for at in columns.described})
    slots = []
    for at in columns.used:
        if (
            at in columns.readings
            and columns.readings[at].kind == "category"
            and columns.readings[at].levels
        ):
            slots += [_Slot(at, level) for level in range(len(columns.readings[at].levels))]
        else:
            slots.append(_Slot(at))
    check_limit(records.source, "features", len(slots))

    with closing(Spool(scratch)) as converted:
        blocks: Iterable[Cells] = records
        stray = np.zeros(len(records.names), np.int64)
        if columns.readings:
            convert = Converter(columns.readings, len(records.names))
            for cells in records:
                converted.append(Cells(convert(cells)))
            blocks, stray = converted, convert.stray
        screen = True
        if encoding is None:
            encoding, slots, screen = _fit(records, columns, blocks, slots)
        values = (
            write_values(_slabs(blocks, slots), records.count, encoding, scratch, screen=screen)
            if slots
            else no_values(records.count)
        )

    table = Table(
        name=name,
        id_column=records.id_column,
        ids=records.ids,
        values=values.matrix,
        present=values.present,
        wild=values.wild,
        described=described,
        encoding=encoding,
        notes=_notes(records, columns, encoding, slots, values, stray.tolist()),
        complete=not values.gaps_by_feature.any(),
        scratch=scratch,
        people=people_frame(records.people, records.source, columns.date_order),
        survival=_survival(records, description.survival),
    )
    if not described.width:
        table.require_features(records.source)
    return table


def _survival(records: Records, said: Survival | None) -> Survival | None:
    """Return the outcome's columns as the table spells them, or None if later records lack one."""
    if said is None:
        return None
    found = [records.names.find(name) for name in (said.time, said.event, *said.adjust)]
    if None in found:
        return None
    time, event, *adjust = (records.names[at] for at in found if at is not None)
    return Survival(time, event, tuple(adjust))


def _slabs(blocks: Iterable[Cells], slots: list[_Slot]) -> Slabs:
    """The features' raw values, with categories spread over 0/1 features."""
    columns = np.array([slot.column for slot in slots])
    levels = np.array([slot.level for slot in slots])
    one_hot, step = np.flatnonzero(levels >= 0), slab_rows(len(slots))

    def slabs() -> Iterator[Matrix]:
        for numbers, _ in blocks:
            as_it_is = not len(one_hot) and np.array_equal(columns, np.arange(numbers.shape[1]))
            for start in range(0, len(numbers), step):
                slab = numbers[start : start + step]
                slab = slab if as_it_is else slab.take(columns, axis=1)
                if len(one_hot):
                    codes = slab[:, one_hot]
                    slab[:, one_hot] = (codes == levels[one_hot]) + 0 * codes  # NaN stays NaN
                yield slab

    return slabs


def _fit(
    records: Records, columns: Columns, blocks: Iterable[Cells], slots: list[_Slot]
) -> tuple[Encoding, list[_Slot], bool]:
    """The encoding, the slots that it keeps, and whether they hold wild values."""
    features, kept, had_wild = [], [], False
    if slots:
        found = measure(representative_rows(_slabs(blocks, slots), records.count, records.hashes))
        exponents = np.frexp(found.most - found.least)[1]
        units = np.ldexp(1.0, np.where(np.abs(exponents) > 30, exponents, 0))
        measured = zip(slots, units.tolist(), *(part.tolist() for part in found), strict=True)
        for slot, unit, offset, least, most, reach, is_binary, is_serial, is_wild in measured:
            name, reading = records.names[slot.column], columns.readings.get(slot.column)
            kind = reading.kind if reading else "numeric"
            if least != least:
                columns.aside[slot.column] = (kind, (reading and reading.detail) or "no values")
            elif most - least <= 1e-15 * abs(offset):
                columns.aside[slot.column] = (kind, "the same value throughout")
            elif (
                is_serial
                and slot.column not in columns.chosen
                and _counts_rows(name, slot.column, most - least, records.count)
            ):
                columns.aside[slot.column] = (kind, "a row number or another ID")
            else:
                level = reading.levels[slot.level] if reading and slot.level >= 0 else None
                kind = (
                    "boolean"
                    if is_binary and kind == "numeric" and slot.column not in columns.treatments
                    else kind
                )
                label = name if level is None else f"{name}={level}"
                features.append(
                    Feature(label, name, cast(Kind, kind), offset, unit, least, most, reach, level)
                )
                kept.append(slot)
                had_wild |= is_wild
    kinds = {slot.column: feature.kind for slot, feature in zip(kept, features, strict=True)}
    names = records.names
    encoding = Encoding(
        tuple(features),
        columns.decimal,
        columns.date_order,
        ordinals={
            names[at]: reading.levels
            for at, reading in columns.readings.items()
            if kinds.get(at) == "ordinal" and reading.levels
        },
        treatments={
            names[at]: said
            for at, said in sorted(columns.treatments.items())
            if kinds.get(at) == "numeric"
        },
        adjust=tuple(names[at] for at in kinds if at in columns.adjust),
    )
    return encoding, kept, had_wild


def _counts_rows(name: str, column: int, span: float, records: int) -> bool:
    """Whether a column of whole numbers that never repeat is no measurement."""
    return is_id_name(name) or (is_counter_name(name) and column < 2 and span < 3 * records)


def _notes(
    records: Records,
    columns: Columns,
    encoding: Encoding,
    slots: list[_Slot],
    values: Values,
    stray: list[int],
) -> tuple[ColumnNote, ...]:
    names = records.names
    notes = {at: ColumnNote(names[at], "text", "link") for at in columns.link}
    notes |= {at: ColumnNote(names[at], "text", "described") for at in columns.described}
    for at, (kind, why) in columns.aside.items():
        notes[at] = ColumnNote(names[at], kind, "set aside", detail=why)
    counts = values.gaps_by_feature.tolist(), values.wild_by_feature.tolist()
    for (at, level), feature, gaps, wild in zip(slots, encoding.features, *counts, strict=True):
        if level <= 0:
            reading = columns.readings.get(at)
            detail = (reading.detail or listing(reading.levels)) if reading else ""
            if wild:
                accepted = f"accepted values run from {feature.least:g} to {feature.most:g}"
                detail = "; ".join(filter(None, [detail, accepted * (feature.kind != "date")]))
            blank = gaps - wild - stray[at]
            action: Action = "adjusted for" if at in columns.adjust else "used"
            notes[at] = ColumnNote(names[at], feature.kind, action, blank, stray[at], wild, detail)
    ordered = [notes[at] for at in range(len(names))]
    if records.ids is not None:
        ordered.insert(0, ColumnNote(records.id_column, "text", "id", detail=records.id_detail))
    return tuple(ordered)
