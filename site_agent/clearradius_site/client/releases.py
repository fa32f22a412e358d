"""The coordinator's routes for sealed releases."""

from pydantic import TypeAdapter

from clearradius_shared.releases import WaitingRelease
from clearradius_site.client.connection import Connection


def send_release(connection: Connection, job: str, sealed: bytes) -> None:
    connection.call("PUT", f"jobs/{job}/release", content=sealed)


def waiting_releases(connection: Connection, wait: float) -> list[WaitingRelease]:
    """List the releases for this site, as soon as there is one or `wait` seconds have passed."""
    reply = connection.call("GET", "releases", params={"wait": wait})
    return TypeAdapter(list[WaitingRelease]).validate_json(reply.content)


def fetch_release(connection: Connection, job: str, sender: str) -> bytes:
    return connection.call("GET", f"jobs/{job}/release", params={"sender": sender}).content


def delete_release(connection: Connection, job: str, sender: str) -> None:
    connection.call("DELETE", f"jobs/{job}/release", params={"sender": sender})
