"""What one part of an envelope holds before it is sealed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Content:
    what: str
    """The words that the ledger uses for it."""
    body: bytes
    matrices: int = 0
    """How many partitions it counts against the owner's cap."""
