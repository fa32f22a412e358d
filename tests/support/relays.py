"""A TCP relay on loopback that misbehaves as proxies and slow lines do."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


class Relay:
    """Passes connections on to `port`. Its attributes may be changed while it runs."""

    def __init__(self, port):
        self.silent = False
        """While true, every byte is swallowed and the connections stay open."""
        self.cut_after = float("inf")
        """A connection is closed once this many bytes have passed in one direction."""
        self.upload_rate = float("inf")
        """The bytes a second that reach the server."""
        self.cuts = 0
        self._target = port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        _close(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [client, server]
                for way in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass_on, args=way, daemon=True).start()

    def _pass_on(self, source, destination, upward):
        passed = 0
        with suppress(OSError):
            while data := source.recv(16_384):
                passed += len(data)
                if passed > self.cut_after:
                    self.cuts += 1
                    break
                if upward:
                    time.sleep(len(data) / self.upload_rate)
                if not self.silent:
                    destination.sendall(data)
        _close(source, destination)


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()


@contextmanager
def relay_to(port):
    relay = Relay(port)
    try:
        yield relay
    finally:
        relay.close()
