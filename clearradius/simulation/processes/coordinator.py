"""The process of a loopback federation's coordinator."""

import socket
from collections.abc import Mapping
from pathlib import Path

from clearradius.simulation.processes.child import Reply, run_child
from clearradius_coordinator import admin
from clearradius_coordinator.server import serve
from clearradius_shared.api import Role


def run_coordinator(reply: Reply, folder: Path, port: int, members: Mapping[str, Role]) -> None:
    """Reply with the port and the new members' invites, and serve. Port 0 makes a new one."""
    # The socket listens at once, so that early callers queue instead of failing.
    listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    if not port:
        port = listener.getsockname()[1]
        admin.init(folder, url=f"http://127.0.0.1:{port}")
    reply((port, {name: admin.invite(folder, name, role=role) for name, role in members.items()}))
    serve(folder, sock=listener)


if __name__ == "__main__":
    run_child(run_coordinator)
