"""A TCP relay on loopback that can delay traffic, and counts it."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Stream:
    """One direction of one connection."""

    opening: bytes = b""
    size: int = 0


class Relay:
    """Passes TCP on after `one_way` seconds in each direction, without limiting its rate."""

    def __init__(self) -> None:
        self.one_way = 0.0
        self._connections: list[tuple[Stream, Stream]] = []

    def __enter__(self) -> "Relay":
        self._runner = asyncio.Runner()
        self._loop = self._runner.get_loop()
        self._server = self._runner.run(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._runner.close()

    def via(self, url: str) -> str:
        """Return the address at which the relay stands in front of `url`."""
        self._port = urlsplit(url).port
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def traffic(self, token: str) -> tuple[int, int]:
        """Count the bytes sent and received so far by the client with this token."""
        own = [pair for pair in self._connections if token.encode() in pair[0].opening]
        return sum(up.size for up, _ in own), sum(down.size for _, down in own)

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        up, down = Stream(), Stream()
        self._connections.append((up, down))
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(
                self._carry(reader, far_writer, up), self._carry(far_reader, writer, down)
            )

    async def _carry(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, stream: Stream
    ) -> None:
        try:
            while data := await reader.read(2**16):
                stream.opening = stream.opening or data[:2000]
                stream.size += len(data)
                self._loop.call_later(self.one_way, writer.write, data)
            await asyncio.sleep(self.one_way)
        finally:
            writer.close()
