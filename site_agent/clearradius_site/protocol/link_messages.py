"""The four messages that link records. Each but the offer has a length that its reader knows."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MAX_RECORDS
from clearradius_shared.messages import Bytes
from clearradius_shared.plan import FrozenModel, JobId, Name
from clearradius_site.protocol.content import Content
from clearradius_site.protocol.psi import POINT_BYTES, TAG_BYTES

_COUNT = np.dtype("<u4")
_MOST_KEYS = 32


class Offer(FrozenModel):
    """What the target and a partner tell each other when they sign the plan."""

    records: Annotated[int, Field(ge=1, le=MAX_RECORDS)]
    """How many records the site would list."""
    keys: Annotated[tuple[Name, ...], Field(max_length=_MOST_KEYS)]
    """The names of the match keys that it can make."""
    kept: tuple[JobId, ...]
    """The earlier jobs whose link with the reader it still has."""

    def content(self) -> Content:
        what = "signature on the plan, keys for its messages, and its number of records"
        return Content(what, self.model_dump_json().encode())

    @classmethod
    def read(cls, body: Bytes) -> Self:
        try:
            return cls.model_validate_json(bytes(body))
        except ValidationError:
            raise JobError(Reason.MALFORMED) from None


@dataclass(frozen=True)
class Schedule:
    """The target's call in the first step of linking."""

    steps: int
    """How many steps linking takes, counting this one."""
    sampled: NDArray[np.bool_]
    """Which rows of the target's list the search uses."""

    def content(self) -> Content:
        return Content("which records the search uses", _pack([self.steps], self.sampled))

    @classmethod
    def read(cls, body: Bytes, listed: int) -> Self:
        (steps,), sampled = _unpack(body, 1, listed)
        return cls(steps, sampled)


@dataclass(frozen=True)
class Batch:
    """One step's share of a private set intersection."""

    points: Bytes = b""
    """The next of the sender's blinded match keys."""
    tags: Bytes = b""
    """From the target, the tags of the points that the partner sent in the step before."""

    def content(self) -> Content:
        return Content("blinded match keys", b"".join((self.points, self.tags)))

    @classmethod
    def read(cls, body: Bytes, points: int, tags: int) -> Self:
        end = points * POINT_BYTES
        if len(body) != end + tags * TAG_BYTES:
            raise JobError(Reason.MALFORMED)
        return cls(body[:end], body[end:])


@dataclass(frozen=True)
class Holdings:
    """A partner's answer, once its owner's limits allow one."""

    held: NDArray[np.bool_]
    """Which rows of the target's list the partner holds."""
    agreeing: tuple[int, ...]
    """How many of them linked on one key, how many on two, and so on."""
    ambiguous: int

    def content(self) -> Content:
        body = _pack([self.ambiguous, *self.agreeing], self.held)
        return Content("which of the target's records it holds", body)

    @classmethod
    def read(cls, body: Bytes, listed: int, keys: int) -> Self:
        (ambiguous, *agreeing), held = _unpack(body, 1 + keys, listed)
        if sum(agreeing) != np.count_nonzero(held):
            raise JobError(Reason.MALFORMED)
        return cls(held, tuple(agreeing), ambiguous)


LinkMessage = Offer | Batch | Holdings


def _pack(counts: list[int], marks: NDArray[np.bool_]) -> bytes:
    return np.array(counts, _COUNT).tobytes() + np.packbits(marks).tobytes()


def _unpack(body: Bytes, counts: int, marks: int) -> tuple[list[int], NDArray[np.bool_]]:
    end = counts * _COUNT.itemsize
    if len(body) != end + (marks + 7) // 8:
        raise JobError(Reason.MALFORMED)
    bits = np.unpackbits(np.frombuffer(body[end:], np.uint8), count=marks)
    return np.frombuffer(body[:end], _COUNT).tolist(), bits.view(np.bool_)
