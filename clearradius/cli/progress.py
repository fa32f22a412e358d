"""Shows on standard error what a long command is doing."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.console
import rich.progress

from clearradius.cli.terminal import printable
from clearradius_shared.progress import Progress

# A log gets a line for each stage, and within a stage at most one line in this many seconds.
_LOG_SECONDS = 10


@contextmanager
def progress_display() -> Iterator[Callable[[Progress | str], None]]:
    """Yield a function that shows a job's progress, or any other short text.

    A terminal gets one live line, with a bar where the total is known. A log gets plain lines.
    """
    if not sys.stderr.isatty():
        yield _Log().show
        return
    with rich.progress.Progress(
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        _BarIfCounted(),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as live:
        task = live.add_task("", total=0)

        def show(progress: Progress | str) -> None:
            done, total = (0, 0) if isinstance(progress, str) else (progress.done, progress.total)
            live.reset(task, description=_line(progress), completed=done, total=total or 0)

        yield show


class _BarIfCounted(rich.progress.BarColumn):
    def render(self, task: rich.progress.Task) -> rich.console.RenderableType:  # type: ignore[override]
        return super().render(task) if task.total else ""


class _Log:
    def __init__(self) -> None:
        self._stage, self._line, self._time = "", "", 0.0

    def show(self, progress: Progress | str) -> None:
        stage = progress if isinstance(progress, str) else progress.stage
        line, now = _line(progress), time.monotonic()
        if stage != self._stage or (line != self._line and now - self._time >= _LOG_SECONDS):
            self._stage, self._line, self._time = stage, line, now
            print(line, file=sys.stderr, flush=True)


def _line(progress: Progress | str) -> str:
    text = printable(progress)
    return text[:1].upper() + text[1:]
