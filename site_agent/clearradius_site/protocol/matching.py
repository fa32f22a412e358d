"""Decides from match keys which records of two tables are the same.

A match key is a 64-bit hash of an ID, or of some of a person's details. Only equality matters, so
the same code links the keys themselves and their tags from private set intersection.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_site.jobs.linkage import Linkage

Keys = NDArray[np.uint64]
Indices = NDArray[np.int32]

EXACT_ID = "id"
ANY_CASE_ID = "id in any case"
STRICTER = " + "
"""Joins the details in a key's name. A key gives way to one that adds a detail to it."""
NO_KEY = np.uint64(2**64 - 1)
"""Stands for a key that a record lacks. It agrees with nothing."""


@dataclass(frozen=True)
class MatchKeys:
    """The match keys that one table can make."""

    names: tuple[str, ...]
    column: Callable[[str], Keys]
    """Computes the key of that name for each of the summary's records."""

    def matrix(self, names: Sequence[str], records: Indices) -> Keys:
        """Compute a row of keys for each of `records`."""
        return np.stack([self.column(name)[records] for name in names], axis=1)


@dataclass(frozen=True)
class Matches:
    """Pairs of a row in the partner's list and a row in the target's."""

    partner_rows: Indices
    target_rows: Indices
    linkage: Linkage


def shared_names(ours: Sequence[str], theirs: Sequence[str]) -> tuple[str, ...]:
    """Choose the keys on which two tables link. Both sites come to the same choice."""
    shared = set(ours) & set(theirs)
    if not shared:
        raise JobError(Reason.LINK_FIELDS)
    if ANY_CASE_ID in shared:
        return (ANY_CASE_ID,)
    return tuple(sorted(shared - {name.rpartition(STRICTER)[0] for name in shared}))


def linkage_on(names: Sequence[str], agreeing: Sequence[int], ambiguous: int) -> Linkage:
    """Describe a link that was made on the keys with these names."""
    by_id = names[0] in (EXACT_ID, ANY_CASE_ID)
    return Linkage(by="id" if by_id else "person", agreeing=tuple(agreeing), ambiguous=ambiguous)


def match(names: Sequence[str], partner: Keys, target: Keys) -> Matches:
    """Link two records when each agrees with the other on more keys than with any rival."""
    found = [_equal_keys(partner[:, key], target[:, key]) for key in range(len(names))]
    ours, theirs = (np.concatenate(side) for side in zip(*found, strict=True))
    agreeing = np.ones(len(ours), np.int8)
    if len(names) > 1:
        pairs, counts = np.unique(ours.astype(np.int64) << 32 | theirs, return_counts=True)
        ours, theirs = (side.astype(np.int32) for side in np.divmod(pairs, 2**32))
        agreeing = counts.astype(np.int8)
    linked = _is_sole_best(ours, agreeing) & _is_sole_best(theirs, agreeing)
    by_count = np.bincount(agreeing[linked], minlength=len(names) + 1)[1:]
    ambiguous = int(np.count_nonzero(np.bincount(ours)) - by_count.sum())
    return Matches(ours[linked], theirs[linked], linkage_on(names, by_count.tolist(), ambiguous))


def _equal_keys(ours: Keys, theirs: Keys) -> tuple[Indices, Indices]:
    """Find the places in two columns that hold the same key."""
    (ours, our_order), (theirs, their_order) = _sorted(ours), _sorted(theirs)
    places = np.searchsorted(theirs, ours)
    equal = (theirs.take(places, mode="clip") == ours) & (ours != NO_KEY)
    return our_order[equal], their_order[places[equal]]


def _sorted(keys: Keys) -> tuple[Keys, Indices]:
    """Sort keys, and say where each was. Those of exact IDs come sorted."""
    if (keys[:-1] <= keys[1:]).all():
        return keys, np.arange(len(keys), dtype=np.int32)
    order = np.argsort(keys).astype(np.int32)
    return keys[order], order


def _is_sole_best(records: Indices, agreeing: NDArray[np.int8]) -> NDArray[np.bool_]:
    """Mark each pair that has more agreeing keys than any other pair of the same record."""
    most = np.zeros(records.max(initial=0) + 1, np.int8)
    np.maximum.at(most, records, agreeing)
    best: NDArray[np.bool_] = agreeing == most[records]
    best[best] = np.bincount(records[best])[records[best]] == 1
    return best
