"""Digests of record IDs, and the order they define."""

from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_site.blocks import spans
from clearradius_site.tables import Table

Ordered = tuple[NDArray[np.uint64], NDArray[np.int32]]


def id_order(table: Table) -> Ordered:
    """The IDs' digests (the first half of SHA-256) in rising order, and their table rows."""
    assert table.ids is not None
    digests = np.empty((len(table.ids), 2), "<u8")
    for span in spans(len(digests), 16):
        hashed = b"".join([sha256(text.encode()).digest() for text in table.ids[span].to_list()])
        digests[span] = np.frombuffer(hashed, "<u8").reshape(-1, 4)[:, :2]
    rows = np.argsort(digests[:, 0]).astype(np.int32)
    return digests.take(rows, axis=0), rows


def given_order(rows: NDArray[np.intp]) -> Ordered:
    """For tables matched by position: a record's place in `rows` stands in for its ID."""
    digests = np.zeros((len(rows), 2), "<u8")
    digests[:, 0] = np.arange(len(rows))
    return digests, rows.astype(np.int32)


def find(digests: NDArray[np.uint64], among: NDArray[np.uint64]) -> NDArray[np.intp]:
    """Where each of `digests` sits in the ordered `among`, or -1."""
    if not len(among):
        return np.full(len(digests), -1)
    places = np.searchsorted(among[:, 0], digests[:, 0])
    found = among.take(places, axis=0, mode="clip")
    return np.where((found[:, 0] == digests[:, 0]) & (found[:, 1] == digests[:, 1]), places, -1)
