"""Which envelopes have arrived, and where their parts lie. The bytes stay in the store."""

import time
from bisect import bisect_right
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from clearradius_coordinator.store.jobs import Chunk, Jobs, Slot
from clearradius_shared.framing import locate_bodies
from clearradius_shared.messages import EnvelopeHead

# The latest chunks are kept in memory, because several inboxes usually share each.
CACHE_BYTES = 8 * 2**20


class Layout(NamedTuple):
    """An envelope's head, and the place of each body within the envelope."""

    head: EnvelopeHead
    bodies: list[range]


@dataclass
class Upload:
    """One site's envelope in one step, as far as it has arrived."""

    size: int
    starts: list[int] = field(default_factory=list)
    """Where each stored chunk starts."""
    received: int = 0
    fetched: int = 0
    """How much of this step's inbox the site has asked for."""
    advanced_at: float = field(default_factory=time.monotonic)
    """When `received` or `fetched` last grew."""
    layout: Layout | None = None

    def extend(self, length: int) -> None:
        self.starts.append(self.received)
        self.received += length
        self.advanced_at = time.monotonic()

    def mark_fetched(self, stop: int) -> None:
        if stop > self.fetched:
            self.fetched, self.advanced_at = stop, time.monotonic()


class Envelopes:
    """Keeps track of the open jobs' envelopes, and reads ranges of them from the store."""

    def __init__(self, store: Jobs) -> None:
        self._store = store
        self._cache: OrderedDict[tuple[Slot, int], bytes] = OrderedDict()
        self.uploads: dict[Slot, Upload] = {}
        for slot, size, length in store.chunk_lengths():
            self.uploads.setdefault(slot, Upload(size)).extend(length)

    def is_whole(self, slot: Slot) -> bool:
        """Say whether an envelope has fully arrived, which means that it was admitted too."""
        upload = self.uploads.get(slot)
        return upload is not None and upload.received == upload.size

    def add(self, chunk: Chunk, layout: Layout | None) -> None:
        """Take in a chunk that has been stored, with the envelope's layout if it is the last."""
        upload = self.uploads.setdefault(chunk.slot, Upload(chunk.size))
        upload.extend(len(chunk.data))
        upload.layout = layout
        self._keep(chunk.slot, chunk.start, chunk.data)

    def layout(self, slot: Slot) -> Layout:
        """Return a whole envelope's layout. After a restart it is read from the store again."""
        upload = self.uploads[slot]
        if upload.layout is None:
            upload.layout = self.layout_with(Chunk(slot, upload.size, upload.size, b""))
        return upload.layout

    def layout_with(self, last: Chunk) -> Layout:
        """Find the layout of the envelope that ends with a chunk that is not stored yet."""

        def read(start: int, stop: int) -> bytes:
            stored = self.read(last.slot, start, min(stop, last.start))
            return stored + last.data[max(start - last.start, 0) : max(stop - last.start, 0)]

        return Layout(*locate_bodies(read, last.size, EnvelopeHead))

    def read(self, slot: Slot, start: int, stop: int) -> bytes:
        """Read the bytes from `start` to `stop` of an envelope, all of which must be stored."""
        pieces = []
        while start < stop:
            starts = self.uploads[slot].starts
            first = starts[bisect_right(starts, start) - 1]
            pieces.append(self._chunk(slot, first)[start - first : stop - first])
            start += len(pieces[-1])
        return b"".join(pieces)

    def forget(self, job: str, before: float = float("inf")) -> None:
        """Drop what is held of a job's steps before the given one."""
        dropped = {slot for slot in self.uploads if slot.job == job and slot.step < before}
        for slot in dropped:
            del self.uploads[slot]
        for key in [key for key in self._cache if key[0] in dropped]:
            del self._cache[key]

    def _chunk(self, slot: Slot, start: int) -> bytes:
        return self._cache.get((slot, start)) or self._keep(
            slot, start, self._store.read_chunk(slot, start)
        )

    def _keep(self, slot: Slot, start: int, data: bytes) -> bytes:
        excess = len(data) + sum(map(len, self._cache.values())) - CACHE_BYTES
        while excess > 0 and self._cache:
            excess -= len(self._cache.popitem(last=False)[1])
        self._cache[slot, start] = data
        return data
