"""A site's state folder: everything it keeps, readable by its owner alone."""

import os
import threading
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.files import locked, write_private
from clearradius_site.agent.store.database import Database
from clearradius_site.agent.store.disk import is_disk_full
from clearradius_site.agent.store.ledger import Ledger
from clearradius_site.client.credential import Credential
from clearradius_site.protocol.identity import Identity

KEYS = "identity.key"
_RESERVE_BYTES = 2**20
_DAY = 86_400


class StateFolder:
    """This gives access to the files, database, keys and locks of one site."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.expanduser().resolve()
        if not (folder / KEYS).exists():
            raise InputError(f"{folder} holds no site; run 'site join' or give --state.")
        self.credential_file = folder / "credential.json"
        self.copies = folder / "tables"
        self.outcomes = folder / "outcomes"
        self.results = folder / "results"
        self.clock_file = folder / "clock.json"
        self.forgetting = folder / "forgetting.json"
        self.spool = folder / "spool"
        try:
            self.database = Database(folder / "site.db")
        except ClearRadiusError as error:
            if not is_disk_full(error):
                raise
            self.release_reserve()
            self.database = Database(folder / "site.db")
        self.ledger = Ledger(self.database, folder / "ledger.head")
        self._reserving = threading.Lock()

    @classmethod
    def create(cls, folder: Path) -> Self:
        """Open the site in `folder`, making it first if there is none."""
        folder = folder.expanduser()
        if not (folder / KEYS).exists():
            folder.mkdir(parents=True, exist_ok=True)
            for name in ("tables", "outcomes", "results", "spool"):
                # Whatever lies in these is ours to delete.
                if any((folder / name).glob("*")):
                    raise InputError(f"{folder / name} is in use; choose an empty state folder.")
            folder.chmod(0o700)
            cls._add_first_files(folder)
            write_private(folder / KEYS, Identity.generate().stored())
        return cls(folder)

    @classmethod
    def _add_first_files(cls, folder: Path) -> None:
        Ledger.create(folder / "ledger.head")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    @cached_property
    def identity(self) -> Identity:
        return Identity.from_stored((self.folder / KEYS).read_bytes(), self.folder / KEYS)

    @cached_property
    def name(self) -> str:
        return Credential.load(self.credential_file).name

    def serving(self) -> AbstractContextManager[None]:
        busy = f"An agent is already serving {self.folder}."
        return locked(self.folder / "serve.lock", busy, wait=0.1)

    def is_served(self) -> bool:
        with suppress(ClearRadiusError), self.serving():
            return False
        return True

    def changing_tables(self) -> AbstractContextManager[None]:
        return locked(self.folder / "tables.lock", "The site's tables are busy.", wait=_DAY)

    def changing_results(self) -> AbstractContextManager[None]:
        """Lock the results. Whoever needs both locks takes `changing_tables` first."""
        return locked(self.folder / "results.lock", "The site's results are busy.", wait=_DAY)

    def hold_reserve(self) -> None:
        """Set aside the space that recording a full disk will need."""
        reserve = self.folder / "reserve"
        with self._reserving:
            if not reserve.exists():
                write_private(reserve, os.urandom(_RESERVE_BYTES))  # zeros might be compressed

    def release_reserve(self) -> None:
        (self.folder / "reserve").unlink(missing_ok=True)
