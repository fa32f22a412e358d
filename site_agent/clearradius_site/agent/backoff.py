"""Pauses between attempts."""

import threading
from random import SystemRandom

_FIRST_SECONDS = 0.05
_LONGEST_SECONDS = 15.0
# The global generator belongs to the program that the agent's threads run in.
_JITTER = SystemRandom()


class Stopped(BaseException):
    """The agent is shutting down. Its jobs stay as they are, to be resumed."""


class Backoff:
    """Grows to a cap, with jitter so that sites do not all return at the same moment."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._seconds = _FIRST_SECONDS

    def pause(self) -> None:
        if self._stopping.wait(self._seconds * _JITTER.uniform(0.5, 1)):
            raise Stopped
        self._seconds = min(1.5 * self._seconds, _LONGEST_SECONDS)
