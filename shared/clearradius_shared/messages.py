"""What travels between a site and the coordinator, and who may hear it.

A job moves in steps. In each, every site posts one envelope and gets back one inbox.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import FrozenModel, Name, Plan

Bytes = bytes | memoryview
COORDINATOR = "coordinator"
Kind = Literal["parts", "done", "failure"]


class Step(IntEnum):
    """The steps that open every job. All later ones are rounds."""

    PLAN = 0
    KEY = 1
    LINK = 2
    CONFIRM = 3
    ROUNDS = 4


def phase_of(step: int) -> str:
    return Step(min(step, Step.ROUNDS)).name.lower()


def round_of(step: int) -> int:
    return max(0, step - Step.CONFIRM)


class Channel(StrEnum):
    CONSENT = "consent"  # every site to every other: a signature on the plan
    KEY = "key"  # the target to one partner: the job key
    PSEUDONYMS = "pseudonyms"  # every site to the coordinator
    PARTITION = "partition"  # every site to the sites that give it a weight
    REPORT = "report"  # a partner to the target
    CALL = "call"  # the target to every partner


class Address(FrozenModel):
    sender: Name
    channel: Channel
    recipient: Name | None = None


def addresses_from(plan: Plan, step: int, sender: str) -> list[Address]:
    """The parts that `sender` owes in `step`: always these, so a dropped part is noticed."""
    is_target = sender == plan.target
    steering = Channel.CALL if is_target else Channel.REPORT
    if step == Step.KEY:
        recipients = plan.partners if is_target else ()
        return [Address(sender=sender, channel=Channel.KEY, recipient=to) for to in recipients]
    channels: dict[int, list[Channel]] = {
        Step.PLAN: [Channel.CONSENT],
        Step.LINK: [Channel.PSEUDONYMS],
        Step.CONFIRM: [steering],
    }
    return [
        Address(sender=sender, channel=channel)
        for channel in channels.get(step, [Channel.PARTITION, steering])
    ]


def reaches(plan: Plan, address: Address, site: str) -> bool:
    """The routing table. The coordinator follows it and each site checks that it did."""
    match address.channel:
        case Channel.CONSENT | Channel.CALL:
            return site != address.sender
        case Channel.KEY:
            return site == address.recipient
        case Channel.PARTITION:
            return plan.hears(site, address.sender)
        case Channel.REPORT:
            return site == plan.target
        case Channel.PSEUDONYMS:
            return False


class Label(FrozenModel):
    """The readable outside of a part."""

    address: Address
    step: Annotated[int, Field(ge=0)]
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


@dataclass(frozen=True)
class Part:
    label: Label
    body: Bytes


class EnvelopeHead(FrozenModel):
    kind: Kind
    labels: tuple[Label, ...] = ()
    reason: Reason | None = None


class InboxHead(FrozenModel):
    labels: tuple[Label, ...] = ()
    listed: Annotated[int, Field(ge=0)] = 0
    """In the link step, the length of the target's list. The one body holds the positions."""
    bytes_sent: dict[Name, int] = Field(default_factory=dict)
    """The coordinator's count so far, for the result's summary. Nothing is computed from it."""


Head = TypeVar("Head", bound=FrozenModel)
_LENGTH = struct.Struct("<I")


def frame(head: FrozenModel, bodies: Sequence[Bytes] = ()) -> bytes:
    """A JSON head and any number of bodies, each behind its length."""
    pieces = [head.model_dump_json(exclude_defaults=True).encode(), *bodies]
    return b"".join(item for piece in pieces for item in (_LENGTH.pack(len(piece)), piece))


def unframe(data: Bytes, head_type: type[Head]) -> tuple[Head, list[memoryview]]:
    rest = memoryview(data)
    pieces: list[memoryview] = []
    try:
        # A message has at most two parts a site; the bound keeps junk cheap to refuse.
        while rest and len(pieces) < 1000:
            end = _LENGTH.size + _LENGTH.unpack_from(rest)[0]
            if end > len(rest):
                break
            pieces.append(rest[_LENGTH.size : end])
            rest = rest[end:]
        if not rest:
            return head_type.model_validate_json(bytes(pieces[0])), pieces[1:]
    except (struct.error, IndexError, ValueError):
        pass
    raise JobError(Reason.MALFORMED)


def parts_of(labels: Sequence[Label], bodies: Sequence[Bytes]) -> list[Part]:
    if len(labels) != len(bodies):
        raise JobError(Reason.MALFORMED)
    return [Part(label, body) for label, body in zip(labels, bodies, strict=True)]
