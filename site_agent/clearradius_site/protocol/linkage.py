"""Checks the coordinator's linking of records."""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MAX_RECORDS, MIN_GROUP_SIZE
from clearradius_shared.messages import Bytes

# Below this share of the smaller table, matches are more likely accidents than a study.
_LEAST_OVERLAP = 0.1


def read_positions(body: Bytes, offered: int, listed: int) -> NDArray[np.int32]:
    """The coordinator's answer to a partner's sorted pseudonyms: a row each, or -1."""
    if len(body) != 4 * offered or not 0 < listed <= MAX_RECORDS:
        raise JobError(Reason.MISLINKED)
    positions = np.frombuffer(bytes(body), "<i4")
    found = positions[positions >= 0]
    if (np.diff(found) <= 0).any() or found.max(initial=0) >= listed:
        raise JobError(Reason.MISLINKED)
    return positions


def check_overlap(linked: int, offered: int, listed: int) -> None:
    if linked < max(min(MIN_GROUP_SIZE, listed), _LEAST_OVERLAP * min(offered, listed)):
        raise JobError(Reason.NO_OVERLAP)
