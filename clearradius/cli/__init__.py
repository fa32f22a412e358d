"""The command line. Commands import what they need when they run, to keep start-up short."""

import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from clearradius.cli import coordinator, job, local, site
from clearradius.cli.terminal import complain
from clearradius_shared.errors import ClearRadiusError

app = typer.Typer(
    help="Cluster records whose columns are held by different institutions, without pooling them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(local.demo)
app.command()(local.simulate)
app.add_typer(coordinator.app, name="coordinator")
app.add_typer(site.app, name="site")
app.add_typer(job.app, name="job")


def main() -> None:
    # Passes over a table have their own threads; idle BLAS threads would only spin against them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba and polars makes many objects and no garbage.
    gc.set_threshold(100_000)
    # Unwind on SIGTERM as on Ctrl-C, so that child processes and scratch files are cleaned up.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="clearradius")
    except Exception as error:
        if os.environ.get("CLEARRADIUS_DEBUG"):
            logging.exception("Traceback requested by CLEARRADIUS_DEBUG")
        complain(_sentence(error))
        _leave(1)
    except SystemExit as ending:
        if ending.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            _leave(ending.code)
        gc.freeze()  # spares the collector a last walk over every module
        raise


def _leave(status: int) -> NoReturn:
    """Exit at once. All is cleaned up by now, and a plain exit would wait for reading threads."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _sentence(error: Exception) -> str:
    """Explain any error in one sentence."""
    if isinstance(error, ClearRadiusError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "This machine ran out of memory."
    return f"Unexpected {type(error).__name__} ({error}); set CLEARRADIUS_DEBUG=1 for details."
