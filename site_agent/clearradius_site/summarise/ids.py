"""Digests of record IDs, and the order they define."""

from hashlib import sha256

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import spans
from clearradius_site.tables import Table

Ordered = tuple[NDArray[np.uint64], NDArray[np.int32]]

_BLOCK = 16
# A public permutation, not a secret: it only makes the ID order as good as shuffled.
_SHUFFLE = Cipher(algorithms.AES(bytes(_BLOCK)), modes.ECB())


def id_order(table: Table) -> Ordered:
    """Return the digests of a table's IDs in rising order, and the table row of each."""
    ids = table.ids
    assert ids is not None
    digests = np.empty((len(ids), 2), "<u8")
    for span in spans(len(ids), 1):
        digests[span] = digests_of(ids[span])
    rows = uniform_argsort(digests[:, 0])
    return digests.take(rows, axis=0), rows


def digests_of(ids: pl.Series) -> NDArray[np.uint64]:
    """Give each ID 128 bits. One that fits is padded with zeros, and a longer one is hashed."""
    padded = (ids + "\0" * _BLOCK).cast(pl.Binary).bin.head(_BLOCK)
    blocks = padded.bin.reinterpret(dtype=pl.Array(pl.UInt64, 2)).to_numpy(writable=True)
    long = ids.str.len_bytes() > _BLOCK
    hashed = b"".join(
        [sha256(text).digest() for text in ids.filter(long).cast(pl.Binary).to_list()]
    )
    blocks[long.to_numpy()] = np.frombuffer(hashed, "<u8").reshape(-1, 4)[:, :2]
    return np.frombuffer(_SHUFFLE.encryptor().update(blocks.tobytes()), "<u8").reshape(-1, 2)


def uniform_argsort(keys: NDArray[np.uint64]) -> NDArray[np.int32]:
    """Return the order of random keys, more quickly than `argsort` does.

    A plain sort of their top bits, with the index in the rest, leaves so few out of place that a
    merge sort finishes in one pass.
    """
    index_bits = np.uint64(2 ** len(keys).bit_length() - 1)
    packed = keys & ~index_bits
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    packed &= index_bits
    nearly = packed.astype(np.int32)
    return nearly[np.argsort(keys[nearly], kind="stable")]


def given_order(rows: NDArray[np.intp]) -> Ordered:
    """Order a table without IDs. A record's place in `rows` stands in for its ID."""
    digests = np.zeros((len(rows), 2), "<u8")
    digests[:, 0] = np.arange(len(rows))
    return digests, rows.astype(np.int32)


def places_of(keys: NDArray[np.uint64], among: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Return where each of `keys` sits in the ordered `among`, or -1."""
    if not len(among):
        return np.full(len(keys), -1)
    places = np.searchsorted(among, keys)
    return np.where(among.take(places, mode="clip") == keys, places, -1)


def find(digests: NDArray[np.uint64], among: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Find the place of each of `digests` in the ordered `among`, or -1 if it is not there."""
    places = places_of(digests[:, 0], among[:, 0])
    if not len(among):
        return places
    return np.where(among[places, 1] == digests[:, 1], places, -1)
