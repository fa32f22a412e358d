"""Rounds and encodes the method's messages. The release module passes each one through here."""

from dataclasses import replace

from clearradius_shared.codec import Note, pack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel
from clearradius_shared.plan import Plan
from clearradius_site.protocol.content import Content

Message = Note

_LEDGER_WORDS = {
    Channel.PARTITION: "partitions",
    Channel.REPORT: "opening partitions and scores",
    Channel.CALL: "starts, labels and stop calls",
}


def content_of(plan: Plan, channel: Channel, message: Message) -> Content:
    """Turns one message of a round into the bytes that may leave the site."""
    matrices = 0 if message.rows is None else message.matrices
    return Content(_LEDGER_WORDS[channel], pack(coarsened(plan, message)), matrices)


def coarsened(plan: Plan, note: Note) -> Note:
    """Unless the owners allowed an exact job: whole-number cells, and scores to 0.01."""
    if plan.exact:
        return note
    if note.rows is not None and (not note.levels or note.rows.dtype.kind == "f"):
        raise JobError(Reason.INTERNAL, "An unrounded partition was about to leave the site.")
    return replace(note, numbers=tuple(round(float(number), 2) for number in note.numbers))
