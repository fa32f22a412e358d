"""Which sites are connected at this moment, so that the others' jobs need not wait for them."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# A running agent asks for work again as soon as it has had an answer.
ABSENT_AFTER_SECONDS = 3.0


class Presence:
    """The event loop records requests, and the scheduler's thread only reads."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._open_requests: Counter[str] = Counter()
        self._last_request: dict[str, float] = {}

    @contextmanager
    def request(self, site: str) -> Iterator[None]:
        """Count `site` as present while one of its requests is open."""
        self._open_requests[site] += 1
        try:
            yield
        finally:
            self._last_request[site] = time.monotonic()
            self._open_requests[site] -= 1

    def is_absent(self, site: str) -> bool:
        silence = time.monotonic() - self._last_request.get(site, self._started)
        return not self._open_requests[site] and silence > ABSENT_AFTER_SECONDS
