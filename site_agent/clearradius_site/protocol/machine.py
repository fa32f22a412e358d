"""One site's part in one job: an inbox in, an envelope out, and no I/O.

The machine is deterministic given the summary, the plan, the job key and the inboxes, so an agent
recovers from a crash by feeding a new machine the same inboxes.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, unpack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Channel, InboxHead, parts_of, unframe
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import Release
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.protocol import guards, release, rounds
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.linkage import check_overlap, read_positions
from clearradius_site.protocol.release import Outbox, Outgoing
from clearradius_site.protocol.rounding import Message
from clearradius_site.protocol.sealing import Seal
from clearradius_site.protocol.session import Received, Script, Session
from clearradius_site.protocol.wire import Wire
from clearradius_site.summarise.ids import uniform_argsort
from clearradius_site.summary.summary import ABSENT, Summary


@dataclass(frozen=True)
class Outcome:
    """What the protocol leaves a site with. `results.conclude` turns it into a result."""

    clustering: rounds.Clustering
    records: NDArray[np.int32]
    """The summary's records that the job covered."""
    released: tuple[Release, ...]
    bytes_sent: dict[str, int]


class SiteMachine:
    def __init__(
        self,
        plan: Plan,
        name: str,
        identity: Identity,
        summary: Summary,
        *,
        job_key: bytes,
        check_link: Callable[[int, int], None] = lambda listed, linked: None,
        model: StoredModel | None = None,
    ) -> None:
        """`job_key` is used only by the target. `check_link` is the owner's say on the overlap."""
        self.outcome: Outcome | None = None
        """Set when the envelope of kind "done" is returned, unless the job only linked."""
        self.linked: dict[str, int] = {}
        self._plan, self._name, self._summary = plan, name, summary
        self._check_link = check_link
        self._seal = Seal(plan, identity)
        self._outbox = Outbox(plan, name, self._seal)
        self._step = 0
        self._released: list[Release] = []
        self._bytes_sent = dict.fromkeys(plan.sites, 0)
        self._script = self._job(identity, job_key, model)

    def start(self) -> Outgoing:
        with single_threaded_blas():
            return next(self._script)

    def receive(self, inbox: bytes) -> Outgoing:
        with single_threaded_blas():
            return self._script.send(inbox)

    def _job(self, identity: Identity, job_key: bytes, model: StoredModel | None) -> Script[None]:
        plan, summary = self._plan, self._summary
        guards.check_own_key(plan, self._name, identity.public)
        rounds.check_ready(plan, summary, model)
        yield from self._take_part(job_key, model)
        yield release.done(self._step)

    def _take_part(self, job_key: bytes, model: StoredModel | None) -> Script[None]:
        plan, summary = self._plan, self._summary
        if plan.partners:
            yield from self._agree(job_key)
            records, wire, pseudonyms = yield from self._link()
            marked, held = yield from self._confirm(wire, pseudonyms)
            del pseudonyms
        else:
            records, held = np.arange(len(summary.groups), dtype=np.int32), {}
            wire, marked = Wire(len(records), records), rounds.draw_sample(plan, len(records))
        self.linked = {self._name: len(records)} | {
            partner: int(np.count_nonzero(mask)) for partner, mask in held.items()
        }
        if not plan.link_only:
            sampled = None if marked.all() else np.flatnonzero(marked[wire.positions])
            session = Session(
                plan, self._name, records, held, sampled, wire.only(marked), wire, self._round
            )
            clustering = yield from rounds.run(session, summary, model)
            self.outcome = Outcome(clustering, records, tuple(self._released), self._bytes_sent)

    def _agree(self, job_key: bytes) -> Script[None]:
        """Every site signs the plan; then the target hands out the job key."""
        yield from self._exchange(self._outbox.consent())
        opened = yield from self._exchange(self._outbox.job_key(job_key))
        self._seal.use_job_key(bytes(opened.get((self._plan.target, Channel.KEY), job_key)))

    def _link(self) -> Script[tuple[NDArray[np.int32], Wire, NDArray[np.uint64]]]:
        """The job's records that this site holds, their wire, and their pseudonyms in its order."""
        is_target = self._name == self._plan.target
        offered = np.flatnonzero(is_target | (self._summary.groups != ABSENT)).astype(np.int32)
        pseudonyms = self._seal.pseudonyms(self._summary.digests)[offered]
        head, bodies = yield from self._post(self._outbox.pseudonyms(pseudonyms))
        order = uniform_argsort(pseudonyms)
        if is_target:
            listed, answer = len(offered), np.arange(len(offered), dtype=np.int32)
        else:
            listed = head.listed
            answer = read_positions(b"".join(bodies), len(offered), listed)
        positions = np.empty(len(offered), np.int32)
        positions[order] = answer
        linked = positions >= 0
        if not self._plan.link_only:
            check_overlap(int(linked.sum()), len(offered), listed)
        self._check_link(listed, int(linked.sum()))
        return offered[linked], Wire(listed, positions[linked]), pseudonyms[order[answer >= 0]]

    def _confirm(
        self, wire: Wire, pseudonyms: NDArray[np.uint64]
    ) -> Script[tuple[NDArray[np.bool_], dict[str, NDArray[np.bool_]]]]:
        """The wire rows in the search's sample and, at the target, who holds which record."""

        def marks(note: Note) -> NDArray[np.bool_]:
            if note.matrix.shape != (wire.listed, 1):
                raise JobError(Reason.MALFORMED)
            return note.matrix[:, 0].astype(bool)

        if self._name != self._plan.target:
            confirmation = self._outbox.confirmation(wire.held, guards.link_check(pseudonyms))
            opened = yield from self._exchange(confirmation)
            return marks(unpack(opened[self._plan.target, Channel.CALL])), {}
        sampled, held = np.zeros(wire.listed, bool), {}
        sampled[wire.positions[rounds.draw_sample(self._plan, wire.listed)]] = True
        opened = yield from self._exchange(self._outbox.confirmation(sampled, ()))
        for (partner, _), content in opened.items():
            note = unpack(content)
            guards.check_links(note.numbers, pseudonyms[marks(note)])
            held[partner] = marks(note)[wire.positions]
        return sampled, held

    def _round(self, messages: Mapping[Channel, Message]) -> Script[Received]:
        return (yield from self._exchange(self._outbox.round(self._step, messages)))

    def _exchange(self, outgoing: Outgoing) -> Script[Received]:
        head, bodies = yield from self._post(outgoing)
        parts = parts_of(head.labels, bodies)
        guards.check_step(parts, outgoing.step)
        guards.check_addresses(parts, self._plan, outgoing.step, self._name)
        return {
            (part.label.address.sender, part.label.address.channel): self._seal.open(part)
            for part in parts
        }

    def _post(self, outgoing: Outgoing) -> Script[tuple[InboxHead, list[memoryview]]]:
        self._released += outgoing.releases
        head, bodies = unframe((yield outgoing), InboxHead)
        self._step += 1
        for site in self._plan.sites:
            self._bytes_sent[site] = head.bytes_sent.get(site, self._bytes_sent[site])
        return head, bodies
