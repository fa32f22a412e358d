"""One site's part in one job: an inbox in, an envelope out, and no I/O of its own.

A job has three phases. Its sites sign the plan and link their records (linking.py), and then run
the method's rounds (rounds.py). The machine is deterministic given its arguments and the inboxes,
so an agent recovers from a crash by feeding a new machine the same inboxes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.messages import (
    Channel,
    InboxHead,
    Phase,
    Status,
    addresses_from,
    parts_of,
    reaches,
    unframe,
)
from clearradius_shared.plan import Assignment, Linking, Plan
from clearradius_shared.progress import OnProgress, Progress, Stage, ignore_progress
from clearradius_site.jobs.course import Conclusion
from clearradius_site.jobs.linkage import Linkage
from clearradius_site.jobs.result import Traffic
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.messages import FinalLabels, Message
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.protocol import guards, release, rounds
from clearradius_site.protocol.link_messages import LinkMessage, Schedule
from clearradius_site.protocol.linking import Linked, PartnerLinker, TargetLinker
from clearradius_site.protocol.links import LinkStore
from clearradius_site.protocol.matching import MatchKeys
from clearradius_site.protocol.release import Outbox, Outgoing
from clearradius_site.protocol.sealing import Seal
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.protocol.session import Received, Script, Session
from clearradius_site.summary.summary import Summary


@dataclass(frozen=True)
class Outcome:
    """What the protocol leaves a site with. `outputs.conclude` turns it into a result."""

    plan: Plan
    site: str
    conclusion: Conclusion | FinalLabels
    """A site that only describes the clusters is left with nothing but their labels."""
    records: NDArray[np.int32]
    """The summary's records that the job covered."""
    linkage: dict[str, Linkage]
    traffic: tuple[Traffic, ...]
    bytes_sent: dict[str, int]


class SiteMachine:
    def __init__(
        self,
        plan: Plan,
        name: str,
        summary: Summary,
        keys: MatchKeys,
        *,
        seal: Seal,
        links: LinkStore,
        secret: bytes,
        model: StoredModel | None = None,
        on_progress: OnProgress = ignore_progress,
        keep_sent: bool = False,
    ) -> None:
        """`secret` is drawn for this job. Only a target calls `on_progress`."""
        self.outcome: Outcome | None = None
        """Set when the envelope of kind "done" is returned, unless the job only linked."""
        self.linked: dict[str, int] = {}
        """How many of the target's records this site holds and, at the target, each partner."""
        self.sent: list[SentMatrix] = []
        """With `keep_sent`, every matrix that has left in the rounds, for measuring disclosure."""
        self._keep_sent = keep_sent
        self._plan, self._name, self._seal, self._on_progress = plan, name, seal, on_progress
        linker = TargetLinker if name == plan.target else PartnerLinker
        self._linker = linker(plan, name, summary, keys, links, secret)
        self._outbox = Outbox(plan, name, seal)
        self._expected = {
            phase: [
                address
                for sender in plan.sites
                for address in addresses_from(plan, phase, sender)
                if reaches(plan, address, name)
            ]
            for phase in Phase
        }
        self._step = self._rounds = 0
        self._progress: Progress | None = None
        self._traffic: list[Traffic] = []
        self._bytes_sent = {name: 0}
        self._script = self._job(summary, model)

    def start(self) -> Outgoing:
        with single_threaded_blas():
            return next(self._script)

    def receive(self, inbox: bytes) -> Outgoing:
        with single_threaded_blas():
            return self._script.send(inbox)

    def _job(self, summary: Summary, model: StoredModel | None) -> Script[None]:
        plan = self._plan
        rounds.check_ready(plan, self._name, summary, model)
        if self._name == plan.target:
            guards.check_size(plan, len(summary.groups))
        linked = yield from self._linker.run(self._link_step, self._set_progress)
        self.linked = {self._name: len(linked.records)} | {
            partner: linked.linkage[partner].linked for partner in linked.held
        }
        if not isinstance(plan.kind, Linking):
            assigns = isinstance(plan.kind, Assignment)
            self._set_progress(Progress(stage=Stage.ASSIGNING if assigns else Stage.CLUSTERING))
            found = yield from rounds.run(self._session(linked), summary, model)
            sent = tuple(self._traffic), self._bytes_sent
            self.outcome = Outcome(plan, self._name, found, linked.records, linked.linkage, *sent)
        yield release.done(self._step)

    def _session(self, linked: Linked) -> Session:
        wire, sampled = linked.wire, linked.sampled
        return Session(
            plan=self._plan,
            site=self._name,
            records=linked.records,
            held=linked.held,
            sampled=None if sampled.all() else np.flatnonzero(sampled[wire.positions]),
            sample_wire=wire.only(sampled),
            full_wire=wire,
            exchange=self._round_step,
            on_progress=self._set_progress,
            sent=self.sent if self._keep_sent else None,
        )

    def _set_progress(self, progress: Progress) -> None:
        if self._name == self._plan.target:
            self._progress = progress
            self._on_progress(progress)

    def _link_step(
        self, phase: Phase, messages: Mapping[str, LinkMessage], call: Schedule | None
    ) -> Script[Received]:
        status = Status(counts=self._linker.counts, progress=self._progress)
        return self._exchange(
            phase, self._outbox.linking(self._step, phase, messages, call, status)
        )

    def _round_step(self, messages: Mapping[Channel, Sequence[Message]]) -> Script[Received]:
        self._rounds += self._name == self._plan.target
        status = Status(progress=self._progress, round=self._rounds)
        return self._exchange(Phase.ROUNDS, self._outbox.round(self._step, messages, status))

    def _exchange(self, phase: Phase, outgoing: Outgoing) -> Script[Received]:
        self._traffic += outgoing.traffic
        head, bodies = unframe((yield outgoing), InboxHead)
        parts = parts_of(head.labels, bodies)
        guards.check_step(parts, self._step)
        guards.check_addresses(parts, self._expected[phase])
        self._step += 1
        sites = self._plan.tables
        self._bytes_sent |= {site: size for site, size in head.bytes_sent.items() if site in sites}
        return {
            (part.label.address.sender, part.label.address.channel): self._seal.open(part)
            for part in parts
        }
