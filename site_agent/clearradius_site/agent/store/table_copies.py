"""A copy is a table as it was read, with its summary. Only its links are added later."""

import hashlib
import secrets
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from clearradius_shared.files import sync
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.protocol.matching import MatchKeys
from clearradius_site.summarise.match_keys import match_keys
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

_SUMMARY = "summary.npz"


@dataclass(frozen=True)
class TableCopy:
    folder: Path

    @classmethod
    def write(cls, site: StateFolder, table: Table, summary: Summary | None) -> Self:
        """A copy that only backs old results needs no summary."""
        copy = cls(site.copies / secrets.token_hex(8))
        try:
            table.save(copy.folder)
            if summary:
                summary.save(copy.folder / _SUMMARY)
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


def version_digest(table: Table, scale: str, group_size: int) -> str:
    """Of all that an owner approves in a version: the content, and how it is summarised."""
    return hashlib.sha256(f"{table.digest} {scale} {group_size}".encode()).hexdigest()
