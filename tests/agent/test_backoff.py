"""The pauses between attempts."""

import threading
import time

import pytest

from clearradius_site.agent.backoff import Stopped, retry
from clearradius_site.client.connection import Unavailable


def test_a_pause_is_as_long_as_the_coordinator_asks_and_stopping_ends_the_attempts(monkeypatch):
    stopping, pauses, asked = threading.Event(), [], [None, 40.0, None]
    caller, sleep = threading.current_thread(), time.sleep

    def note_pause(seconds):
        (pauses.append if threading.current_thread() is caller else sleep)(seconds)

    def fail():
        if len(asked) == 1:
            stopping.set()
        raise Unavailable("The coordinator is busy.", asked.pop(0))

    monkeypatch.setattr(time, "sleep", note_pause)
    with pytest.raises(Stopped):
        retry(fail, stopping, when=lambda error: True)
    assert pauses[0] < 1 and pauses[1] == 40
