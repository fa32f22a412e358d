"""The steps that open a job: signing the plan, and linking the target to each partner.

The target and a partner first exchange offers. If both still have the link of one earlier job,
they use it, and otherwise they intersect their lists. All pairs move in the same steps, so a pair
that has finished sends empty parts until the last one has.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.messages import Bytes, Channel, Phase, RecordCounts, link_peers
from clearradius_shared.plan import Linking, Plan
from clearradius_shared.progress import OnProgress, Progress, Stage
from clearradius_site.jobs.linkage import Linkage
from clearradius_site.protocol import guards, intersection, psi, rounds
from clearradius_site.protocol.identity import derive_key
from clearradius_site.protocol.intersection import Blinder
from clearradius_site.protocol.link_messages import Holdings, LinkMessage, Offer, Schedule
from clearradius_site.protocol.links import Link, LinkStore
from clearradius_site.protocol.matching import Indices, MatchKeys, linkage_on, shared_names
from clearradius_site.protocol.session import Received, Script
from clearradius_site.protocol.wire import Wire
from clearradius_site.summary.summary import ABSENT, Summary

Exchange = Callable[[Phase, Mapping[str, LinkMessage], Schedule | None], Script[Received]]
"""Takes one step, with a message for some of the site's peers and perhaps the target's call."""
PairScript = Generator[LinkMessage | None, Bytes, Link]
"""One site's side in making one link: it yields a message each step, and is sent the peer's."""


@dataclass(frozen=True)
class Linked:
    """What linking leaves a site with."""

    records: Indices
    """The summary's records that the job covers."""
    wire: Wire
    sampled: NDArray[np.bool_]
    """Which rows of the wire the search uses."""
    held: dict[str, NDArray[np.bool_]]
    """At the target, which of its records each partner holds."""
    linkage: dict[str, Linkage]


def listed_records(plan: Plan, site: str, summary: Summary) -> Indices:
    """Choose the records that a site lists. A partner leaves out those without any value."""
    return np.flatnonzero((site == plan.target) | (summary.groups != ABSENT)).astype(np.int32)


class Linker(ABC):
    """One site's part in linking. `secret` is drawn for this job and erased at its end."""

    def __init__(
        self,
        plan: Plan,
        site: str,
        summary: Summary,
        keys: MatchKeys,
        store: LinkStore,
        secret: bytes,
    ) -> None:
        self.counts: RecordCounts | None = None
        """Set once the analyst may know them."""
        self._plan, self._site, self._summary = plan, site, summary
        self._keys, self._store, self._secret = keys, store, secret
        self._records = listed_records(plan, site, summary)

    @abstractmethod
    def run(self, exchange: Exchange, on_progress: OnProgress) -> Script[Linked]: ...

    def _offer(self, exchange: Exchange) -> Script[tuple[dict[str, Offer], dict[str, Link]]]:
        """Exchange offers. Return each peer's, and the links that need not be made again."""
        kept, records = self._store.kept(), len(self._records)
        own = {
            peer: Offer(records=records, keys=self._keys.names, kept=kept.get(peer, ()))
            for peer in link_peers(self._plan, self._site)
        }
        received = yield from exchange(Phase.PLAN, own, None)
        offers = {peer: Offer.read(received[peer, Channel.CONSENT]) for peer in own}
        links = {}
        for peer, offer in offers.items():
            if both_have := set(offer.kept) & set(own[peer].kept):
                links[peer] = self._store.load(peer, min(both_have))
            self._store.accept_list(peer, 0 if both_have else offer.records)
        return offers, links

    def _blinder(self, names: tuple[str, ...], records: Indices) -> Blinder:
        keys = self._keys.matrix(names, records)
        return Blinder(self._plan, names, keys, self._secret, self._store)


