"""Moves envelopes and inboxes in chunks that suit the line, and resumes where it was cut off."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx

from clearradius_shared.api import INBOX_SIZE_HEADER, Probe
from clearradius_shared.limits import CHUNK_BYTES
from clearradius_shared.messages import Bytes
from clearradius_site.client.transport import Unavailable

# At 12 kB/s the first chunk takes 21 s, well within the time-outs of this client and of proxies.
FIRST_CHUNK_BYTES = 250_000
SMALLEST_CHUNK_BYTES = 15_000
# A chunk that took less than this leaves time for one that is twice as large.
QUICK_SECONDS = 5.0

Call = Callable[..., httpx.Response]


class ChunkSize:
    """The size of the next chunk in one direction: halved by a failure, doubled by speed."""

    def __init__(self) -> None:
        self.bytes = FIRST_CHUNK_BYTES

    def move_all(self, move_chunk: Callable[[int], bool]) -> None:
        """Call `move_chunk` with a size until it says that it has moved the last chunk.

        A failure straight after a success is retried at once, because a proxy that cuts every
        connection after so many bytes would otherwise cost a growing pause each time.
        """
        advanced = False
        while True:
            size, began = self.bytes, time.monotonic()
            try:
                if move_chunk(size):
                    return
            except Unavailable as error:
                self.bytes = max(size // 2, SMALLEST_CHUNK_BYTES)
                if not advanced or error.retry_after:
                    raise
                advanced = False
            else:
                advanced = True
                if time.monotonic() - began < QUICK_SECONDS:
                    self.bytes = min(2 * size, CHUNK_BYTES)


@dataclass
class _Exchange:
    """How far one step's upload and download have come."""

    route: str
    envelope: Bytes
    wait: float = 0
    sent: int = 0
    inbox: bytearray = field(default_factory=bytearray)
    inbox_size: int | None = None
    """None until the coordinator has the inbox."""

    @property
    def is_downloading(self) -> bool:
        return self.inbox_size is not None and len(self.inbox) < self.inbox_size

    def take(self, reply: httpx.Response) -> None:
        if reply.status_code == httpx.codes.OK:
            self.inbox_size = int(reply.headers[INBOX_SIZE_HEADER])
            self.inbox += reply.content


class Transfers:
    """One connection's transfers. Threads may share it, each with a job of its own."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._up, self._down = ChunkSize(), ChunkSize()
        self._interrupted: dict[str, _Exchange] = {}

    def exchange(self, job: str, step: int, envelope: Bytes, wait: float) -> bytes | None:
        """Upload `envelope`, unless it is empty, and download the inbox if it comes within `wait`.

        After `Unavailable`, the same call carries on from the last chunk that arrived.
        """
        route = f"jobs/{job}/steps/{step}"
        exchange = self._interrupted.pop(job, None)
        if exchange is None or (exchange.route, exchange.envelope) != (route, envelope):
            exchange = _Exchange(route, envelope)
        exchange.wait = wait
        try:
            if exchange.sent < len(envelope):
                self._up.move_all(lambda size: self._upload(exchange, size))
            if exchange.is_downloading or not envelope:
                self._down.move_all(lambda size: self._download(exchange, size))
        except Unavailable:
            self._interrupted[job] = exchange
            raise
        return None if exchange.inbox_size is None else bytes(exchange.inbox)

    def probe(self, total: int) -> None:
        """Move `total` bytes each way as a job would, with smaller chunks after each failure."""

        def upload(size: int) -> int:
            reply = self._call("PUT", "probe", content=bytes(size))
            return Probe.model_validate_json(reply.content).received

        def download(size: int) -> int:
            return len(self._call("GET", "probe", params={"size": size}).content)

        _probe(self._up, upload, total)
        _probe(self._down, download, total)

    def _upload(self, exchange: _Exchange, size: int) -> bool:
        offset, whole = exchange.sent, len(exchange.envelope)
        chunk = bytes(exchange.envelope[offset : offset + size])
        query = {"offset": offset, "size": whole, "wait": exchange.wait, "limit": self._down.bytes}
        try:
            exchange.take(self._call("PUT", exchange.route, params=query, content=chunk))
        except Unavailable:
            # The reply to the last chunk starts the inbox, and may be what was too large.
            self._down.bytes = min(self._down.bytes, size)
            raise
        exchange.sent += len(chunk)
        return exchange.sent == whole

    def _download(self, exchange: _Exchange, size: int) -> bool:
        query = {"offset": len(exchange.inbox), "limit": size, "wait": exchange.wait}
        exchange.take(self._call("GET", exchange.route, params=query))
        return not exchange.is_downloading


def _probe(chunk_size: ChunkSize, move: Callable[[int], int], total: int) -> None:
    left = total

    def move_chunk(size: int) -> bool:
        nonlocal left
        if (moved := move(min(size, left))) != min(size, left):
            raise Unavailable("Something between here and the coordinator cuts bodies short.")
        left -= moved
        return not left

    while left:
        smallest = chunk_size.bytes == SMALLEST_CHUNK_BYTES
        try:
            chunk_size.move_all(move_chunk)
        except Unavailable:
            if smallest:
                raise
