"""Holds the values of a sparse matrix, and makes dense only the rows that are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SparseValues:
    """Stands in for the array `Table.values`. Indexing by rows gives a dense block."""

    matrix: Any  # This is a SciPy CSR array in the columns' own units.
    offsets: NDArray[np.float64]
    units: NDArray[np.float64]
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.offsets)

    @property
    def nbytes(self) -> int:
        return int(self.matrix.data.nbytes + self.matrix.indices.nbytes)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: slice | NDArray[Any]) -> NDArray[Any]:
        selected = self.matrix[rows].tocoo()
        # Adding the negative, unlike subtracting, never gives -0.0, which the digest would tell.
        shift = 0.0 - self.offsets
        block = np.empty(selected.shape, self.dtype)
        block[:] = shift / self.units
        at = selected.col
        block[selected.row, at] = (selected.data + shift[at]) / self.units[at]
        return block

    def take(self, rows: NDArray[Any], axis: int = 0) -> NDArray[Any]:
        assert axis == 0
        return self[rows]
