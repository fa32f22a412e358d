"""The child's end of the pipes to its parent."""

import gc
import logging
import os
import pickle
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from clearradius.logs import log_json_lines
from clearradius_shared.errors import ClearRadiusError, InputError, JobError

Reply = Callable[[object], None]


@dataclass(frozen=True)
class Order:
    """The arguments of a child's work, and a folder to delete if the parent dies."""

    arguments: dict[str, Any]
    temporary: Path | None


@dataclass(frozen=True)
class Notice:
    """A line for the user, which a child may send at any time."""

    text: str


def run_child(work: Callable[..., None]) -> NoReturn:
    """Call `work(reply, **arguments)` with the parent's order, and send back any error."""
    from_parent, to_parent, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr

    def reply(message: object) -> None:
        to_parent.write(pickle.dumps(message))
        to_parent.flush()

    def exit_with_parent() -> None:
        from_parent.read()  # The pipe closes when the parent ends.
        if order.temporary:
            shutil.rmtree(order.temporary, ignore_errors=True)
        os._exit(1)

    gc.freeze()  # The modules live as long as the process, so collecting them is wasted time.
    log_json_lines()
    order: Order = pickle.load(from_parent)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        work(reply, **order.arguments)
    except Exception as error:
        logging.exception("The process failed")
        reply(_picklable(error))
    finally:
        os._exit(1)  # A plain exit would wait for the threads that are still at work.


def _picklable(error: Exception) -> Exception:
    """Return the error as a type that survives the pipe."""
    if isinstance(error, InputError | JobError | OSError | MemoryError):
        return error
    known = isinstance(error, ClearRadiusError)
    return ClearRadiusError(str(error) if known else f"A process failed with {error!r}.")
