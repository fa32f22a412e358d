"""Runs the course of a job over a session: each `Outbound` is one step."""

from collections.abc import Iterator
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.messages import Address, Channel, reaches
from clearradius_shared.plan import Assignment, Plan
from clearradius_site.jobs import course
from clearradius_site.jobs.course import Conclusion
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.interface import Inbound, Outbound, SiteContext, Steps, Value
from clearradius_site.methods.messages import (
    FinalLabels,
    Labels,
    MatrixMessage,
    Message,
    Partition,
)
from clearradius_site.protocol import guards
from clearradius_site.protocol.bounds import bounds_for
from clearradius_site.protocol.rounding import decode
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.protocol.session import Script, Session
from clearradius_site.protocol.wire import Wire
from clearradius_site.summary.summary import Summary

_HASHED_RECORDS = 100_000


def check_ready(plan: Plan, site: str, summary: Summary, model: StoredModel | None) -> None:
    """Refuse, before anything is sent, a summary or stored model that does not suit the plan."""
    if site in plan.describing:
        return
    if not plan.exact and plan.partners and summary.group_size < MIN_GROUP_SIZE:
        raise JobError(Reason.INTERNAL, "A private job was given an ungrouped summary.")
    if isinstance(plan.kind, Assignment):
        if not (model and model.fits(plan, summary)):
            raise JobError(Reason.NO_MODEL)
        guards.check_model(plan, model.plan)


def draw_sample(plan: Plan, summary: Summary) -> NDArray[np.bool_]:
    """Mark the target's records, in ID order, that the rounds use."""
    return course.draw_sample(plan, len(summary.groups), _secret(summary))


def run(
    session: Session, summary: Summary, model: StoredModel | None
) -> Script[Conclusion | FinalLabels]:
    """Take the site through the job. One that only describes ends with nothing but the labels."""
    plan = session.plan
    if session.site in plan.describing:
        return (yield from _carry(session, course.await_labels(plan, len(session.records))))
    site = SiteContext(
        plan,
        session.site,
        summary.views[plan.method],
        session.records,
        summary.groups[session.records],
        session.held,
        on_progress=session.on_progress,
    )
    if model and isinstance(plan.kind, Assignment):
        return (yield from _carry(session, course.assign(site, model)))
    steps = course.cluster(site, summary.grouping_view, session.sampled, _secret(summary))
    return (yield from _carry(session, steps))


def _secret(summary: Summary) -> bytes:
    """A seed that is the same in every job on a table, and that only its owner can work out."""
    return sha256(summary.groups[:_HASHED_RECORDS].astype("<i4").tobytes()).digest()


def _carry(session: Session, steps: Steps[Value]) -> Script[Value]:
    """Send each outbound and feed back what comes in. A site on its own sends nothing."""
    try:
        outbound = next(steps)
        while True:
            inbound = (yield from _step(session, outbound)) if session.plan.partners else Inbound()
            outbound = steps.send(inbound)
    except StopIteration as stop:
        value: Value = stop.value
        return value


def _step(session: Session, outbound: Outbound) -> Script[Inbound]:
    plan = session.plan
    wire = session.full_wire if outbound.all_records else session.sample_wire
    by_channel: dict[Channel, list[Message]] = {channel: [] for channel in Channel}
    for message in outbound.messages:
        by_channel[_channel(session, message)].append(_outward(wire, message))
    if session.sent is not None:
        session.sent.extend(_as_sent(session, outbound))
    received = yield from session.exchange(by_channel)
    return Inbound(
        {
            (sender, type(message)): _inward(session, message)
            for (sender, _), body in received.items()
            for message in decode(plan, sender, body)
        }
    )


def _channel(session: Session, message: Message) -> Channel:
    if isinstance(message, Partition):
        return Channel.PARTITION
    return Channel.CALL if session.site == session.plan.target else Channel.REPLY


def _outward(wire: Wire, message: Message) -> Message:
    """The message in the wire's order, with a row of zeros for a record that this site lacks."""
    if not isinstance(message, MatrixMessage):
        return message
    cells = message.cells
    padded = np.concatenate([cells, np.zeros((1, cells.shape[1]), cells.dtype)])
    return message.with_cells(padded.take(wire.records, axis=0))


def _inward(session: Session, message: Message) -> Message:
    """The message for this site's records, in its own order."""
    if not isinstance(message, MatrixMessage):
        return message
    for wire in (session.sample_wire, session.full_wire):
        if len(message.cells) == wire.listed:
            return message.only(wire.positions)
    raise JobError(Reason.MALFORMED)


def _as_sent(session: Session, outbound: Outbound) -> Iterator[SentMatrix]:
    """The matrices of a step that say something about their records."""
    plan, bounds, records = session.plan, bounds_for(session.plan), session.records
    if session.sampled is not None and not outbound.all_records:
        records = records[session.sampled]
    for message in outbound.messages:
        if isinstance(message, MatrixMessage) and (count := bounds[type(message)].matrices):
            address = Address(sender=session.site, channel=_channel(session, message))
            readers = tuple(site for site in plan.sites if reaches(plan, address, site))
            yield SentMatrix(records, message.cells, isinstance(message, Labels), count, readers)
