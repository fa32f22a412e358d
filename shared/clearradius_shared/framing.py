"""The layout of a message: a JSON head and any number of bodies, each behind its length."""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import FrozenModel

LENGTH = struct.Struct("<I")
# A message has a few parts for each site. These bounds keep junk cheap to refuse.
_MAX_PIECES = 1000
_MAX_HEAD_BYTES = 1_000_000

Head = TypeVar("Head", bound=FrozenModel)


def locate_bodies(
    read: Callable[[int, int], bytes | memoryview], size: int, head_type: type[Head]
) -> tuple[Head, list[range]]:
    """Parse the head of a message of `size` bytes, and find its bodies without reading them."""
    pieces: list[range] = []
    stop = 0
    while (start := stop + LENGTH.size) <= size and len(pieces) < _MAX_PIECES:
        stop = start + LENGTH.unpack(read(stop, start))[0]
        pieces.append(range(start, stop))
    if pieces and stop == size and len(pieces[0]) <= _MAX_HEAD_BYTES:
        with suppress(ValueError):
            head = bytes(read(pieces[0].start, pieces[0].stop))
            return head_type.model_validate_json(head), pieces[1:]
    raise JobError(Reason.MALFORMED)