class TargetLinker(Linker):
    """The target lists its records in wire order, and learns which ones each partner holds."""

    def run(self, exchange: Exchange, on_progress: OnProgress) -> Script[Linked]:
        plan, listed = self._plan, len(self._records)
        wire = Wire(listed, self._store.wire_positions(listed) if plan.partners else self._records)
        sampled = np.zeros(listed, bool)
        sampled[wire.positions[rounds.draw_sample(plan, self._summary)]] = True
        if plan.partners:
            links = yield from self._link(exchange, on_progress, wire, sampled)
        else:
            links = {}
        held = {name: Wire(listed, link.rows).held[wire.positions] for name, link in links.items()}
        linkage = {name: link.linkage for name, link in links.items()}
        return Linked(self._records, wire, sampled, held, linkage)

    def _link(
        self, exchange: Exchange, on_progress: OnProgress, wire: Wire, sampled: NDArray[np.bool_]
    ) -> Script[dict[str, Link]]:
        on_progress(Progress(stage=Stage.SIGNING))
        offers, links = yield from self._offer(exchange)
        self.counts = RecordCounts(records=wire.listed, linked=wire.listed)
        # Partners that link on the same keys are sent the same list.
        blinder = cache(lambda names: self._blinder(names, wire.records))
        steps, pairings = 1, {}
        for partner, offer in offers.items():
            if partner not in links:
                own = blinder(shared_names(self._keys.names, offer.keys))
                pairings[partner] = _Pairing(self._pair(own, partner, offer.records))
                steps = max(steps, own.steps(offer.records) + 1)
        total = wire.listed if pairings else None
        for step in range(steps):
            on_progress(
                Progress(stage=Stage.LINKING, done=(total or 0) * step // steps, total=total)
            )
            yield from _step(exchange, pairings, None if step else Schedule(steps, sampled))
        links |= {partner: pairing.result() for partner, pairing in pairings.items()}
        return {partner: links[partner] for partner in offers}

    def _pair(self, own: Blinder, partner: str, records: int) -> PairScript:
        yield from intersection.as_target(own, partner, records)
        answer = Holdings.read((yield None), own.records, len(own.names))
        linkage = linkage_on(own.names, answer.agreeing, answer.ambiguous)
        link = Link.at_target(np.flatnonzero(answer.held).astype(np.int32), linkage)
        self._store.keep(partner, self._plan.job, link)
        return link


class PartnerLinker(Linker):
    """A partner finds its records in the target's list, and answers if its owner allows."""

    def run(self, exchange: Exchange, on_progress: OnProgress) -> Script[Linked]:
        target = self._plan.target
        offers, links = yield from self._offer(exchange)
        listed, pairings = offers[target].records, {}
        if target in links:
            self._accept(links[target], listed)
        else:
            pairings[target] = _Pairing(self._pair(offers[target]))
        received = yield from _step(exchange, pairings)
        schedule = Schedule.read(received[target, Channel.CALL], listed)
        for _ in range(1, schedule.steps):
            yield from _step(exchange, pairings)
        link = pairings[target].result() if pairings else links[target]
        wire = Wire(listed, link.rows)
        return Linked(link.records, wire, schedule.sampled, {}, {target: link.linkage})

    def _pair(self, offer: Offer) -> PairScript:
        target, names = self._plan.target, shared_names(self._keys.names, offer.keys)
        order = psi.random_order(derive_key(self._secret, "order"), len(self._records))
        records = self._records[order]
        own = self._blinder(names, records)
        matches = yield from intersection.as_partner(own, target, offer.records)
        link = Link.at_partner(matches, records, len(self._summary.groups))
        self._accept(link, offer.records)
        self._store.keep(target, self._plan.job, link)
        held = Wire(offer.records, link.rows).held
        yield Holdings(held, link.linkage.agreeing, link.linkage.ambiguous)
        return link

    def _accept(self, link: Link, listed: int) -> None:
        linked, records = len(link.rows), len(self._records)
        if not isinstance(self._plan.kind, Linking):
            guards.check_overlap(linked, records, listed)
        self._store.accept_overlap(linked)
        # A count of 0 or 1 would tell the analyst whether this site holds one particular person,
        # so it is given only now.
        self.counts = RecordCounts(records=records, linked=linked)


class _Pairing:
    """A `PairScript` under way, with the message that it would send next."""

    def __init__(self, script: PairScript) -> None:
        self._script = script
        self._link: Link | None = None
        self.message = next(script)

    def receive(self, body: Bytes) -> None:
        if self._link is None:
            try:
                self.message = self._script.send(body)
            except StopIteration as stop:
                self.message, self._link = None, stop.value

    def result(self) -> Link:
        if self._link is None:
            raise JobError(Reason.MALFORMED, "The target ended the linking too early.")
        return self._link


def _step(
    exchange: Exchange, pairings: Mapping[str, _Pairing], call: Schedule | None = None
) -> Script[Received]:
    """Move every pairing on by one step."""
    messages = {peer: each.message for peer, each in pairings.items() if each.message}
    received = yield from exchange(Phase.LINK, messages, call)
    for peer, pairing in pairings.items():
        pairing.receive(received[peer, Channel.LINK])
    return received
