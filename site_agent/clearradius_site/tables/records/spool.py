"""Holds a table between passes: in memory while it is small, then in a scratch file."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from .. import scratch
from ..scratch import ScratchFile
from .cells import NO_WORDS, Cells


class Spool:
    """Collects blocks of cells, which can then be gone through many times."""

    def __init__(self, folder: Path | None) -> None:
        self._file = ScratchFile(folder) if folder else None
        self._blocks: list[Cells | Callable[[], Cells]] = []
        self._bytes = 0

    def append(self, cells: Cells) -> None:
        self._bytes += cells.numbers.nbytes + 32 * len(cells.words)
        self._blocks.append(cells)
        if self._file and self._bytes > scratch.MEMORY_BYTES:
            self._blocks = [
                _write_out(self._file, block) if isinstance(block, Cells) else block
                for block in self._blocks
            ]

    def __iter__(self) -> Iterator[Cells]:
        return (block if isinstance(block, Cells) else block() for block in self._blocks)

    def close(self) -> None:
        self._blocks = []
        if self._file:
            self._file.close()


def _write_out(file: ScratchFile, cells: Cells) -> Callable[[], Cells]:
    """Move cells to the file, and return a function that reads them back."""

    def store(array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        return partial(file.map, file.write(array), array.shape, array.dtype)

    numbers = store(cells.numbers)
    if cells.words.is_empty():
        return lambda: Cells(numbers(), NO_WORDS)
    packed = io.BytesIO()
    cells.words.write_ipc(packed, compression="lz4")
    words = store(np.frombuffer(packed.getvalue(), np.uint8))
    return lambda: Cells(numbers(), pl.read_ipc(words().tobytes()))
