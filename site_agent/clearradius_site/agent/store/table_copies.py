"""A copy is a table as it was read, with its summary. Only its links are added later."""

import hashlib
import secrets
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.files import sync
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.protocol.matching import MatchKeys
from clearradius_site.summarise.history import History
from clearradius_site.summarise.match_keys import match_keys
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

_SUMMARY, _HISTORY = "summary.npz", "history.npz"


@dataclass(frozen=True)
class TableCopy:
    folder: Path

    @classmethod
    def write(
        cls,
        site: StateFolder,
        table: Table,
        summary: Summary | None,
        history: History | None = None,
    ) -> Self:
        """Store a new copy. One that only backs old results needs no summary or history."""
        copy = cls(site.copies / secrets.token_hex(8))
        try:
            table.save(copy.folder)
            if summary:
                summary.save(copy.folder / _SUMMARY)
            if history:
                history.save(copy.folder / _HISTORY)
            sync(*copy.folder.iterdir(), copy.folder, site.copies)
        except BaseException:
            shutil.rmtree(copy.folder, ignore_errors=True)
            raise
        return copy

    @cached_property
    def table(self) -> Table:
        return Table.load(self.folder)

    @cached_property
    def summary(self) -> Summary:
        return Summary.load(self.folder / _SUMMARY)

    @cached_property
    def match_keys(self) -> MatchKeys:
        return match_keys(self.table, self.summary)

    def check_not_forgotten(self) -> None:
        """End a job whose copy is gone. Forgetting a record deletes every copy that held it."""
        if not self.folder.exists():
            raise JobError(Reason.TABLE_CHANGED, "A record was forgotten while the job ran.")

    def history(self) -> History | None:
        """Load the site's history as of this copy. A site's first copy has none."""
        path = self.folder / _HISTORY
        return History.load(path) if path.exists() else None

    def replace_history(self, history: History) -> None:
        history.save(self.folder / _HISTORY)


def version_digest(table: Table, scale: str, group_size: int) -> str:
    """Hash all that an owner approves in a version: the content, and how it is summarised."""
    return hashlib.sha256(f"{table.digest} {scale} {group_size}".encode()).hexdigest()
