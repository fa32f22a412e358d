"""The hash-chained record of every message, written before the message is sent."""

import hashlib
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, insert, select

from clearradius_shared.errors import ClearRadiusError
from clearradius_shared.files import write_private
from clearradius_site.agent.store.database import Database, now
from clearradius_site.agent.store.schema import ledger

if TYPE_CHECKING:
    from clearradius_site.protocol.release import Outgoing

_LAST = select(ledger.c.number, ledger.c.hash).order_by(ledger.c.number.desc()).limit(1)
_INSERT = insert(ledger)


class Head(NamedTuple):
    number: int = 0
    hash: str = "0" * 64


class Entry(NamedTuple):
    number: int
    time: str
    job: str
    step: int
    kind: str
    contents: str
    matrices: int
    size: int
    sha256: str
    hash: str = ""

    def chained(self, previous: str) -> str:
        return hashlib.sha256(json.dumps([previous, *self[:-1]]).encode()).hexdigest()


class Ledger:
    """The chain's head is also kept in a file, so that cutting off the last entries shows."""

    def __init__(self, database: Database, head_file: Path) -> None:
        self._database = database
        self._head_file = head_file
        self._lock = threading.Lock()

    @contextmanager
    def recording(self, job: str, outgoing: "Outgoing") -> Iterator[Connection]:
        """Open a transaction that also enters `outgoing`, whose bytes may be sent afterwards."""
        sent = len(outgoing.payload), hashlib.sha256(outgoing.payload).hexdigest()
        what = job, outgoing.step, outgoing.kind, outgoing.contents, outgoing.matrices
        with self._lock:
            with self._database.transaction() as connection:
                yield connection
                last = self._head(connection)
                entry = Entry(last.number + 1, now(), *what, *sent)
                entry = entry._replace(hash=entry.chained(last.hash))
                connection.execute(_INSERT, entry._asdict())
            # The file may lag behind the database, never lead it. It is overwritten in place.
            with suppress(OSError), self._head_file.open("r+b", buffering=0) as file:
                file.write(_line(Head(entry.number, entry.hash)))

    @staticmethod
    def create(head_file: Path) -> None:
        write_private(head_file, _line(Head()))

    def entries(self, job: str | None = None) -> list[Entry]:
        query = select(ledger).order_by(ledger.c.number)
        with self._database.transaction(write=False) as connection:
            rows = connection.execute(query.where(ledger.c.job == job) if job else query)
            return [Entry(*row) for row in rows]

    def verify(self, known_hash: str | None = None) -> Head:
        """Check the chain, and that it holds `known_hash`: a head that was noted elsewhere."""
        in_file, head, seen = self._head_in_file(), Head(), {Head().hash}
        for entry in self.entries():
            if entry.number != head.number + 1:
                raise _broken(f"entry {head.number + 1} is missing")
            if entry.hash != entry.chained(head.hash):
                raise _broken(f"entry {entry.number} was altered")
            head = Head(entry.number, entry.hash)
            seen.add(entry.hash)
        if in_file is None:
            raise _broken(f"{self._head_file} is missing or damaged")
        if in_file.number > head.number:
            raise _broken(f"it ends at entry {head.number}, but once had {in_file.number} entries")
        if in_file.hash not in seen:
            raise _broken("its entries were rewritten")
        if known_hash is not None and known_hash not in seen:
            raise _broken(f"no entry has the hash {known_hash}")
        return head

    def _head(self, connection: Connection) -> Head:
        last, in_file = Head(*connection.execute(_LAST).first() or ()), self._head_in_file()
        # Continuing from the file after a truncation or a rewrite keeps the break in the chain.
        return in_file if in_file and in_file.number >= last.number else last

    def _head_in_file(self) -> Head | None:
        try:
            number, digest = self._head_file.read_bytes().split()
            return Head(int(number), digest.decode())
        except (OSError, ValueError):
            return None


def _line(head: Head) -> bytes:
    return f"{head.number:012} {head.hash}\n".encode()


def _broken(cause: str) -> ClearRadiusError:
    return ClearRadiusError(f"The ledger does not verify: {cause}.")
