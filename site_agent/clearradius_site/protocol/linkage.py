"""Where a site's records sit on the wire.

Sites compute in ID order. Matrices travel in the order of the target's sorted pseudonyms, which
changes with the job key and so says nothing about the IDs.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MAX_RECORDS, MIN_GROUP_SIZE
from clearradius_shared.messages import Bytes

# Below this share of the smaller table, matches are more likely accidents than a study.
_LEAST_OVERLAP = 0.1


@dataclass(frozen=True)
class Wire:
    listed: int
    """The number of rows in a matrix on the wire."""
    positions: NDArray[np.int32]
    """The row of each record that this site holds."""

    @cached_property
    def held(self) -> NDArray[np.bool_]:
        held = np.zeros(self.listed, bool)
        held[self.positions] = True
        return held

    @cached_property
    def _records(self) -> NDArray[np.int32]:
        records = np.full(self.listed, len(self.positions), np.int32)
        records[self.positions] = np.arange(len(self.positions), dtype=np.int32)
        return records

    def outward(self, note: Note) -> Note:
        """A record that this site lacks gets a zero row."""
        if note.rows is None:
            return note
        padded = np.concatenate([note.rows, np.zeros((1, note.rows.shape[1]), note.rows.dtype)])
        return replace(note, rows=padded.take(self._records, axis=0))

    def inward(self, note: Note) -> Note:
        if note.rows is None:
            return note
        if len(note.rows) != self.listed:
            raise JobError(Reason.MALFORMED)
        return replace(note, rows=note.rows.take(self.positions, axis=0))

    def only(self, marked: NDArray[np.bool_]) -> Self:
        """The wire for matrices that cover just the marked rows."""
        if marked.all():
            return self
        rows = np.flatnonzero(marked)
        kept = self.positions[marked[self.positions]]
        return replace(self, listed=len(rows), positions=np.searchsorted(rows, kept).astype("i4"))


def read_positions(body: Bytes, offered: int, listed: int) -> NDArray[np.int32]:
    """The coordinator's answer to a partner's sorted pseudonyms: a row each, or -1."""
    if len(body) != 4 * offered or not 0 < listed <= MAX_RECORDS:
        raise JobError(Reason.MISLINKED)
    positions = np.frombuffer(bytes(body), "<i4")
    found = positions[positions >= 0]
    if (np.diff(found) <= 0).any() or found.max(initial=0) >= listed:
        raise JobError(Reason.MISLINKED)
    return positions


def check_overlap(linked: int, offered: int, listed: int) -> None:
    if linked < max(min(MIN_GROUP_SIZE, listed), _LEAST_OVERLAP * min(offered, listed)):
        raise JobError(Reason.NO_OVERLAP)
