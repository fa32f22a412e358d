"""Keeps a flood of bad requests, or a long outage, from filling the log."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

LINES_PER_MINUTE = 20
_LOGGERS = (
    "asyncio",
    "uvicorn.error",
    "clearradius_coordinator.service",
    "clearradius_coordinator.store.database",
    "clearradius_coordinator.web.listener",
    "clearradius_coordinator.web.middleware",
)


@dataclass
class _Minute:
    began: float
    lines: int = 0


class RepeatFilter(logging.Filter):
    """Passes `LINES_PER_MINUTE` warnings or errors from each line of code.

    The first one of the next minute says how many were `suppressed`.
    """

    def __init__(self) -> None:
        super().__init__()
        self._minutes: dict[tuple[str, int], _Minute] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        source, now = (record.pathname, record.lineno), time.monotonic()
        minute = self._minutes.setdefault(source, _Minute(now))
        if now - minute.began > 60:
            if minute.lines > LINES_PER_MINUTE:
                record.suppressed = minute.lines - LINES_PER_MINUTE
            minute = self._minutes[source] = _Minute(now)
        minute.lines += 1
        return minute.lines <= LINES_PER_MINUTE


@contextmanager
def limiting_repeats() -> Iterator[None]:
    """Filter the loggers that a caller or an outage can make repeat themselves."""
    repeats = RepeatFilter()
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(repeats)
    try:
        yield
    finally:
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(repeats)
