"""Chooses the features of a table, and measures what its encoding needs to know of each."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np

from ..encoding import Feature, Kind
from ..names import is_contact_name, is_counter_name, is_id_name
from ..records import Records
from ..records.cells import Cells, Matrix
from .readings import Reading
from .roles import ColumnType, Roles
from .statistics import Batches, batch_rows, measure, representative_rows


class Origin(NamedTuple):
    """Says which column a feature comes from and, for a category, which of its levels."""

    column: int
    level: int = -1


class Fitted(NamedTuple):
    features: dict[Origin, Feature]
    codes: dict[str, list[float]]  # These numbers of each column were taken for missing cells.
    unusable: dict[int, tuple[str, str]]  # These columns gave no feature; each has a kind and why.
    has_wild: bool


def feature_origins(used: Iterable[int], readings: Mapping[int, Reading]) -> list[Origin]:
    origins = []
    for at in used:
        if at in readings and readings[at].kind == "category" and readings[at].levels:
            origins += [Origin(at, level) for level in range(len(readings[at].levels))]
        else:
            origins.append(Origin(at))
    return origins


def feature_batches(blocks: Iterable[Cells], origins: list[Origin]) -> Batches:
    """Return a way through the features' raw values, with categories spread over 0/1 features."""
    columns = np.array([origin.column for origin in origins])
    levels = np.array([origin.level for origin in origins])
    one_hot, step = np.flatnonzero(levels >= 0), batch_rows(len(origins))

    def batches() -> Iterator[Matrix]:
        for numbers, _ in blocks:
            as_it_is = not len(one_hot) and np.array_equal(columns, np.arange(numbers.shape[1]))
            for start in range(0, len(numbers), step):
                batch = numbers[start : start + step]
                batch = batch if as_it_is else batch.take(columns, axis=1)
                if len(one_hot):
                    codes = batch[:, one_hot]
                    batch[:, one_hot] = (codes == levels[one_hot]) + 0 * codes  # NaN stays NaN.
                yield batch

    return batches


def fit_features(
    records: Records, roles: Roles, readings: Mapping[int, Reading], blocks: Iterable[Cells]
) -> Fitted:
    """Measure the used columns, whose cells `blocks` holds as numbers, and keep those that vary."""
    origins = feature_origins(roles.used, readings)
    if not origins:
        return Fitted({}, {}, {}, has_wild=False)
    rows = representative_rows(feature_batches(blocks, origins), records.count, records.hashes)
    found = measure(rows, np.array([at not in records.taken_literally for at, _ in origins]))
    features, codes, unusable = {}, {}, {}
    measured = zip(
        origins,
        units_for(found.most - found.least).tolist(),
        *(part.tolist() for part in found),
        strict=True,
    )
    for origin, unit, offset, least, most, reach, is_binary, is_serial, _, found_codes in measured:
        at, name, reading = origin.column, records.names[origin.column], readings.get(origin.column)
        kind = reading.kind if reading else "numeric"
        if least != least:
            unusable[at] = (kind, (reading and reading.detail) or "no values")
        elif most - least <= 1e-15 * abs(offset):
            unusable[at] = (kind, "the same value throughout")
        elif least >= 1e5 and at not in roles.chosen and is_contact_name(name):
            unusable[at] = (kind, "a telephone number or the like")
        elif is_serial and at not in roles.chosen and _is_id(name, at, most - least, records.count):
            unusable[at] = (kind, "a row number or another ID")
        else:
            level = reading.levels[origin.level] if reading and origin.level >= 0 else None
            if is_binary and kind == "numeric" and not roles.types.get(at, ColumnType()).treatment:
                kind = "boolean"
            label = name if level is None else f"{name}={level}"
            features[origin] = Feature(
                label, name, cast(Kind, kind), offset, unit, least, most, reach, level
            )
            if found_codes:
                codes[name] = found_codes
    return Fitted(features, codes, unusable, bool(found.had_wild.any()))


def units_for(spans: Matrix) -> Matrix:
    """Return 1 for each feature, or a power of two if its span would not survive float32."""
    exponents = np.frexp(spans)[1]
    return np.ldexp(1.0, np.where(np.abs(exponents) > 30, exponents, 0))


def _is_id(name: str, column: int, span: float, records: int) -> bool:
    """Say whether a column of whole numbers that never repeat only numbers the records."""
    return is_id_name(name) or (is_counter_name(name) and column < 2 and span < 3 * records)
