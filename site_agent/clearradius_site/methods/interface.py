"""What a method is given, how it exchanges messages, and what it must return.

A method is a pair of generators, one for the target and one for a partner. Each
`inbound = yield Outbound(...)` is one step of the job. All sites must yield equally often, so
whatever steers a loop comes in a message from the target.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_shared.progress import OnProgress, ignore_progress
from clearradius_site.methods.messages import (
    MatrixMessage,
    Message,
    Partition,
    Selection,
    StopReason,
)
from clearradius_site.summary.summary import ABSENT, View

Matrix = NDArray[np.floating[Any]]
Peers = Sequence[tuple[float, Partition]]
"""The α and the partition of each site that this one listens to, in name order."""
Value = TypeVar("Value")
SomeMessage = TypeVar("SomeMessage", bound=Message)
SomeMatrix = TypeVar("SomeMatrix", bound=MatrixMessage)


@dataclass(frozen=True)
class SiteContext:
    """One site's part in a job. Arrays, and the rows of messages, follow the records it holds."""

    plan: Plan
    name: str
    view: View
    """The table's groups in the space of the job's method."""
    records: NDArray[np.int32]
    """Each record's place in the table's summary."""
    groups: NDArray[np.int32]
    """Each record's group, or ABSENT for a record about which the site says nothing."""
    held: Mapping[str, NDArray[np.bool_]]
    """At the target, which records each partner holds."""
    left_out: tuple[str, ...] = ()
    """The partners that send no evidence, because their records bear no relation to the rest."""
    on_progress: OnProgress = ignore_progress

    @property
    def is_target(self) -> bool:
        return self.name == self.plan.target

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return np.not_equal(self.groups, ABSENT)

    @property
    def exact(self) -> bool:
        """Whether partitions go unrounded, because the plan allows it or none leaves."""
        return self.plan.exact or not self.plan.partners

    @cached_property
    def weights(self) -> dict[str, float]:
        """The sites that this one listens to, in name order, with their α."""
        weights = self.plan.weights(self.name)
        return {peer: alpha for peer, alpha in weights.items() if peer not in self.left_out}

    @cached_property
    def is_heard(self) -> bool:
        """Whether any site listens to this one."""
        listened_to = any(self.plan.hears(site, self.name) for site in self.plan.sites)
        return listened_to and self.name not in self.left_out

    def points(self, records: Selection = slice(None)) -> Matrix:
        """Each record's group mean. An absent record's row is arbitrary."""
        return self.view.means.take(self.groups[records], axis=0)

    def only(self, records: Selection) -> Self:
        held = {partner: mask[records] for partner, mask in self.held.items()}
        return replace(self, records=self.records[records], groups=self.groups[records], held=held)

    def peers(self, partitions: Mapping[str, Partition]) -> Peers:
        return [(self.weights[peer], partition) for peer, partition in partitions.items()]

    def random(self, *salt: int) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, *salt])


class Outbound:
    """What a site sends in one step. The type of each message decides who gets it."""

    def __init__(self, *messages: Message, all_records: bool = False) -> None:
        self.messages = messages
        self.all_records = all_records
        """Whether matrices cover all the job's records, rather than the sample of the rounds."""


@dataclass(frozen=True)
class Inbound:
    """What a site receives in one step, by sender and type. Scores arrive rounded to 0.01."""

    messages: Mapping[tuple[str, type[Message]], Message] = field(default_factory=dict)

    def has(self, kind: type[Message], sender: str) -> bool:
        return (sender, kind) in self.messages

    def get(self, kind: type[SomeMessage], sender: str) -> SomeMessage:
        message = self.messages.get((sender, kind))
        if not isinstance(message, kind):
            raise JobError(Reason.MALFORMED)
        return message

    def matrix(self, kind: type[SomeMatrix], sender: str, shape: tuple[int, int]) -> SomeMatrix:
        """A message whose cells must have this shape."""
        message = self.get(kind, sender)
        if message.cells.shape != shape:
            raise JobError(Reason.MALFORMED)
        return message


Steps = Generator[Outbound, Inbound, Value]
"""Some steps of a job at one site, and the value that they end with."""


def peers_of(peers: Peers, records: Selection) -> Peers:
    """What the peers said about some of the records."""
    return [(alpha, partition.only(records)) for alpha, partition in peers]


class Model(Protocol):
    """One site's prototypes, as a dataclass of arrays. `points` are in the method's space."""

    @property
    def prototypes(self) -> Matrix:
        """One row per cluster, in the coordinates that `coordinates` gives."""

    def coordinates(self, points: Matrix) -> Matrix:
        """Coordinates in which the method's distance is Euclidean."""

    def exchange(
        self, site: SiteContext, previous: Mapping[str, Partition]
    ) -> Steps[Mapping[str, Partition]]:
        """The peers' partitions after one round over all records, with the prototypes fixed."""

    def as_memberships(self, partition: Partition) -> Matrix:
        """A peer's partition as memberships. A row that says nothing is flat."""

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        """Memberships and distances to the prototypes, both records × clusters."""

    def refined(self, memberships: Matrix, distances: Matrix, radii: Matrix) -> Matrix:
        """The memberships of fuzzy records after the clear-radius step."""

    def polished(self, points: Matrix, view: View, peers: Peers) -> Self:
        """The model for the site's own result, given exact records in place of group means."""


@dataclass(frozen=True)
class Refit:
    """The clusters that were found again on a subsample."""

    records: NDArray[np.intp]
    labels: NDArray[np.intp]


@dataclass(frozen=True)
class Fit:
    """What a method's rounds leave a site with."""

    model: Model
    partitions: Mapping[str, Partition]
    """The last partition of each site that this one listens to."""
    rounds: int
    stopped: StopReason
    movement: tuple[float, ...] = ()
    """How much changed in each round, from 0 (nothing) upwards."""
    alone: Mapping[str, Matrix] = field(default_factory=dict)
    """At the target, each site's memberships before collaboration. An unknown row is zero."""
    agreement: Mapping[str, float] = field(default_factory=dict)
    """At the target, each peer's adjusted Rand index between its own evidence and the result."""
    refits: Sequence[Refit] = ()

    def memberships(self, site: SiteContext, records: Selection = slice(None)) -> Matrix:
        """The result as far as the summary shows it, before refinement."""
        peers = peers_of(site.peers(self.partitions), records)
        return self.model.memberships(site.points(records), site.present[records], peers)[0]


def draw_subsample(records: int, clusters: int, random: np.random.Generator) -> NDArray[np.intp]:
    """The four fifths of the records that one refit uses."""
    return np.flatnonzero(random.permutation(records) < max(clusters, 0.8 * records))
