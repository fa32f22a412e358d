"""The exchange by which the target and one partner find the records that they share.

1. Each sends its blinded match keys, one batch a step.
2. The target answers each of the partner's batches with its tags.
3. The partner tags the target's batches itself, and matches the two lists of tags.

So only the partner sees the intersection, and its owner's limits decide whether the target hears.
Batches keep each step short and its messages small, whatever the size of the tables.
"""

import math
from collections.abc import Generator, Sequence
from functools import partial

import numpy as np

from clearradius_shared.messages import Bytes
from clearradius_shared.plan import Plan
from clearradius_site.protocol import psi
from clearradius_site.protocol.identity import derive_key
from clearradius_site.protocol.link_messages import Batch
from clearradius_site.protocol.links import LinkStore
from clearradius_site.protocol.matching import NO_KEY, Keys, Matches, match

BATCH_POINTS = 2**14


class Blinder:
    """One site's list of match keys, with the secret exponent that it uses in this job alone."""

    def __init__(
        self, plan: Plan, names: Sequence[str], keys: Keys, secret: bytes, store: LinkStore
    ) -> None:
        """`keys` has a row for each listed record and a column for each of `names`."""
        self.names, self.records = names, len(keys)
        # Lists on other keys get other exponents, so that no two lists share a point.
        self._exponent = derive_key(secret, "exponent", *names)
        self._domain, self._store = b"clearradius link" + plan.digest, store
        self._keys = keys.flatten()
        # A random key in each gap hides which details a record lacks.
        gaps = self._keys == NO_KEY
        self._keys[gaps] = psi.random_words(derive_key(secret, "gaps", *names), int(gaps.sum()))
        self._latest = -1, b""

    def steps(self, their_records: int) -> int:
        """Count the steps that the two lists and the last batch's tags take."""
        return math.ceil(max(self.records, their_records) * len(self.names) / BATCH_POINTS) + 1

    def batch_size(self, records: int, batch: int) -> int:
        """Count the points in one batch of a list of so many records."""
        remaining = records * len(self.names) - batch * BATCH_POINTS
        return 0 if batch < 0 else min(BATCH_POINTS, max(0, remaining))

    def tags(self, peer: str, batch: int, points: Bytes) -> bytes:
        """Tag one batch of a peer's points."""
        if not points:
            return b""
        name = f"tags {batch} of {peer}"
        return self._store.remembered(name, partial(psi.tag, points, self._exponent))

    def points(self, batch: int) -> bytes:
        """Blind one batch of the list. The target asks for it once for each partner."""
        keys = self._keys[batch * BATCH_POINTS :][:BATCH_POINTS]
        if not len(keys):
            return b""
        if self._latest[0] != batch:
            blind = partial(psi.blind, keys, self._exponent, self._domain)
            name = f"points {batch} on {', '.join(self.names)}"
            self._latest = batch, self._store.remembered(name, blind)
        return self._latest[1]


def as_target(own: Blinder, partner: str, records: int) -> Generator[Batch, Bytes, None]:
    """Yield the target's batches for a partner that lists `records`, and take its answers."""
    tags = b""
    for batch in range(own.steps(records)):
        body = yield Batch(own.points(batch), tags)
        theirs = Batch.read(body, own.batch_size(records, batch), tags=0)
        tags = own.tags(partner, batch, theirs.points)


def as_partner(own: Blinder, target: str, records: int) -> Generator[Batch, Bytes, Matches]:
    """Yield a partner's batches for a target that lists `records`, and match the two lists."""
    own_tags, their_tags = bytearray(), bytearray()
    for batch in range(own.steps(records)):
        body = yield Batch(own.points(batch))
        sizes = own.batch_size(records, batch), own.batch_size(own.records, batch - 1)
        theirs = Batch.read(body, *sizes)
        own_tags += theirs.tags
        their_tags += own.tags(target, batch, theirs.points)
    lists = (
        np.frombuffer(tags, "<u8").reshape(-1, len(own.names)) for tags in (own_tags, their_tags)
    )
    return match(own.names, *lists)
