"""Everything that a site sends in a job is built here, and nothing else is.

There are seven things: a signature on the plan, the job key, pseudonyms, which of the target's
records the site holds, rounded notes from the method, "done", and a failure code. This module and
its callers are given the table's summary and never its rows. The agent writes each `Outgoing` to
the ledger before it sends the payload.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, pack
from clearradius_shared.errors import Reason
from clearradius_shared.messages import Channel, EnvelopeHead, Kind, Step, addresses_from, frame
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Release
from clearradius_site.protocol import rounding
from clearradius_site.protocol.content import Content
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


class Outbox:
    """Builds one site's envelopes for one job."""

    def __init__(self, plan: Plan, site: str, seal: Seal) -> None:
        self._plan, self._site, self._seal = plan, site, seal

    def consent(self) -> Outgoing:
        """No content: every part is signed, and the signature covers the plan."""
        return self._envelope(Step.PLAN, {Channel.CONSENT: Content("signature on the plan", b"")})

    def job_key(self, key: bytes) -> Outgoing:
        """Only the target owes this part; a partner's envelope is empty."""
        return self._envelope(Step.KEY, {Channel.KEY: Content("job key", key)})

    def pseudonyms(self, pseudonyms: NDArray[np.uint64]) -> Outgoing:
        """Sorted, so that their order says nothing about the IDs or the table."""
        content = np.sort(pseudonyms).tobytes()
        return self._envelope(Step.LINK, {Channel.PSEUDONYMS: Content("keyed pseudonyms", content)})

    def confirmation(self, marked: NDArray[np.bool_], check: tuple[float, ...]) -> Outgoing:
        """One bit per listed record: held (from a partner), or in the search (from the target)."""
        body = pack(Note(marked[:, None], levels=2, numbers=check))
        return self._envelope(
            Step.CONFIRM,
            {
                Channel.REPORT: Content("which of the target's records it holds", body),
                Channel.CALL: Content("which records the search uses", body),
            },
        )

    def round(self, step: int, messages: Mapping[Channel, rounding.Message]) -> Outgoing:
        """A round holds partitions for the peers, and scores for the target or its call to all."""
        contents = {
            channel: rounding.content_of(self._plan, channel, message)
            for channel, message in messages.items()
        }
        return self._envelope(step, contents)

    def _envelope(self, step: int, contents: Mapping[Channel, Content]) -> Outgoing:
        parts, releases, plain = [], [], sha256()
        for address in addresses_from(self._plan, step, self._site):
            content = contents[address.channel]
            parts.append(self._seal.close(address, step, content.body))
            plain.update(content.body)
            readers, size = READABLE_BY[address.channel], len(parts[-1].body)
            releases.append(
                Release(
                    what=content.what,
                    readable_by=readers,
                    messages=1,
                    matrices=content.matrices,
                    size=size,
                )
            )
        head = EnvelopeHead(kind="parts", labels=tuple(part.label for part in parts))
        payload = frame(head, [part.body for part in parts])
        return Outgoing(step, "parts", payload, tuple(releases), plain.hexdigest())
