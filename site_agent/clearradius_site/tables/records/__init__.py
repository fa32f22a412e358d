"""Picks the records out of a `Grid`, with their IDs, and leaves out the rest of it."""

from .id_lists import read_ids
from .ids import normalise_id
from .reader import Keep, Records, read_records

__all__ = ["Keep", "Records", "normalise_id", "read_ids", "read_records"]
