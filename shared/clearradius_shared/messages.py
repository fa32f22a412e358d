"""What travels between a site and the coordinator, and who may hear it.

A job moves in steps. In each, every site posts one envelope and gets back one inbox.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.framing import LENGTH, Head, locate_bodies
from clearradius_shared.plan import FrozenModel, Name, Plan
from clearradius_shared.progress import Count, Progress

Bytes = bytes | memoryview
Kind = Literal["parts", "done", "failure"]


class Phase(StrEnum):
    """The parts of a job. The plan takes step 0, and the others as many steps as they need."""

    PLAN = "plan"
    LINK = "link"
    ROUNDS = "rounds"


class Channel(StrEnum):
    CONSENT = "consent"  # a site to one that it will write to: its signature on the plan, and keys
    LINK = "link"  # between the target and one partner: private set intersection
    PARTITION = "partition"  # every site to the sites that give it a weight
    REPLY = "reply"  # a partner to the target
    CALL = "call"  # the target to every partner


class Address(FrozenModel):
    sender: Name
    channel: Channel
    recipient: Name | None = None


def link_peers(plan: Plan, site: str) -> tuple[str, ...]:
    """Name the sites with which `site` links its records."""
    return plan.partners if site == plan.target else (plan.target,)


def addresses_from(plan: Plan, phase: Phase, sender: str) -> list[Address]:
    """List the parts that `sender` owes in each step of a phase, so that a lost one is noticed."""

    def to(channel: Channel, recipient: str | None = None) -> Address:
        return Address(sender=sender, channel=channel, recipient=recipient)

    is_target = sender == plan.target
    if phase == Phase.ROUNDS:
        return [to(Channel.PARTITION), to(Channel.CALL if is_target else Channel.REPLY)]
    peers = link_peers(plan, sender)
    if phase == Phase.LINK:
        return [to(Channel.LINK, peer) for peer in peers] + [to(Channel.CALL)] * is_target
    readers = (site for site in plan.sites if site in peers or plan.hears(site, sender))
    return [to(Channel.CONSENT, reader) for reader in readers]


def reaches(plan: Plan, address: Address, site: str) -> bool:
    """Say whether a part is for `site`. This decides both its route and who is given its key."""
    match address.channel:
        case Channel.CONSENT | Channel.LINK:
            return site == address.recipient
        case Channel.PARTITION:
            return plan.hears(site, address.sender)
        case Channel.REPLY:
            return site == plan.target
        case Channel.CALL:
            return site != address.sender


class Label(FrozenModel):
    """A label is the readable outside of a part."""

    address: Address
    step: Annotated[int, Field(ge=0)]
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]


@dataclass(frozen=True)
class Part:
    label: Label
    body: Bytes


class RecordCounts(FrozenModel):
    """How many records a site listed, and how many of them are among the target's."""

    records: Count
    linked: Count


class Status(FrozenModel):
    """What a site tells the coordinator, and so the analyst. No result depends on it."""

    counts: RecordCounts | None = None
    progress: Progress | None = None
    """From the target, the stage that this step belongs to."""
    round: Count = 0
    """From the target, how many steps the method has taken with this one."""


class EnvelopeHead(FrozenModel):
    kind: Kind
    labels: tuple[Label, ...] = ()
    reason: Reason | None = None
    status: Status = Status()


class InboxHead(FrozenModel):
    labels: tuple[Label, ...] = ()
    bytes_sent: dict[Name, int] = Field(default_factory=dict)
    """The coordinator's count so far, for the result's summary. Nothing is computed from it."""


def frame(head: FrozenModel, bodies: Sequence[Bytes] = ()) -> bytes:
    """Join a JSON head and any number of bodies, each behind its length."""
    pieces = [head.model_dump_json(exclude_defaults=True).encode(), *bodies]
    return b"".join(item for piece in pieces for item in (LENGTH.pack(len(piece)), piece))


def unframe(data: Bytes, head_type: type[Head]) -> tuple[Head, list[memoryview]]:
    view = memoryview(data)
    head, bodies = locate_bodies(lambda start, stop: view[start:stop], len(view), head_type)
    return head, [view[body.start : body.stop] for body in bodies]


def parts_of(labels: Sequence[Label], bodies: Sequence[Bytes]) -> list[Part]:
    if len(labels) != len(bodies):
        raise JobError(Reason.MALFORMED)
    return [Part(label, body) for label, body in zip(labels, bodies, strict=True)]
