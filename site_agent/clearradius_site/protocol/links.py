"""A link between the target's table and a partner's, and the place where a site keeps links."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from clearradius_site.jobs.linkage import Linkage
from clearradius_site.protocol import psi
from clearradius_site.protocol.matching import Indices, Matches


@dataclass(frozen=True)
class Link:
    """What one site knows of the records that it shares with one peer. It holds no ID."""

    rows: Indices
    """The rows of the target's list that the partner holds."""
    records: Indices
    """At the partner, the summary's record for each of those rows, rising. Else it is empty."""
    linkage: Linkage

    @classmethod
    def at_partner(cls, matches: Matches, listed_records: Indices, all_records: int) -> Self:
        """Build the link of a partner whose list held `listed_records`, in that order."""
        row_of = np.full(all_records, -1, np.int32)
        row_of[listed_records[matches.partner_rows]] = matches.target_rows
        records = np.flatnonzero(row_of >= 0).astype(np.int32)
        return cls(row_of[records], records, matches.linkage)

    @classmethod
    def at_target(cls, rows: Indices, linkage: Linkage) -> Self:
        return cls(rows, np.zeros(0, np.int32), linkage)


class LinkStore:
    """Keeps the links of one table for one study and target, and speaks for the table's owner.

    This class keeps them in memory and sets no limits. The agent's subclass keeps them on disk.
    """

    def __init__(self, order_secret: bytes) -> None:
        """Every job that shares these links must be given the same `order_secret`."""
        self._order_secret = order_secret
        self._links: dict[str, dict[str, Link]] = {}

    def wire_positions(self, records: int) -> Indices:
        """Give each of a target's records its row on the wire, in an order that hides its ID."""
        return psi.random_order(self._order_secret, records)

    def kept(self) -> Mapping[str, tuple[str, ...]]:
        """List by peer the jobs whose links were here when the present job began."""
        return {peer: tuple(links) for peer, links in self._links.items()}

    def load(self, peer: str, job: str) -> Link:
        return self._links[peer][job]

    def keep(self, peer: str, job: str, link: Link) -> None:
        self._links.setdefault(peer, {})[job] = link

    def remembered(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """Return what `compute` gives. A job that resumes may get it without the work."""
        return compute()

    def accept_list(self, peer: str, records: int) -> None:
        """Raise unless the owner lets `peer` list this many more records."""

    def accept_overlap(self, linked: int) -> None:
        """Raise unless the owner lets a partner answer for this many of the target's records."""
