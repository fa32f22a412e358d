"""Runs the method over a session: each thing that the method says is one step of the job."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, unpack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.messages import Address, Channel, reaches
from clearradius_shared.plan import Plan
from clearradius_site.jobs import course
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.interface import Heard, Say, Seat
from clearradius_site.protocol import guards
from clearradius_site.protocol.rounding import coarsened
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.protocol.session import Script, Session
from clearradius_site.protocol.wire import Wire
from clearradius_site.summary.summary import Summary


@dataclass(frozen=True)
class Clustering:
    """What the rounds leave a site with."""

    seat: Seat
    verdict: course.Verdict

    def labels(self) -> NDArray[np.intp]:
        """Label the job's records as far as the summary shows them, before any refinement."""
        labels: NDArray[np.intp] = self.verdict.fit.memberships(self.seat).argmax(axis=1)
        return labels


def check_ready(plan: Plan, summary: Summary, model: StoredModel | None) -> None:
    """Refuses, before anything is sent, a summary or stored model that does not suit the plan."""
    if not plan.exact and plan.partners and summary.group_size < MIN_GROUP_SIZE:
        raise JobError(Reason.INTERNAL, "A private job was given an ungrouped summary.")
    if plan.assign:
        if not (model and model.fits(plan, summary)):
            raise JobError(Reason.NO_MODEL)
        guards.check_model(plan, model.plan)


def draw_sample(plan: Plan, records: int) -> NDArray[np.bool_]:
    """Marks the target's records, in ID order, that the search uses."""
    return course.draw_sample(plan, records)


def run(session: Session, summary: Summary, model: StoredModel | None) -> Script[Clustering]:
    """Carries the method's messages. A site on its own only ever hears itself."""
    plan, site = session.plan, session.site
    view, groups = summary.views[plan.method], summary.groups[session.records]
    seat = Seat(plan, site, view, groups, session.held)
    talk = course.run(seat, session.sampled, model)
    try:
        say = next(talk)
        while True:
            if plan.partners:
                heard = yield from _round(session, say)
            else:
                heard = Heard({}, {site: say.report}, say.call)
            say = talk.send(heard)
    except StopIteration as stop:
        return Clustering(seat, stop.value)


def _round(session: Session, say: Say) -> Script[Heard]:
    plan, name = session.plan, session.site
    wire = session.full_wire if say.everyone else session.sample_wire
    is_target = name == plan.target
    is_heard = any(plan.hears(site, name) for site in plan.sites)
    notes = {
        Channel.PARTITION: say.partition if is_heard else Note(),
        Channel.CALL if is_target else Channel.REPORT: say.call if is_target else say.report,
    }
    if session.sent is not None:
        session.sent.extend(_as_sent(session, notes, say.everyone))
    outward = {channel: _outward(wire, note) for channel, note in notes.items()}
    opened = yield from session.exchange(outward)
    heard = {address: _inward(wire, unpack(content)) for address, content in opened.items()}
    if is_target:
        heard[name, Channel.CALL] = coarsened(plan, say.call)
        heard[name, Channel.REPORT] = coarsened(plan, say.report)
    return Heard(
        {peer: heard[peer, Channel.PARTITION] for peer in plan.weights(name)},
        {site: heard[site, Channel.REPORT] for site in plan.sites if is_target},
        heard[plan.target, Channel.CALL],
    )


def _as_sent(session: Session, notes: dict[Channel, Note], everyone: bool) -> Iterator[SentMatrix]:
    plan, whole = session.plan, everyone or session.sampled is None
    records = session.records if whole else session.records[session.sampled]
    for channel, note in notes.items():
        if note.rows is not None:
            address = Address(sender=session.site, channel=channel)
            readers = tuple(site for site in plan.sites if reaches(plan, address, site))
            is_labels = note.levels > 0 and note.rows.shape[1] == 1
            yield SentMatrix(records, note.rows.copy(), is_labels, note.matrices, readers)


def _outward(wire: Wire, note: Note) -> Note:
    """A record that this site lacks gets a zero row."""
    if note.rows is None:
        return note
    padded = np.concatenate([note.rows, np.zeros((1, note.rows.shape[1]), note.rows.dtype)])
    return replace(note, rows=padded.take(wire.records, axis=0))


def _inward(wire: Wire, note: Note) -> Note:
    if note.rows is None:
        return note
    if len(note.rows) != wire.listed:
        raise JobError(Reason.MALFORMED)
    return replace(note, rows=note.rows.take(wire.positions, axis=0))
