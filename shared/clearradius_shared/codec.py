"""A note is what a sealed part holds: a matrix with a row per record, and a few numbers."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Bytes, frame, unframe
from clearradius_shared.plan import FrozenModel


@dataclass(frozen=True)
class Note:
    rows: NDArray[Any] | None = None
    """Whole numbers below `levels`, or floats when `levels` is 0. A zero row says nothing."""
    levels: int = 0
    numbers: tuple[float, ...] = ()
    matrices: int = 1
    """How many partitions lie side by side in `rows`; the ledger counts them."""

    @property
    def matrix(self) -> NDArray[Any]:
        """The rows of a note that must have some."""
        if self.rows is None:
            raise JobError(Reason.MALFORMED)
        return self.rows


class _NoteHead(FrozenModel):
    shape: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=1)]] | None = None
    levels: Annotated[int, Field(ge=0, le=2**16)] = 0
    # Binary, so that a message's length does not depend on its values.
    numbers: str = ""


def code_type(levels: int) -> type[np.uint8] | type[np.uint16]:
    return np.uint8 if levels <= 256 else np.uint16


def _bits(levels: int) -> int:
    return max(1, (levels - 1).bit_length())


def pack(note: Note) -> bytes:
    """Whole numbers travel as bit planes: four levels take two bits a cell."""
    numbers = np.array(note.numbers, "<f8").tobytes().hex()
    if note.rows is None:
        return frame(_NoteHead(numbers=numbers))
    if note.levels:
        cells: NDArray[Any] = note.rows.astype(code_type(note.levels), copy=False).ravel()
        planes = [np.packbits(cells & (1 << bit)) for bit in range(_bits(note.levels))]
    else:
        planes = [note.rows.astype("<f8", copy=False)]
    head = _NoteHead(shape=note.rows.shape, levels=note.levels, numbers=numbers)
    return frame(head, [plane.tobytes() for plane in planes])


def unpack(data: Bytes) -> Note:
    head, planes = unframe(data, _NoteHead)
    try:
        numbers = np.frombuffer(bytes.fromhex(head.numbers), "<f8")
        rows = None if head.shape is None else _rows(planes, head.shape, head.levels)
        if not np.isfinite(numbers).all():
            raise ValueError("numbers must be finite")
    except ValueError:
        raise JobError(Reason.MALFORMED) from None
    return Note(rows, head.levels, tuple(numbers.tolist()))


def _rows(planes: list[memoryview], shape: tuple[int, int], levels: int) -> NDArray[Any]:
    if not levels:
        (body,) = planes
        rows = np.frombuffer(body, "<f8").reshape(shape)
        if not np.isfinite(rows).all():
            raise ValueError("cells must be finite")
        return rows
    count = shape[0] * shape[1]
    if [len(plane) for plane in planes] != [(count + 7) // 8] * _bits(levels):
        raise ValueError("the planes do not fit the shape")
    cells = np.zeros(count, code_type(levels))
    for plane in reversed(planes):
        cells += cells
        cells |= np.unpackbits(np.frombuffer(plane, np.uint8), count=count)
    if cells.max(initial=0) >= levels:
        raise ValueError("a cell is out of range")
    return cells.reshape(shape)
