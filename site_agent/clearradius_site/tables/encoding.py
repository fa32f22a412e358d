"""How a table's columns became features, kept so that later records are treated alike."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

VERSION = 1

Kind = Literal["numeric", "category", "boolean", "date"]


class ColumnsChanged(InputError):
    """A column that an earlier table used is missing."""


class Feature(NamedTuple):
    """One column of `Table.values`, which holds (original − offset) / unit.

    A date is in days since 1970. A category is one 0/1 feature per `level`.
    """

    name: str
    column: str
    kind: Kind
    offset: float  # the median, or the share of ones: where a missing cell starts from
    unit: float  # a power of two; 1 unless the scale would not survive float32
    least: float  # the range of the values that were accepted
    most: float
    reach: float  # further than this from the offset, any value is wild
    level: str | None = None


def at_offsets(values: NDArray[Any]) -> NDArray[Any]:
    """Rows of `Table.values` with each gap at its feature's offset, which there is 0."""
    gaps = np.isnan(values)
    return np.where(gaps, 0, values) if gaps.any() else values


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    # How the first file was spelled: a few later records may be too few to show it.
    decimal: str | None = None
    date_order: str | None = None
    columns: tuple[str, ...] = ()  # of an array or DataFrame, to match a later array by position

    @cached_property
    def offsets(self) -> NDArray[np.float64]:
        return np.array([feature.offset for feature in self.features])

    @cached_property
    def units(self) -> NDArray[np.float64]:
        return np.array([feature.unit for feature in self.features])

    def to_json(self) -> str:
        return json.dumps(
            {
                "version": VERSION,
                "decimal": self.decimal,
                "date_order": self.date_order,
                "columns": self.columns,
                "features": self.features,
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> "Encoding":
        try:
            stored = json.loads(text)
            if stored["version"] == VERSION:
                features = tuple(Feature(*fields) for fields in stored["features"])
                return cls(features, stored["decimal"], stored["date_order"], (*stored["columns"],))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("The stored column encoding is damaged.") from error
        raise InputError(
            f"The stored column encoding has version {stored['version']}, and this clearradius "
            f"reads version {VERSION}: upgrade it."
        )
