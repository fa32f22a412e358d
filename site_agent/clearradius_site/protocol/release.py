"""Everything that a site sends in a job is built here, and nothing else is.

There are seven things: a signature on the plan, the job key, pseudonyms, which of the target's
records the site holds, rounded notes from the method, "done", and a failure code. This module and
its callers are given the table's summary and never its rows. The agent writes each `Outgoing` to
the ledger before it sends the payload.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, pack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel, EnvelopeHead, Kind, Step, addresses_from, frame
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Release
from clearradius_site.protocol.sealing import Seal

READABLE_BY = {
    Channel.CONSENT: "the coordinator and every site",
    Channel.KEY: "each partner",
    Channel.PSEUDONYMS: "the coordinator",
    Channel.PARTITION: "the sites that give this one a weight",
    Channel.REPORT: "the target",
    Channel.CALL: "every partner",
}


@dataclass(frozen=True)
class Outgoing:
    step: int
    kind: Kind
    payload: bytes
    """The exact bytes to send."""
    releases: tuple[Release, ...] = ()
    plain_digest: str = ""
    """A hash of the contents before sealing: the same whenever the step is computed again."""

    @property
    def matrices(self) -> int:
        return sum(release.matrices for release in self.releases)

    @property
    def contents(self) -> str:
        return ", ".join(dict.fromkeys(release.what for release in self.releases)) or "nothing"


def failure(step: int, reason: Reason) -> Outgoing:
    """A code from a fixed list. No exception text, since it may quote the table."""
    payload = frame(EnvelopeHead(kind="failure", reason=reason))
    told = Release(
        what=f"failure code '{reason}'",
        readable_by="the coordinator, the analyst and every site",
        messages=1,
        matrices=0,
        size=len(payload),
    )
    return Outgoing(step, "failure", payload, (told,))


def done(step: int) -> Outgoing:
    return Outgoing(step, "done", frame(EnvelopeHead(kind="done")))


def coarsened(plan: Plan, note: Note) -> Note:
    """Unless the owners allowed an exact job: whole-number cells, and scores to 0.01."""
    if plan.exact:
        return note
    if note.rows is not None and (not note.levels or note.rows.dtype.kind == "f"):
        raise JobError(Reason.INTERNAL, "An unrounded partition was about to leave the site.")
    return replace(note, numbers=tuple(round(float(number), 2) for number in note.numbers))


class Outbox:
    """Builds one site's envelopes for one job."""

    def __init__(self, plan: Plan, site: str, seal: Seal) -> None:
        self._plan, self._site, self._seal = plan, site, seal

    def consent(self) -> Outgoing:
        """No content: every part is signed, and the signature covers the plan."""
        return self._envelope(Step.PLAN, {Channel.CONSENT: ("signature on the plan", b"", 0)})

    def job_key(self, key: bytes) -> Outgoing:
        """Only the target owes this part; a partner's envelope is empty."""
        return self._envelope(Step.KEY, {Channel.KEY: ("job key", key, 0)})

    def pseudonyms(self, pseudonyms: NDArray[np.uint64]) -> Outgoing:
        """Sorted, so that their order says nothing about the IDs or the table."""
        content = np.sort(pseudonyms).tobytes()
        return self._envelope(Step.LINK, {Channel.PSEUDONYMS: ("keyed pseudonyms", content, 0)})

    def confirmation(self, marked: NDArray[np.bool_], check: tuple[float, ...]) -> Outgoing:
        """One bit per listed record: held (from a partner), or in the search (from the target)."""
        content = pack(Note(marked[:, None], levels=2, numbers=check))
        return self._envelope(
            Step.CONFIRM,
            {
                Channel.REPORT: ("which of the target's records it holds", content, 0),
                Channel.CALL: ("which records the search uses", content, 0),
            },
        )

    def notes(self, step: int, notes: Mapping[Channel, Note]) -> Outgoing:
        """A round: partitions for the peers, and scores for the target or its call to all."""
        names = {
            Channel.PARTITION: "partitions",
            Channel.REPORT: "opening partitions and scores",
            Channel.CALL: "starts, labels and stop calls",
        }
        contents = {}
        for channel, note in notes.items():
            matrices = 0 if note.rows is None else note.matrices
            contents[channel] = (names[channel], pack(coarsened(self._plan, note)), matrices)
        return self._envelope(step, contents)

    def _envelope(self, step: int, contents: Mapping[Channel, tuple[str, bytes, int]]) -> Outgoing:
        parts, releases, plain = [], [], sha256()
        for address in addresses_from(self._plan, step, self._site):
            what, content, matrices = contents[address.channel]
            parts.append(self._seal.close(address, step, content))
            plain.update(content)
            readers, size = READABLE_BY[address.channel], len(parts[-1].body)
            releases.append(
                Release(what=what, readable_by=readers, messages=1, matrices=matrices, size=size)
            )
        head = EnvelopeHead(kind="parts", labels=tuple(part.label for part in parts))
        payload = frame(head, [part.body for part in parts])
        return Outgoing(step, "parts", payload, tuple(releases), plain.hexdigest())
