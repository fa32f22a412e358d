"""Which envelopes have arrived, and their bytes: from memory if recent, else from the store."""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

from clearradius_coordinator.store.jobs import Chunk, Jobs, Slot
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.messages import Bytes, Kind

CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Upload:
    size: int
    received: int = 0
    kind: Kind | None = None
    """Known once the envelope is whole and admitted."""
    touched: float = field(default_factory=time.monotonic)


class Envelopes:
    def __init__(self, store: Jobs) -> None:
        self._store = store
        self._cache: OrderedDict[Slot, Bytes] = OrderedDict()
        self.uploads = {
            slot: Upload(size, min(size, start + CHUNK_BYTES), kind)
            for slot, (size, start, kind) in store.last_chunks().items()
        }

    def posted(self, job: str, step: int, sites: tuple[str, ...]) -> dict[str, Upload]:
        """The whole envelopes of one step."""
        found = ((site, self.uploads.get(Slot(job, step, site))) for site in sites)
        return {site: upload for site, upload in found if upload and upload.kind}

    def note(self, chunk: Chunk, kind: Kind | None) -> None:
        """Call once the chunk is stored."""
        self.uploads[chunk.slot] = Upload(chunk.size, chunk.start + len(chunk.data), kind)

    def complete(self, last: Chunk) -> Bytes:
        """The envelope that ends with a chunk that is not stored yet."""
        return self._keep(last.slot, self._join(last.slot, last.size, last.data))

    def read(self, slot: Slot) -> Bytes:
        if slot not in self._cache:
            return self._keep(slot, self._join(slot, self.uploads[slot].size, b""))
        self._cache.move_to_end(slot)
        return self._cache[slot]

    def forget(self, job: str, before: float = float("inf")) -> None:
        for held in (self.uploads, self._cache):
            for slot in [slot for slot in held if slot.job == job and slot.step < before]:
                del held[slot]

    def _join(self, slot: Slot, size: int, tail: bytes) -> Bytes:
        if size == len(tail):
            return tail
        whole = memoryview(bytearray(size))
        for start in range(0, size - len(tail), CHUNK_BYTES):
            whole[start : start + CHUNK_BYTES] = self._store.read_chunk(slot, start)
        whole[size - len(tail) :] = tail
        return whole

    def _keep(self, slot: Slot, envelope: Bytes) -> Bytes:
        excess = len(envelope) + sum(map(len, self._cache.values())) - CACHE_BYTES
        while excess > 0 and self._cache:
            excess -= len(self._cache.popitem(last=False)[1])
        self._cache[slot] = envelope
        return envelope
