"""Repeats work after a failure, with pauses that grow."""

import threading
from collections.abc import Callable
from random import SystemRandom
from typing import TypeVar

import stamina

Value = TypeVar("Value")

_FIRST_SECONDS = 0.05
_LONGEST_SECONDS = 15.0


class Stopped(BaseException):
    """The agent is shutting down. Its jobs stay as they are, to be resumed."""


def retry(
    work: Callable[[], Value],
    stopping: threading.Event,
    *,
    when: Callable[[Exception], bool],
    seconds: float | None = None,
) -> Value:
    """Repeat `work` while `when` accepts its error, for ever or for that many `seconds`."""

    def decide(error: BaseException) -> bool | float:
        if not isinstance(error, Exception):
            return False
        if stopping.is_set():
            return True
        # A coordinator that is overloaded says how long to wait.
        return when(error) and (getattr(error, "retry_after", None) or True)

    attempts = stamina.retry_context(
        decide,
        attempts=None,
        timeout=seconds,
        wait_initial=_FIRST_SECONDS,
        wait_exp_base=1.5,
        # stamina's own jitter ends at the longest pause, where sites would all return at once.
        wait_max=SystemRandom().uniform(_LONGEST_SECONDS / 2, _LONGEST_SECONDS),
        wait_jitter=0,
    )
    for attempt in attempts:
        if stopping.is_set():
            break
        with attempt:
            return work()
    raise Stopped
