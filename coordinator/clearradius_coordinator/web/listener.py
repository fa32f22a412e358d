"""Accepts connections, and closes those that do not show a member's token soon.

uvicorn waits for ever for a connection's first request, and does not see a connection until its
TLS handshake is over. Idle connections could thus use up the process's file descriptors.
"""

import asyncio
import logging
import socket
import ssl
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

ANONYMOUS_SECONDS = 15.0
# A service may commonly open 1,024 files.
MAX_ANONYMOUS_CONNECTIONS = 256
ON_AUTHENTICATED = "on_authenticated"
"""The key, in a request's state, of the function that lets its connection stay open."""

log = logging.getLogger(__name__)


class Listener:
    def __init__(
        self,
        listening: socket.socket,
        tls: ssl.SSLContext | None,
        make_protocol: Callable[[dict[str, Any]], asyncio.Protocol],
    ) -> None:
        """`make_protocol` gives an HTTP protocol whose requests all start with the given state."""
        self._listening, self._tls, self._make_protocol = listening, tls, make_protocol
        # Each anonymous connection's task and address, oldest first.
        self._anonymous: dict[asyncio.Task[None], str] = {}

    async def accept_forever(self) -> None:
        self._listening.setblocking(False)
        while True:
            try:
                connection, address = await asyncio.get_running_loop().sock_accept(self._listening)
            except OSError as error:
                log.warning("cannot accept a connection", extra={"cause": error.strerror})
                self._drop_one()
                await asyncio.sleep(0.01)
                continue
            if len(self._anonymous) >= MAX_ANONYMOUS_CONNECTIONS:
                self._drop_one()
            task = asyncio.create_task(self._await_token(connection))
            self._anonymous[task] = address[0]
            task.add_done_callback(lambda done: self._anonymous.pop(done, None))
            # Let the new task take its socket over before anything can cancel it.
            await asyncio.sleep(0)

    def _drop_one(self) -> None:
        """Close the oldest anonymous connection of the address that has the most."""
        if counts := Counter(self._anonymous.values()):
            oldest = max(self._anonymous, key=lambda task: counts[self._anonymous[task]])
            del self._anonymous[oldest]
            oldest.cancel()

    async def _await_token(self, connection: socket.socket) -> None:
        authenticated, transport = asyncio.Event(), None
        protocol = self._make_protocol({ON_AUTHENTICATED: authenticated.set})
        try:
            # A failed handshake and the time-out are both an OSError.
            with suppress(OSError):
                async with asyncio.timeout(ANONYMOUS_SECONDS):
                    transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                        lambda: protocol, connection, ssl=self._tls
                    )
                    await authenticated.wait()
        finally:
            if transport and not authenticated.is_set():
                transport.abort()
