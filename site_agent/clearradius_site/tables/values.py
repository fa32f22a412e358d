"""Writes the centred matrix."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import spool
from .encoding import Encoding
from .statistics import Slabs, slab_rows, tiled
from .wild import is_wild_code

FLOAT64_CELLS = 1_000_000


class Values(NamedTuple):
    matrix: NDArray[Any]
    present: NDArray[np.bool_]
    wild: NDArray[np.bool_]
    gaps_by_feature: NDArray[np.int64]  # wild cells included
    wild_by_feature: NDArray[np.int64]


def no_values(records: int) -> Values:
    """Return the values of a table that has no features."""
    nowhere, no_counts = np.zeros(records, bool), np.zeros(0, np.int64)
    return Values(np.empty((records, 0)), nowhere, nowhere, no_counts, no_counts)


def write_values(
    slabs: Slabs, records: int, encoding: Encoding, scratch: Path | None, *, screen: bool
) -> Values:
    """`screen` is False if every cell is known to be within its feature's range."""
    width = len(encoding.features)
    dtype = np.dtype(np.float32 if records * width > FLOAT64_CELLS else np.float64)
    on_disk = scratch is not None and records * width * dtype.itemsize > spool.MEMORY_BYTES
    matrix = np.empty((slab_rows(width) if on_disk else records, width), dtype)
    present, wild = np.ones(records, bool), np.zeros(records, bool)
    gap_counts, wild_counts = np.zeros(width, np.int64), np.zeros(width, np.int64)
    # Adding this, unlike subtracting the offset, turns -0.0 into 0.0.
    shift = tiled(0.0 - encoding.offsets, records)
    scaled = bool((encoding.units != 1).any())
    fence = _Fence(encoding, records) if screen else None

    with ExitStack() as stack, np.errstate(over="ignore", invalid="ignore"):
        file = (
            stack.enter_context(closing(spool.ScratchFile(scratch)))
            if scratch and on_disk
            else None
        )
        start = 0
        for slab in slabs():
            height = len(slab)
            out = matrix[:height] if file else matrix[start : start + height]
            if scaled:
                np.divide(slab + shift[:height], encoding.units, out=out)
            else:
                np.add(slab, shift[:height], out=out)
            if fence:
                rows, features = fence.wild_cells(slab)
                out[rows, features], wild[start + rows] = np.nan, True
                wild_counts += np.bincount(features, minlength=width)
            gaps = np.isnan(out)
            if gaps.any():
                rows, features = np.divmod(np.flatnonzero(gaps), width)
                out[rows, features] = np.nan  # one bit pattern, for the digest
                gap_counts += np.bincount(features, minlength=width)
                present[start : start + height] = ~gaps.all(axis=1, where=~encoding.is_covariate)
            if file:
                file.write(out)
            start += height
        if file:
            matrix = file.map(0, (records, width), dtype)
    return Values(matrix, present, wild, gap_counts, wild_counts)


class _Fence:
    def __init__(self, encoding: Encoding, records: int) -> None:
        bounds = np.array([(f.least, f.most, f.reach) for f in encoding.features])
        self._least, self._most = tiled(bounds[:, 0], records), tiled(bounds[:, 1], records)
        self._reach, self._offsets = bounds[:, 2], encoding.offsets

    def wild_cells(self, slab: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        outside = (slab < self._least[: len(slab)]) | (slab > self._most[: len(slab)])
        rows, at = np.divmod(np.flatnonzero(outside), slab.shape[1])
        if not len(rows):
            return rows, at
        values = slab[rows, at]
        is_wild = (np.abs(values - self._offsets[at]) > self._reach[at]) & (values != 0)
        is_wild |= is_wild_code(values, self._least[0, at], self._most[0, at])
        return rows[is_wild], at[is_wild]
