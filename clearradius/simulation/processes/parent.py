"""The parent's end of the pipes to its children."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from clearradius.simulation.processes.child import Notice, Order
from clearradius_shared.errors import ClearRadiusError

LOG = "process.log"
# Ctrl-C cannot interrupt an endless wait on Windows.
_WAIT_SECONDS = 1.0


class Children:
    """Child processes by name. Whoever waits on them hears of an error or death in any of them."""

    def __init__(self, temporary: Path | None, on_notice: Callable[[str], None]) -> None:
        """The children delete the `temporary` folder if this process dies before it can."""
        self._temporary, self._on_notice = temporary, on_notice
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._messages: SimpleQueue[tuple[str, object]] = SimpleQueue()
        self._replies: dict[str, object] = {}
        self._noticed: set[Notice] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._running

    def pid(self, name: str) -> int:
        return self._running[name].pid

    def start(self, name: str, module: str, folder: Path) -> None:
        """Start a module of this package, which loads its libraries while it awaits its order."""
        folder.mkdir(mode=0o700, exist_ok=True)
        # With -P, no file in the working folder can stand in for a library.
        command = [sys.executable, "-P", "-m", f"{__package__}.{module}"]
        with (folder / LOG).open("ab") as log:
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log)
        self._running[name] = process
        threading.Thread(target=self._listen, args=(name, process), daemon=True).start()

    def order(self, name: str, **arguments: Any) -> None:
        """Give a started child the arguments of its work."""
        pipe = self._running[name].stdin
        assert pipe is not None
        with suppress(OSError):  # The listener reports a child that has died.
            pipe.write(pickle.dumps(Order(arguments, self._temporary)))
            pipe.flush()

    def reply(self, name: str) -> Any:
        """Wait for the one reply that a child sends when it is ready."""
        while name not in self._replies:
            self.watch(_WAIT_SECONDS)
        return self._replies.pop(name)

    def watch(self, seconds: float) -> None:
        """Wait that long at most for a message from any child, and raise it if it is an error."""
        try:
            name, message = self._messages.get(timeout=seconds)
        except Empty:
            return
        if isinstance(message, Exception):
            raise message
        if not isinstance(message, Notice):
            self._replies[name] = message
        elif message not in self._noticed:
            self._noticed.add(message)
            self._on_notice(message.text)

    def kill(self, name: str) -> None:
        """Every party is built to survive being killed, so that is also the way to stop one."""
        process = self._running.pop(name)
        process.kill()
        process.wait()
        assert process.stdin is not None
        with suppress(OSError):
            process.stdin.close()

    def close(self) -> None:
        for name in list(self._running):
            self.kill(name)

    def _listen(self, name: str, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout is not None
        with process.stdout as pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put((name, pickle.load(pipe)))
        code = process.wait()
        if self._running.get(name) is process:
            cause = "was killed, perhaps for lack of memory" if code < 0 else "ended unexpectedly"
            death = ClearRadiusError(f"The process of '{name}' {cause} (status {code}).")
            self._messages.put((name, death))
