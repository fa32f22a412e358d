"""Temporary storage for the parts of a table that do not fit in memory."""

import tempfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clearradius_shared.errors import InputError

MEMORY_BYTES = 200 * 2**20  # A table that is larger than this goes to a scratch file.


class ScratchFile:
    """Holds arrays in a file without a name, so that not even a crash leaves records behind."""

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
        """Return a read-only view of a written array. It stays valid after `close`."""
        assert self._file
        return np.asarray(np.memmap(self._file, dtype, "r", offset, shape))

    def close(self) -> None:
        if self._file:
            self._file.close()
