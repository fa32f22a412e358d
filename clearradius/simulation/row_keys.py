"""Reduces each row of a table to one number, so that rows can be sorted and compared cheaply."""

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import map_blocks, spans
from clearradius_site.tables import Table


def row_keys(table: Table, first: int | None = None) -> NDArray[np.float64]:
    """Project all rows, or the `first` few, on one random direction, where only equal rows meet."""
    records, width = table.values.shape
    ranges = np.array([each.most - each.least for each in table.encoding.features])
    scales = np.where(ranges > 0, ranges / table.encoding.units, 1)
    # Weights go to the columns by their values, so that the columns' order changes nothing.
    ranks = np.lexsort([ranges, table.encoding.offsets]).argsort()
    direction = np.random.default_rng(0).uniform(1, 2, size=(width,))[ranks] / scales
    blocks = spans(min(records, first or records), width)
    # Unlike a matrix product, einsum sums a row in the same order wherever it lies in a block.
    parts = map_blocks(lambda span: np.einsum("rc,c->r", table.rows(span), direction), blocks)
    return np.concatenate(list(parts))
