"""Records how a table's columns became features, so that later records are treated alike."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import InputError

VERSION = 2

Kind = Literal["numeric", "category", "boolean", "date", "ordinal"]
Treatment = Literal["measurement", "count", "sparse count"]


class ColumnsChanged(InputError):
    """A column that an earlier table used is missing, or holds something else now."""


class Feature(NamedTuple):
    """Describes one column of `Table.values`, which holds (original − offset) / unit.

    A date is in days since 1970. A category is one 0/1 feature per `level`. An ordinal
    column is one feature, which holds the rank of its level, counted from 1.
    """

    name: str
    column: str
    kind: Kind
    offset: float  # This is the median or, in a 0/1 feature, the share of ones.
    unit: float  # This is 1, or a power of two if the scale would not survive float32.
    least: float  # The accepted values ran from `least` to `most`.
    most: float
    reach: float  # Any value further than this from the offset is wild.
    level: str | None = None


@dataclass(frozen=True)
class Encoding:
    """Holds all that is needed to read later records like those of the first table."""

    features: tuple[Feature, ...]
    # How the first file was spelled: a few later records may be too few to show it.
    decimal: str | None = None
    date_order: str | None = None
    # The names of a DataFrame's columns, by which a later array is matched to it.
    columns: tuple[str, ...] = ()
    # The levels of each ordinal column, lowest first. One that holds plain numbers has no entry.
    ordinals: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The treatments that the owner has set for numeric columns. The rest are to be detected.
    treatments: dict[str, Treatment] = field(default_factory=dict)
    # The columns whose effect is to be removed from the others. They are never clustered on.
    adjust: tuple[str, ...] = ()
    # The spellings of no and yes in columns that use signs, or a blank and a tick.
    marks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The codes for a missing cell that the description declared, by column name or pattern.
    missing: dict[str, list[str]] = field(default_factory=dict)
    # The numbers in each column that were recognised as such codes.
    codes: dict[str, list[float]] = field(default_factory=dict)

    @cached_property
    def is_covariate(self) -> NDArray[np.bool_]:
        """Whether each feature comes from a column under `adjust`."""
        return np.array([feature.column in self.adjust for feature in self.features], bool)

    @property
    def meaning(self) -> str:
        """All that decides what the features mean, as text that is equal if they mean the same."""
        choices = [self.ordinals, self.treatments, self.adjust, self.marks]
        # Without such choices this is the text that the digests of version 1 were made from.
        return json.dumps([self.features, *choices] if any(choices) else self.features)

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
                "ordinals": self.ordinals,
                "treatments": self.treatments,
                "adjust": self.adjust,
                "marks": self.marks,
                "missing": self.missing,
                "codes": self.codes,
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> "Encoding":
        try:
            stored = json.loads(text)
            if stored["version"] <= VERSION:
                return cls(
                    tuple(Feature(*fields) for fields in stored["features"]),
                    stored["decimal"],
                    stored["date_order"],
                    tuple(stored["columns"]),
                    {name: tuple(levels) for name, levels in stored.get("ordinals", {}).items()},
                    stored.get("treatments", {}),
                    tuple(stored.get("adjust", ())),
                    {name: tuple(marks) for name, marks in stored.get("marks", {}).items()},
                    stored.get("missing", {}),
                    stored.get("codes", {}),
                )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("The stored column encoding is damaged.") from error
        raise InputError(
            f"The stored column encoding has version {stored['version']}, and this clearradius "
            f"reads version {VERSION}: upgrade it."
        )
