"""Builds a `Table` from records."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from .description import Description, Survival
from .encoding import ColumnsChanged, Encoding, Feature
from .inference.convert import Converter, with_limits
from .inference.described import described_frame
from .inference.features import Fitted, Origin, feature_batches, feature_origins, fit_features
from .inference.people import people_frame
from .inference.readings import ColumnReader, Reading
from .inference.roles import ColumnType, Roles, assign_roles
from .inference.values import Values, no_values, write_values
from .limits import check_limit
from .names import listing
from .notes import Action, ColumnNote
from .records import Records
from .records.cells import Cells
from .records.spool import Spool
from .table import Table

_AGE = re.compile(r"(.*[\W_])?age([\W_]+(years?|yrs?|at[\W_].*)\W?)?", re.I)


def build_table(
    name: str,
    records: Records,
    description: Description,
    earlier: Encoding | None,
    scratch: Path | None,
) -> Table:
    """Build a table with a new encoding, or with that of an earlier table."""
    missing = (earlier.missing if earlier else {}) | description.missing
    records.declare_missing(missing)
    roles = assign_roles(records, description, earlier)
    reader, readings = _read_columns(records, roles, description, earlier)
    origins = feature_origins(roles.used, readings)
    check_limit(records.source, "features", len(origins))
    # In a file that has nothing but ticks, a row without any is still a record's answer.
    only_ticks = all(at in readings and readings[at].is_ticks for at in roles.used)
    convert = Converter(
        readings, len(records.names), blank_rows_count=only_ticks and records.ids is not None
    )

    with closing(Spool(scratch)) as converted:
        for cells in records if readings else ():
            converted.append(Cells(convert(cells)))
        blocks: Iterable[Cells] = converted if readings else records
        if earlier:
            encoding, may_be_wild = earlier, True
        else:
            fitted = fit_features(records, roles, readings, blocks)
            roles.aside |= fitted.unusable
            encoding = _encoding(fitted, roles, readings, reader, missing)
            origins, may_be_wild = list(fitted.features), fitted.has_wild
        values = no_values(records.count)
        if origins:
            batches = feature_batches(blocks, origins)
            values = write_values(batches, records.count, encoding, scratch, screen=may_be_wild)
    _check_scales(records, encoding, values)

    table = Table(
        name=name,
        id_column=records.id_column,
        ids=records.ids,
        values=values.matrix,
        present=values.present,
        wild=values.wild,
        described=described_frame(records, roles, reader),
        encoding=encoding,
        notes=_notes(records, roles, readings, encoding, origins, values, convert.stray.tolist()),
        complete=not values.gaps_by_feature.any(),
        scratch=scratch,
        people=people_frame(records, roles, reader),
        survival=_survival(records, description.survival),
    )
    if not table.described.width:
        table.require_features(records.source)
    return table


def _read_columns(
    records: Records, roles: Roles, description: Description, earlier: Encoding | None
) -> tuple[ColumnReader, dict[int, Reading]]:
    """Return the readings of the used columns that need one, and set free text aside."""
    birth_date = [at for key, at in roles.link.items() if key == "birth_date"]
    types = dict.fromkeys(birth_date, ColumnType("date")) | roles.types
    reader = ColumnReader(records, description, types, roles.used + birth_date, earlier)
    readings = {}
    for at in sorted(roles.used):
        if (reading := reader.read(at)) and reading.kind == "text":
            roles.aside[at] = (reading.kind, reading.detail)
        elif reading:
            readings[at] = reading
    roles.used = [at for at in roles.used if at not in roles.aside]
    return reader, with_limits(records, readings)


def _encoding(
    fitted: Fitted,
    roles: Roles,
    readings: Mapping[int, Reading],
    reader: ColumnReader,
    missing: dict[str, list[str]],
) -> Encoding:
    by_column = {origin.column: feature for origin, feature in fitted.features.items()}

    def levels(kind: str) -> dict[str, tuple[str, ...]]:
        return {
            by_column[at].column: reading.levels
            for at, reading in readings.items()
            if at in by_column and reading.kind == kind and reading.levels
        }

    return Encoding(
        tuple(fitted.features.values()),
        reader.decimal,
        reader.date_order,
        ordinals=levels("ordinal"),
        treatments={
            by_column[at].column: given.treatment
            for at, given in sorted(roles.types.items())
            if given.treatment and at in by_column and by_column[at].kind == "numeric"
        },
        adjust=tuple(feature.column for at, feature in by_column.items() if at in roles.adjust),
        marks=levels("boolean"),
        missing=missing,
        codes=fitted.codes,
    )


def _check_scales(records: Records, encoding: Encoding, values: Values) -> None:
    """Refuse a column that is mostly far outside an earlier table's range, as in another unit."""
    changed = np.flatnonzero(values.far_by_feature > max(10, records.count / 2))
    if len(changed):
        names = [encoding.features[at].column for at in changed]
        raise ColumnsChanged(f"{records.source} has {listing(names)} on another scale than before.")


def _survival(records: Records, given: Survival | None) -> Survival | None:
    """Return the outcome's columns as the table spells them, or None if later records lack one."""
    if given is None:
        return None
    found = [records.names.find(name) for name in (given.time, given.event, *given.adjust)]
    if None in found:
        return None
    time, event, *adjust = (records.names[at] for at in found if at is not None)
    return Survival(time, event, tuple(adjust))


def _notes(
    records: Records,
    roles: Roles,
    readings: Mapping[int, Reading],
    encoding: Encoding,
    origins: list[Origin],
    values: Values,
    stray: list[int],
) -> tuple[ColumnNote, ...]:
    names = records.names
    notes = {at: ColumnNote(names[at], "text", "link") for at in roles.link.values()}
    notes |= {at: ColumnNote(names[at], "text", "described") for at in roles.described}
    for at, (kind, why) in roles.aside.items():
        notes[at] = ColumnNote(names[at], kind, "set aside", detail=why)
    counts = values.gaps_by_feature.tolist(), values.wild_by_feature.tolist()
    for (at, level), feature, gaps, wild in zip(origins, encoding.features, *counts, strict=True):
        if level <= 0:
            details = [readings[at].detail if at in readings else ""]
            details += _range_details(feature, encoding.codes.get(feature.column, []), wild)
            action: Action = "adjusted for" if at in roles.adjust else "used"
            blank, detail = gaps - wild - stray[at], "; ".join(filter(None, details))
            notes[at] = ColumnNote(names[at], feature.kind, action, blank, stray[at], wild, detail)
    ordered = [notes[at] for at in range(len(names))]
    if records.ids is not None:
        detail = "; ".join(records.id_details)
        ordered.insert(0, ColumnNote(records.id_column, "text", "id", detail=detail))
    return tuple(ordered)


def _range_details(feature: Feature, codes: list[float], wild: int) -> list[str]:
    """Say what was taken for a code or an error, and what was kept although it looks like one."""
    details = []
    if codes:
        details.append(f"taken for missing: {', '.join(f'{code:g}' for code in codes)}")
    if wild and feature.kind != "date":
        details.append(f"accepted values run from {feature.least:g} to {feature.most:g}")
    if feature.offset < 100 and feature.most > 150 and _AGE.fullmatch(feature.column):
        details.append("some are over 150, which is no age in years: list any code under missing")
    return details
