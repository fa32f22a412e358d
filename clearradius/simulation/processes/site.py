"""The process of one agent in a loopback federation."""

import threading
from collections.abc import Sequence
from pathlib import Path

from clearradius.simulation.model import FittedSite
from clearradius.simulation.processes.child import Notice, Reply, run_child
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.methods import MethodName
from clearradius_site.agent.service import serve
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.results import model_file
from clearradius_site.agent.table_store import TableStore
from clearradius_site.numerics.compiled import announce_compiling


def run_site(
    reply: Reply,
    folder: Path,
    invite: str | None,
    methods: Sequence[MethodName],
    write_files: bool,
    earlier: FittedSite | None,
) -> None:
    """Read the table, join if there is an invite, reply with the table's version, and serve."""
    with Site(folder) as site, announce_compiling(lambda text: reply(Notice(text))):
        inherited = (earlier.encoding, earlier.summary) if earlier else None
        table_store = TableStore(site, methods=methods, inherited=inherited)
        version = table_store.current(DEFAULT_TABLE)
        if earlier:
            path = model_file(site, earlier.model.plan.job)
            path.parent.mkdir(parents=True, exist_ok=True)
            earlier.model.save(path)
        if invite:
            site.join(invite)
        reply(version)
        serve(site, threading.Event(), table_store=table_store, write_files=write_files)


if __name__ == "__main__":
    run_child(run_site)
