"""Reads the columns that a description names under [survival]."""

from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import polars as pl
from numpy.typing import NDArray

from clearradius_shared.errors import InputError
from clearradius_site.outputs.statistics.moments import Floats
from clearradius_site.tables import Survival, Table

_EVENT = ("1", "yes", "y", "true", "t", "event", "dead", "died", "deceased")
_CENSORED = ("0", "no", "n", "false", "f", "censored", "alive", "living")


@dataclass(frozen=True)
class SurvivalColumns:
    """Arrays have one entry per row of the table."""

    names: Survival
    time: Floats
    event: NDArray[np.bool_]
    known: NDArray[np.bool_]
    """Whether the record has both a time and a status."""
    covariates: list[pl.Series]


def read_survival(table: Table) -> SurvivalColumns | None:
    """Read the table's outcome, if it has one. An outcome that cannot be analysed is refused."""
    if table.survival is None:
        return None
    if find_spec("statsmodels") is None:
        raise InputError("[survival] needs statsmodels: pip install 'clearradius[survival]'.")
    time = _times(table.described[table.survival.time])
    event = _events(table.described[table.survival.event])
    return SurvivalColumns(
        table.survival,
        time,
        event.fill_null(value=False).to_numpy(),
        np.isfinite(time) & event.is_not_null().to_numpy(),
        [table.described[name] for name in table.survival.adjust],
    )


def _times(cells: pl.Series) -> Floats:
    if not cells.dtype.is_numeric() or (cells < 0).any():
        raise InputError(
            f"The time '{cells.name}' under [survival] must hold lengths of follow-up: numbers "
            "from 0, or blanks."
        )
    return cells.cast(pl.Float64).to_numpy()


def _events(cells: pl.Series) -> pl.Series:
    """Read who had the event. A code may be followed by its meaning, as in 1:DECEASED."""
    words = (
        cells.cast(pl.String).str.to_lowercase().str.strip_chars().str.replace(r"^(\d):.*", "$1")
    )
    # Codes 1 and 2 are refused, since programs disagree about which of them is the event.
    if not words.drop_nulls().is_in([*_EVENT, *_CENSORED]).all():
        raise InputError(
            f"The event '{cells.name}' under [survival] must be 1, yes or dead where the event "
            "happened, and 0, no or alive where the record is censored."
        )
    return words.is_in(_EVENT)
