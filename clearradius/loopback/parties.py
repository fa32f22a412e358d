"""The child processes of a loopback federation. None outlives its parent, however that ends."""

import gc
import importlib
import logging
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearradius.logs import log_json_lines
from clearradius_shared.api import DEFAULT_TABLE, Role
from clearradius_shared.errors import ClearRadiusError, InputError, JobError
from clearradius_shared.plan import MethodName

if TYPE_CHECKING:
    from clearradius_site.jobs.stored import StoredModel
    from clearradius_site.summary.summary import Summary
    from clearradius_site.tables import Encoding

LOG = "process.log"
# Imported once, before the fork. Not polars, which starts threads as it is imported.
COMMON_IMPORTS = ("numpy", "sqlalchemy.dialects.sqlite", "clearradius_coordinator.protocol")
SITE_IMPORTS = ("clearradius.loopback.preload",)


@dataclass(frozen=True)
class Earlier:
    """What a site kept from the job whose clusters `--assign` uses."""

    job: str
    encoding: "Encoding"
    summary: "Summary"
    model: "StoredModel"


@dataclass(frozen=True)
class SiteSettings:
    methods: Sequence[MethodName]
    write_files: bool
    earlier: Earlier | None


@dataclass(frozen=True)
class Notice:
    text: str


def start_method(*, first: bool) -> str:
    """A fork shares the parent's imports, but is safe only while the parent has no thread."""
    threads = Path("/proc/self/task")
    if first and threads.exists() and len(list(threads.iterdir())) == 1:
        return "fork"
    multiprocessing.set_forkserver_preload(
        [*COMMON_IMPORTS, *SITE_IMPORTS, "clearradius_coordinator.server", __name__]
    )
    return "forkserver"


def import_before_fork(method: str, modules: Sequence[str]) -> None:
    if method == "fork":
        for module in modules:
            importlib.import_module(module)


class Party:
    """A child that runs `work(folder, pipe, *arguments)` and may send values or an error back."""

    def __init__(
        self,
        method: str,
        folder: Path,
        temporary: Path | None,
        work: Callable[..., None],
        *arguments: Any,
    ) -> None:
        context: Any = multiprocessing.get_context(method)
        self.pipe: Pipe
        self.pipe, theirs = context.Pipe(duplex=False)
        child = (folder, temporary, theirs, work, arguments)
        self.process: multiprocessing.Process = context.Process(
            target=_child, args=child, daemon=True
        )
        self.process.start()
        theirs.close()

    def kill(self) -> None:
        """Every party is built to survive this, so it is also the way to stop one."""
        self.process.kill()
        self.process.join()
        self.process.close()
        self.pipe.close()


def _child(
    folder: Path, temporary: Path | None, pipe: Pipe, work: Callable[..., None], arguments: Any
) -> None:
    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        if temporary:
            shutil.rmtree(temporary, ignore_errors=True)
        os._exit(1)

    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # collecting would copy every page shared with the parent
    follower = threading.Thread(target=follow_parent, daemon=True)
    follower.start()
    try:
        sys.stdout = sys.stderr = log = (folder / LOG).open("a", buffering=1)
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        log_json_lines()
        work(folder, pipe, *arguments)
    except Exception as error:
        logging.exception("The process failed")
        pipe.send(_portable(error))
        follower.join()  # the parent takes an exit for a crash
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """The error as a type that survives the pipe."""
    if isinstance(error, InputError | JobError | OSError | MemoryError):
        return error
    known = isinstance(error, ClearRadiusError)
    return ClearRadiusError(str(error) if known else f"A process failed with {error!r}.")


def run_coordinator(
    folder: Path, pipe: Pipe, listener: socket.socket, members: dict[str, Role]
) -> None:
    """With `members`, set the coordinator up and send back their invites."""
    from clearradius_coordinator import admin

    if members:
        admin.init(folder, url=f"http://127.0.0.1:{listener.getsockname()[1]}")
    pipe.send({name: admin.invite(folder, name, role=role) for name, role in members.items()})
    from clearradius_coordinator.server import serve

    serve(folder, sock=listener)


def run_site(folder: Path, pipe: Pipe, invite: str | None, settings: SiteSettings) -> None:
    """Read the table, join, send back the table's version, and serve."""
    from clearradius_site.agent.service import serve
    from clearradius_site.agent.state import Site
    from clearradius_site.agent.store.results import model_file
    from clearradius_site.agent.table_store import TableStore
    from clearradius_site.numerics.compiled import announce_compiling

    gc.freeze()
    with Site(folder) as site, announce_compiling(lambda text: pipe.send(Notice(text))):
        earlier = settings.earlier
        inherited = (earlier.encoding, earlier.summary) if earlier else None
        table_store = TableStore(site, methods=settings.methods, inherited=inherited)
        version = table_store.current(DEFAULT_TABLE)
        if earlier:
            model_file(site, earlier.job).parent.mkdir(parents=True, exist_ok=True)
            earlier.model.save(model_file(site, earlier.job))
        if invite:
            site.join(invite)
        pipe.send(version)
        serve(site, threading.Event(), table_store=table_store, write_files=settings.write_files)
