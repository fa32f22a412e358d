"""One site's part in one job: an inbox in, an envelope out, and no I/O.

The machine is deterministic given the summary, the plan, the job key and the inboxes, so an agent
recovers from a crash by feeding a new machine the same inboxes.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note, unpack
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.messages import Bytes, Channel, InboxHead, parts_of, unframe
from clearradius_shared.plan import Plan
from clearradius_site.jobs import course
from clearradius_site.jobs.result import Release
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.interface import Heard, Say, Seat, Talk
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.protocol import guards, release
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.linkage import Wire, check_overlap, read_positions
from clearradius_site.protocol.release import Outbox, Outgoing
from clearradius_site.protocol.sealing import Seal
from clearradius_site.summarise.ids import uniform_argsort
from clearradius_site.summary.summary import ABSENT, Summary

Value = TypeVar("Value")
Script = Generator[Outgoing, bytes, Value]


@dataclass(frozen=True)
class Outcome:
    """What the protocol leaves a site with. `results.conclude` turns it into a result."""

    seat: Seat
    records: NDArray[np.int32]
    """The summary's records that the job covered."""
    verdict: course.Verdict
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
        if not plan.exact and plan.partners and summary.group_size < MIN_GROUP_SIZE:
            raise JobError(Reason.INTERNAL, "A private job was given an ungrouped summary.")
        if plan.assign:
            if not (model and model.fits(plan, summary)):
                raise JobError(Reason.NO_MODEL)
            guards.check_model(plan, model.plan)
        yield from self._take_part(job_key, model)
        yield release.done(self._step)

    def _take_part(self, job_key: bytes, model: StoredModel | None) -> Script[None]:
        plan, summary = self._plan, self._summary
        if plan.partners:
            yield from self._agree(job_key)
            records, wire, pseudonyms = yield from self._link()
            marked, held = yield from self._confirm(wire, pseudonyms)
            del pseudonyms
            wires, own = (wire.only(marked), wire), marked[wire.positions]
        else:
            records, held, wires = np.arange(len(summary.groups), dtype=np.int32), {}, None
            marked = own = course.draw_sample(plan, len(records))
        self.linked = {self._name: len(records)} | {
            partner: int(np.count_nonzero(mask)) for partner, mask in held.items()
        }
        if not plan.link_only:
            seat = Seat(plan, self._name, summary.views[plan.method], summary.groups[records], held)
            sampled = None if marked.all() else np.flatnonzero(own)
            verdict = yield from self._converse(course.run(seat, sampled, model), wires)
            self.outcome = Outcome(seat, records, verdict, tuple(self._released), self._bytes_sent)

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
        sampled[wire.positions[course.draw_sample(self._plan, wire.listed)]] = True
        opened = yield from self._exchange(self._outbox.confirmation(sampled, ()))
        for (partner, _), content in opened.items():
            note = unpack(content)
            guards.check_links(note.numbers, pseudonyms[marks(note)])
            held[partner] = marks(note)[wire.positions]
        return sampled, held

    def _converse(self, talk: Talk[Value], wires: tuple[Wire, Wire] | None) -> Script[Value]:
        """Carry the method's notes. A site on its own only ever hears itself."""
        try:
            say = next(talk)
            while True:
                if wires is None:
                    heard = Heard({}, {self._name: say.report}, say.call)
                else:
                    heard = yield from self._round(say, wires[say.everyone])
                say = talk.send(heard)
        except StopIteration as stop:
            value: Value = stop.value
            return value

    def _round(self, say: Say, wire: Wire) -> Script[Heard]:
        plan, name = self._plan, self._name
        is_target = name == plan.target
        is_heard = any(plan.hears(site, name) for site in plan.sites)
        notes = {
            Channel.PARTITION: say.partition if is_heard else Note(),
            Channel.CALL if is_target else Channel.REPORT: say.call if is_target else say.report,
        }
        outward = {channel: wire.outward(note) for channel, note in notes.items()}
        opened = yield from self._exchange(self._outbox.notes(self._step, outward))
        heard = {address: wire.inward(unpack(content)) for address, content in opened.items()}
        if is_target:
            heard[name, Channel.CALL] = release.coarsened(plan, say.call)
            heard[name, Channel.REPORT] = release.coarsened(plan, say.report)
        return Heard(
            {peer: heard[peer, Channel.PARTITION] for peer in plan.weights(name)},
            {site: heard[site, Channel.REPORT] for site in plan.sites if is_target},
            heard[plan.target, Channel.CALL],
        )

    def _exchange(self, outgoing: Outgoing) -> Script[dict[tuple[str, Channel], Bytes]]:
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
