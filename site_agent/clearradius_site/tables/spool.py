"""Holds a table between passes: in memory while it is small, then in a scratch file."""

import io
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from clearradius_shared.errors import InputError

from .cells import NO_WORDS, Cells

MEMORY_BYTES = 200 * 2**20


class ScratchFile:
    """Arrays in a file that has no name, so that not even a crash leaves records behind."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._size = 0

    def write(self, data: NDArray[Any]) -> int:
        """Append an array and return its offset. Unlike a mapping, this reports a full disk."""
        try:
            if self._file is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._file.seek(self._size)
            self._file.write(np.ascontiguousarray(data).data)
            self._file.flush()
        except OSError as error:
            raise InputError(f"Cannot write to {self._folder}: {error.strerror}.") from error
        self._size += data.nbytes
        return self._size - data.nbytes

    def map(self, offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """A read-only view, which outlives `close`."""
        assert self._file
        return np.asarray(np.memmap(self._file, dtype, "r", offset, shape))

    def close(self) -> None:
        if self._file:
            self._file.close()


class Spool:
    """Blocks of cells that can be gone through many times."""

    def __init__(self, scratch: Path | None) -> None:
        self._file = ScratchFile(scratch) if scratch else None
        self._blocks: list[Cells | Callable[[], Cells]] = []
        self._bytes = 0

    def append(self, cells: Cells) -> None:
        self._bytes += cells.numbers.nbytes + 32 * len(cells.words)
        self._blocks.append(cells)
        if self._file and self._bytes > MEMORY_BYTES:
            self._blocks = [
                _park(self._file, block) if isinstance(block, Cells) else block
                for block in self._blocks
            ]

    def __iter__(self) -> Iterator[Cells]:
        return (block if isinstance(block, Cells) else block() for block in self._blocks)

    def close(self) -> None:
        self._blocks = []
        if self._file:
            self._file.close()


def _park(file: ScratchFile, cells: Cells) -> Callable[[], Cells]:
    def store(array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        return partial(file.map, file.write(array), array.shape, array.dtype)

    numbers = store(cells.numbers)
    if cells.words.is_empty():
        return lambda: Cells(numbers(), NO_WORDS)
    packed = io.BytesIO()
    cells.words.write_ipc(packed, compression="lz4")
    words = store(np.frombuffer(packed.getvalue(), np.uint8))
    return lambda: Cells(numbers(), pl.read_ipc(words().tobytes()))
