"""Everything that a site sends in a job, or releases after it, is built here.

In a job, a site sends the messages of linking (link_messages.py), the method's messages within the
bounds of bounds.py, a `Status` for the analyst, "done", or a failure code. These are made from the
table's summary and match keys, and never from its rows. After a job, its owner may release the
guarded figures of statistics.py. The agent writes each `Outgoing` to the ledger before it sends the
payload.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256

from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_shared.limits import CHUNK_BYTES, MIN_GROUP_SIZE
from clearradius_shared.messages import (
    Address,
    Channel,
    EnvelopeHead,
    Kind,
    Phase,
    Status,
    addresses_from,
    frame,
)
from clearradius_shared.plan import Plan
from clearradius_shared.releases import reader_of
from clearradius_site.jobs.result import Traffic
from clearradius_site.methods.messages import Message
from clearradius_site.protocol.content import Content
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.link_messages import LinkMessage, Schedule
from clearradius_site.protocol.rounding import Encoder
from clearradius_site.protocol.sealed_files import seal_files
from clearradius_site.protocol.sealing import Seal
from clearradius_site.protocol.statistics import SiteStatistics

READABLE_BY = {
    Channel.CONSENT: "the one site that it is addressed to",
    Channel.LINK: "the one site that it is addressed to",
    Channel.PARTITION: "the sites that hear this one",
    Channel.REPLY: "the target",
    Channel.CALL: "every partner",
}
_CONSENT = Content("signature on the plan, and keys for its messages", b"")
_NOTHING = Content("nothing", b"")


@dataclass(frozen=True)
class Outgoing:
    """One envelope, with the account of it that goes into the ledger."""

    step: int
    kind: Kind
    payload: bytes
    """The exact bytes to send."""
    traffic: tuple[Traffic, ...] = ()
    plain_digest: str = ""
    """This hash of the contents before sealing is the same whenever the step is repeated."""

    @property
    def matrices(self) -> int:
        return sum(each.matrices for each in self.traffic)

    @property
    def contents(self) -> str:
        return ", ".join(dict.fromkeys(each.what for each in self.traffic)) or "nothing"


def failure(step: int, reason: Reason) -> Outgoing:
    """Build a failure with a code from the fixed list. An exception's text may quote the table."""
    payload = frame(EnvelopeHead(kind="failure", reason=reason))
    told = Traffic(
        what=f"failure code '{reason}'",
        readable_by="the coordinator, the analyst and every site",
        messages=1,
        matrices=0,
        size=len(payload),
    )
    return Outgoing(step, "failure", payload, (told,))


def done(step: int) -> Outgoing:
    """Build the empty envelope with which a site ends a job."""
    return Outgoing(step, "done", frame(EnvelopeHead(kind="done")))


def statistics_of_clusters(
    plan: Plan,
    step: int,
    identity: Identity,
    reader_key: str,
    statistics: SiteStatistics,
    files: Mapping[str, str],
) -> Outgoing:
    """Seal the `files` that state a site's `statistics`, unless those lack their guards."""
    if min([statistics.group_size, *statistics.exact_counts()]) < MIN_GROUP_SIZE:
        raise JobError(Reason.INTERNAL, "Unguarded statistics were about to leave the site.")
    payload = seal_files(plan, statistics.site, identity, reader_key, files)
    if len(payload) > CHUNK_BYTES:
        raise InputError(f"The release is too large: it may take {CHUNK_BYTES:,} bytes, sealed.")
    reader = reader_of(plan, statistics.site)
    what = f"statistics of the clusters for '{reader}' ({', '.join(files)})"
    told = Traffic(what=what, readable_by=reader, messages=1, matrices=0, size=len(payload))
    return Outgoing(step, "parts", payload, (told,))


class Outbox:
    """Builds one site's envelopes for one job."""

    def __init__(self, plan: Plan, site: str, seal: Seal) -> None:
        self._seal, self._encoder = seal, Encoder(plan, site)
        self._owed = {phase: addresses_from(plan, phase, site) for phase in Phase}

    def linking(
        self,
        step: int,
        phase: Phase,
        messages: Mapping[str, LinkMessage],
        call: Schedule | None,
        status: Status,
    ) -> Outgoing:
        """Build a step before the rounds. A peer without a message gets an empty part."""
        contents = {}
        for address in self._owed[phase]:
            message = messages.get(address.recipient) if address.recipient else call
            unstated = _CONSENT if phase == Phase.PLAN else _NOTHING
            contents[address] = message.content() if message else unstated
        return self._envelope(step, contents, status)

    def round(
        self, step: int, messages: Mapping[Channel, Sequence[Message]], status: Status
    ) -> Outgoing:
        """Build a round: partitions for the peers, and a partner's reply or the target's call."""
        contents = {}
        for address in self._owed[Phase.ROUNDS]:
            due = messages[address.channel]
            contents[address] = self._encoder.content(due) if due else _NOTHING
        return self._envelope(step, contents, status)

    def _envelope(self, step: int, contents: Mapping[Address, Content], status: Status) -> Outgoing:
        parts, traffic, plain = [], [], sha256()
        for address, content in contents.items():
            parts.append(self._seal.close(address, step, content.body))
            plain.update(content.body)
            if content is not _NOTHING:
                told = Traffic(
                    what=content.what,
                    readable_by=READABLE_BY[address.channel],
                    messages=1,
                    matrices=content.matrices,
                    size=len(parts[-1].body),
                )
                traffic.append(told)
        head = EnvelopeHead(kind="parts", labels=tuple(part.label for part in parts), status=status)
        payload = frame(head, [part.body for part in parts])
        return Outgoing(step, "parts", payload, tuple(traffic), plain.hexdigest())
