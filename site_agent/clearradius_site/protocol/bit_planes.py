"""Small whole numbers as bit planes, so that a cell of four levels takes two bits."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.messages import Bytes


def to_bit_planes(cells: NDArray[Any], levels: int) -> bytes:
    """The cells must be whole numbers from 0 to `levels` − 1."""
    flat = cells.astype(np.min_scalar_type(levels - 1), copy=False).ravel()
    return b"".join(np.packbits(flat & (1 << bit)).tobytes() for bit in range(_bits(levels)))


def from_bit_planes(data: Bytes, shape: tuple[int, ...], levels: int) -> NDArray[Any]:
    """Raises ValueError unless the bytes are cells of that shape, each below `levels`."""
    count = math.prod(shape)
    planes = np.frombuffer(data, np.uint8).reshape(_bits(levels), (count + 7) // 8)
    cells = np.zeros(count, np.min_scalar_type(levels - 1))
    for plane in planes[::-1]:
        cells += cells
        cells |= np.unpackbits(plane, count=count)
    if cells.max(initial=0) >= levels:
        raise ValueError("a cell is out of range")
    return cells.reshape(shape)


def _bits(levels: int) -> int:
    return max(1, (levels - 1).bit_length())
