"""Reads scattered rows of a table that may be larger than memory, without seeking for each."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .scratch import ScratchFile

Rows = NDArray[Any]
STREAMED_BYTES = 2**29
_RUN_BYTES = 2**26


def in_file_order(values: Rows, selection: Rows) -> Rows:
    """Return `values[selection]`, read in one forward pass."""
    forward = np.argsort(selection)
    rows = np.empty((len(selection), values.shape[1]), values.dtype)
    rows[forward] = values.take(selection[forward], axis=0)
    return rows


def staged(values: Rows, selections: Sequence[Rows], scratch: Path) -> Callable[[int], Rows]:
    """Return a function from i to `values[selections[i]]`. The selections must share no row.

    As in an external sort, each run of the table is written to a scratch file sorted by selection,
    so that a selection is one stretch of every run.
    """
    count = len(selections)
    owner = np.full(len(values), count, np.min_scalar_type(count))
    for number, selection in enumerate(selections):
        owner[selection] = number
    step = max(1, _RUN_BYTES // values[0].nbytes)
    runs = []
    with closing(ScratchFile(scratch)) as file:
        for start in range(0, len(values), step):
            owners = owner[start : start + step]
            edges = np.append(0, np.cumsum(np.bincount(owners, minlength=count + 1)))
            if edges[count]:
                wanted = np.argsort(owners, kind="stable")[: edges[count]]
                run = values[start : start + step].take(wanted, axis=0)
                runs.append((file.map(file.write(run), run.shape, run.dtype), edges))

    def read(number: int) -> Rows:
        found = np.concatenate([run[edges[number] : edges[number + 1]] for run, edges in runs])
        rows = np.empty_like(found)
        rows[np.argsort(selections[number])] = found
        return rows

    return read
