"""Every message that sites exchange once their records are linked.

A message has at most one matrix, `cells`, with a row per record. Its other fields are scores.
`protocol/bounds.py` says who may send each message, and how wide and how fine it may be.
"""

from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from clearradius_shared.plan import FrozenModel

StopReason = Literal["converged", "cycle", "max_rounds", "assigned"]
Selection = slice | NDArray[Any]
_STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)
NO_LABEL = -1


class Message(FrozenModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)


class MatrixMessage(Message):
    """A message with a row per record. A row of zeros says nothing about its record."""

    cells: NDArray[Any]
    """Whole numbers. Only an exact job may send floats."""

    def with_cells(self, cells: NDArray[Any]) -> Self:
        return self.model_copy(update={"cells": cells})

    def only(self, records: Selection) -> Self:
        """The message for a slice of its records, or for those at the given indices."""
        if isinstance(records, slice):
            return self.with_cells(self.cells[records])
        return self.with_cells(self.cells.take(records, axis=0))


class Subset(MatrixMessage):
    """The target names the records that an opening or a refit is to cover."""

    @classmethod
    def of(cls, chosen: NDArray[np.intp], records: int) -> Self:
        cells = np.zeros((records, 1), np.uint8)
        cells[chosen] = 1
        return cls(cells=cells)

    @property
    def chosen(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.cells)


class Opening(MatrixMessage):
    """A partner's first partition of some records, which does not depend on the job's clusters."""

    tie_variances: tuple[Annotated[float, Field(ge=0)], ...]
    """Along each axis of the partition, the variance that is due to tied values."""


class Decision(Message):
    """What the target made of the openings."""

    clusters: Annotated[int, Field(ge=1)]
    distinct: bool
    z: float
    left_out: tuple[Annotated[int, Field(ge=0)], ...]
    """The places in `plan.sites` of the partners whose evidence is not wanted."""


class Doubt(Message):
    """The target says how refits moved records between the clusters of the `joint` method."""

    moves: tuple[Annotated[float, Field(ge=0, le=1)], ...]
    """A clusters × clusters matrix, row by row."""


class Labels(MatrixMessage):
    """The target's working label for each record, which partners fit their prototypes to."""

    @classmethod
    def of(cls, labels: NDArray[np.integer[Any]], **scores: Any) -> Self:
        return cls(cells=labels[:, None] - NO_LABEL, **scores)

    @property
    def labels(self) -> NDArray[np.int16]:
        return self.cells[:, 0].astype(np.int16) + np.int16(NO_LABEL)


class FinalLabels(Labels):
    """The target's result, which leaves only if the study shares labels."""

    order: tuple[Annotated[int, Field(ge=0)], ...]
    """The working label of each final cluster, largest cluster first."""
    verdict: tuple[bool, float] | tuple[()]
    """The decision's `distinct` and `z`, or nothing for a model that was never tested."""


class Partition(MatrixMessage):
    """What a site makes of each record in a round, with a column per cluster."""


class Evidence(Partition):
    """In `joint`: how far each cluster's log-density falls short of the record's highest."""

    scale: Annotated[float, Field(gt=0)]


class Memberships(Partition):
    """In `classic`: each record's memberships, as whole parts."""


class Agreement(Message):
    """A partner says how well its own columns bear out the working labels."""

    adjusted_rand: float


class Stop(Message):
    """The target ends the rounds."""

    code: Annotated[int, Field(ge=0, lt=len(_STOP_REASONS))]

    @classmethod
    def of(cls, reason: StopReason) -> Self:
        return cls(code=_STOP_REASONS.index(reason))

    @property
    def reason(self) -> StopReason:
        return _STOP_REASONS[self.code]
