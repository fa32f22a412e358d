"""Makes quick 64-bit hashes, for sampling and for noticing change. They keep nothing secret.

Polars has hashes too, but they differ between its versions, and an upgrade must change no result.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)
_STEP = 2**15  # This many IDs stay in the processor's cache


def mix(words: Hashes) -> Hashes:
    """Spread every bit over the whole word, in place."""
    for _ in range(2):
        words ^= words >> np.uint64(32)
        words *= _ODD
    return words


def hash_rows(rows: NDArray[Any]) -> Hashes:
    words = rows.view(np.uint32)
    weights = mix(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return mix(np.einsum("ij,j->i", words, weights))


def hash_ids(ids: pl.Series) -> Hashes:
    joined = ids.str.join("").cast(pl.Binary).item() + bytes(8)
    # Each word is the eight bytes that start at one position.
    words: Hashes = np.ndarray(len(joined) - 7, "<u8", joined, strides=1)
    lengths = ids.str.len_bytes().to_numpy()
    hashes, first = lengths.astype(np.uint64) * _ODD, 0
    for start in range(0, len(ids), _STEP):
        left = lengths[start : start + _STEP].astype(np.intp)
        ends = first + left.cumsum()
        part, first = hashes[start : start + _STEP], ends[-1]
        at = np.arange(len(left))
        while len(at):
            part[at] = mix(part[at] ^ (words[ends - left] & _FIRST_BYTES[np.minimum(left, 8)]))
            longer = np.flatnonzero(left > 8)
            at, ends, left = at[longer], ends[longer], left[longer] - 8
    return hashes
