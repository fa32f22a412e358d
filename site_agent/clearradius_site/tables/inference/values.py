"""Writes a table's centred matrix of values, with its wild cells made blank."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import scratch
from ..encoding import Encoding
from .statistics import Batches, batch_rows, tiled
from .wild import is_wild_code

FLOAT64_CELLS = 1_000_000


class Values(NamedTuple):
    matrix: NDArray[Any]
    present: NDArray[np.bool_]
    wild: NDArray[np.bool_]
    gaps_by_feature: NDArray[np.int64]  # These counts include the wild cells.
    wild_by_feature: NDArray[np.int64]
    far_by_feature: NDArray[np.int64]  # These count the wild cells that are no known code.


def stored_dtype(cells: int) -> np.dtype[Any]:
    return np.dtype(np.float32 if cells > FLOAT64_CELLS else np.float64)


def no_values(records: int) -> Values:
    """Return the values of a table that has no features."""
    nowhere, no_counts = np.zeros(records, bool), np.zeros(0, np.int64)
    return Values(np.empty((records, 0)), nowhere, nowhere, no_counts, no_counts, no_counts)


def write_values(
    batches: Batches, records: int, encoding: Encoding, folder: Path | None, *, screen: bool
) -> Values:
    """Centre and scale all cells. Without `screen`, they are known to be within their ranges."""
    width = len(encoding.features)
    dtype = stored_dtype(records * width)
    on_disk = folder is not None and records * width * dtype.itemsize > scratch.MEMORY_BYTES
    matrix = np.empty((batch_rows(width) if on_disk else records, width), dtype)
    present, wild = np.ones(records, bool), np.zeros(records, bool)
    gap_counts, wild_counts, far_counts = np.zeros((3, width), np.int64)
    # Adding this, unlike subtracting the offset, turns -0.0 into 0.0.
    shift = tiled(0.0 - encoding.offsets, records)
    scaled = bool((encoding.units != 1).any())
    range_check = _RangeCheck(encoding, records) if screen else None

    with ExitStack() as stack, np.errstate(over="ignore", invalid="ignore"):
        file = (
            stack.enter_context(closing(scratch.ScratchFile(folder)))
            if folder and on_disk
            else None
        )
        start = 0
        for batch in batches():
            height = len(batch)
            out = matrix[:height] if file else matrix[start : start + height]
            if scaled:
                np.divide(batch + shift[:height], encoding.units, out=out)
            else:
                np.add(batch, shift[:height], out=out)
            if range_check:
                rows, features, is_code = range_check.wild_cells(batch)
                out[rows, features], wild[start + rows] = np.nan, True
                wild_counts += np.bincount(features, minlength=width)
                far_counts += np.bincount(features[~is_code], minlength=width)
            gaps = np.isnan(out)
            if gaps.any():
                rows, features = np.divmod(np.flatnonzero(gaps), width)
                out[rows, features] = np.nan  # The digest needs one bit pattern for NaN.
                gap_counts += np.bincount(features, minlength=width)
                present[start : start + height] = ~gaps.all(axis=1, where=~encoding.is_covariate)
            if file:
                file.write(out)
            start += height
        if file:
            matrix = file.map(0, (records, width), dtype)
    return Values(matrix, present, wild, gap_counts, wild_counts, far_counts)


class _RangeCheck:
    """Finds the cells that lie outside their feature's range, and are codes or too far out."""

    def __init__(self, encoding: Encoding, records: int) -> None:
        bounds = np.array([(f.least, f.most, f.reach) for f in encoding.features])
        self._least, self._most = tiled(bounds[:, 0], records), tiled(bounds[:, 1], records)
        self._reach, self._offsets = bounds[:, 2], encoding.offsets
        longest = max(map(len, encoding.codes.values()), default=0)
        self._codes = np.full((len(bounds), longest), np.nan)
        for at, feature in enumerate(encoding.features if longest else ()):
            codes = encoding.codes.get(feature.column, [])
            self._codes[at, : len(codes)] = codes

    def wild_cells(
        self, batch: NDArray[np.float64]
    ) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.bool_]]:
        """Return the rows and features of the wild cells, and which of them are codes."""
        outside = (batch < self._least[: len(batch)]) | (batch > self._most[: len(batch)])
        rows, at = np.divmod(np.flatnonzero(outside), batch.shape[1])
        if not len(rows):
            return rows, at, np.zeros(0, bool)
        values = batch[rows, at]
        is_code = is_wild_code(values, self._least[0, at], self._most[0, at])
        is_code |= (values[:, None] == self._codes[at]).any(axis=1) | (np.abs(values) >= 1e300)
        is_far = (np.abs(values - self._offsets[at]) > self._reach[at]) & (values != 0)
        is_wild = is_code | is_far
        return rows[is_wild], at[is_wild], is_code[is_wild]
