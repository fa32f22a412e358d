"""A site's own Dask cluster, which is used while it answers and done without while it does not."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from clearradius_shared.errors import InputError

Value = TypeVar("Value")
log = logging.getLogger(__name__)

_CONNECT_SECONDS = 5
# A block takes under a second, but a new worker must first import and compile the kernels.
_BLOCK_SECONDS = 30
_RECONNECT_SECONDS = 30


def connect(address: str) -> Any:
    """Return a client of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A Dask scheduler needs the extra: install 'clearradius[dask]'.") from None
    try:
        return Client(address, set_as_default=False, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask scheduler at {address} cannot be reached.") from error


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._next_attempt = 0.0
        self._lock = threading.Lock()

    def threads(self) -> int:
        """Count the workers' threads, connecting if it is time to. It is 0 while they are away."""
        with self._lock:
            try:
                if self._client is None and time.monotonic() >= self._next_attempt:
                    self._client = connect(self._address)
                if self._client is None:
                    return 0
                workers = self._client.nthreads(callback_timeout=_CONNECT_SECONDS)
                return int(sum(workers.values()))
            except Exception as error:
                self._disconnect(error)
                return 0

    def run(self, work: Callable[..., Value], *arguments: Any) -> Value:
        """Return `work(*arguments)` from a worker, or from this process if none delivers it."""
        if (client := self._client) is not None:
            future = None
            try:
                future = client.submit(work, *arguments, pure=False)
                value: Value = future.result(_BLOCK_SECONDS)
                return value
            except Exception as error:
                # If the work itself failed, running it here raises the same error or succeeds.
                with self._lock:
                    if client is self._client and not (future and future.status == "error"):
                        self._disconnect(error)
        return work(*arguments)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            with suppress(Exception):
                client.close(timeout=1)

    def _disconnect(self, cause: Exception) -> None:
        log.warning("Computing here until the Dask cluster answers again: %r", cause)
        self._next_attempt = time.monotonic() + _RECONNECT_SECONDS
        self.close()
