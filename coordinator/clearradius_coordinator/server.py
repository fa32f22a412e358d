"""Runs the coordinator under uvicorn."""

import asyncio
import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from clearradius_coordinator.log_limit import limiting_repeats
from clearradius_coordinator.service import Service
from clearradius_coordinator.settings import Settings
from clearradius_coordinator.store.database import Database
from clearradius_coordinator.web.app import create_app
from clearradius_coordinator.web.listener import Listener
from clearradius_shared.api import is_loopback
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.files import locked

GRACE_SECONDS = 2

log = logging.getLogger(__name__)


def serve(
    state: Path, sock: socket.socket | None = None, on_ready: Callable[[int], object] | None = None
) -> None:
    """Serve until SIGTERM or SIGINT. `on_ready` gets the port once connections are accepted."""
    with open_server(state, sock) as server:
        if on_ready:
            on_ready(server.port)
        server.run()


class Server(uvicorn.Server):
    """`run` blocks until a signal arrives or another thread sets `should_exit`."""

    def __init__(self, config: uvicorn.Config, service: Service, sock: socket.socket) -> None:
        super().__init__(config)
        self.service, self._socket = service, sock
        self.port: int = sock.getsockname()[1]

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn gets no socket of its own, and is handed each connection by the listener.
        await super().startup([])
        listener = Listener(self._socket, self.config.ssl, self._make_protocol)
        self._accepting = asyncio.create_task(listener.accept_forever())
        log.info("serving", extra={"url": self.service.settings.url, "port": self.port})

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting])
        self._socket.close()
        self.service.close()
        if requests := self.server_state.tasks:
            await asyncio.wait(requests, timeout=GRACE_SECONDS)
        # Closing politely would wait for each idle TLS client to read and answer.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)
        log.info("stopped")

    def _make_protocol(self, state: dict[str, Any]) -> asyncio.Protocol:
        return HttpToolsProtocol(self.config, self.server_state, state)


@contextmanager
def open_server(state: Path, sock: socket.socket | None = None) -> Iterator[Server]:
    """Yield a listening server. A bound `sock` takes the place of the settings' port."""
    settings = Settings.load(state)
    tls = settings.tls_files(state)
    with (
        locked(state / "serve.lock", f"Another coordinator is already serving {state}.", wait=1),
        limiting_repeats(),
        closing(Database(state, settings.database)) as database,
        sock or _bind(settings) as listener,
    ):
        if not tls and not is_loopback(listener.getsockname()[0]):
            raise InputError("Plain HTTP is allowed only on loopback.")
        # Accepted sockets inherit this. Without it each reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # This ends the connection of a member whose machine vanished in the middle of a request.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        listener.listen(socket.SOMAXCONN)
        service = Service(settings, database)
        config = uvicorn.Config(
            create_app(service),
            loop="asyncio",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=settings.behind_proxy,
            # Longer than clients keep an idle connection, so that they are the ones to close it.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
            ssl_certfile=tls and tls[0],
            ssl_keyfile=tls and tls[1],
        )
        yield Server(config, service, listener)


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server(
            (settings.host, settings.port), family=family, dualstack_ipv6=settings.host == "::"
        )
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise ClearRadiusError(
            f"Cannot listen on {settings.host} port {settings.port}: {cause}."
        ) from None
