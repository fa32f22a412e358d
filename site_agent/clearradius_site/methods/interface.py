"""What a method is given, what it may say, and what it must return.

A method is a generator that every site runs in lock-step: `heard = yield Say(...)` is one round.
All sites must yield equally often, so whatever steers the loop comes from the target's call.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import StopReason
from clearradius_site.summary.summary import ABSENT, View

Matrix = NDArray[np.floating[Any]]
Selection = slice | NDArray[Any]
Peers = Sequence[tuple[float, Note]]
"""Each heard peer's α and partition, in name order."""


@dataclass(frozen=True)
class Seat:
    """One site's view of a job. Arrays, and the rows of notes, follow the records it holds."""

    plan: Plan
    name: str
    view: View
    groups: NDArray[np.int32]
    """Each record's group. Only the target has ABSENT records: listed, but without values."""
    held: Mapping[str, NDArray[np.bool_]]
    """At the target: which records each partner holds."""

    @property
    def is_target(self) -> bool:
        return self.name == self.plan.target

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        return np.not_equal(self.groups, ABSENT)

    @property
    def exact(self) -> bool:
        """Whether partitions go unrounded: allowed by the plan, or not leaving at all."""
        return self.plan.exact or not self.plan.partners

    def points(self, records: Selection = slice(None)) -> Matrix:
        """Each record's group mean. An absent record's row is arbitrary."""
        return self.view.means.take(self.groups[records], axis=0)

    def only(self, records: Selection) -> Self:
        held = {partner: mask[records] for partner, mask in self.held.items()}
        return replace(self, groups=self.groups[records], held=held)

    def weighted(self, partitions: Mapping[str, Note]) -> Peers:
        weights = self.plan.weights(self.name)
        return [(weights[peer], note) for peer, note in partitions.items()]

    def random(self, *salt: int) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, *salt])


@dataclass(frozen=True)
class Say:
    partition: Note = field(default_factory=Note)
    """To the sites that give this one a weight."""
    report: Note = field(default_factory=Note)
    """To the target."""
    call: Note = field(default_factory=Note)
    """From the target to every site. A partner's is ignored."""
    everyone: bool = False
    """Whether this step's rows cover all records rather than the search's sample."""


@dataclass(frozen=True)
class Heard:
    """Numbers arrive rounded to 0.01 unless the job is exact."""

    partitions: dict[str, Note]
    """From the peers with α > 0, in name order."""
    reports: dict[str, Note]
    """At the target, from every site and itself. Empty at a partner."""
    call: Note
    """The target hears its own."""


Value = TypeVar("Value")
Talk = Generator[Say, Heard, Value]


def note_rows(note: Note, records: Selection) -> Note:
    """The note for a slice of its records, or for those at the given indices."""
    if note.rows is None:
        return note
    rows = note.rows[records] if isinstance(records, slice) else note.rows.take(records, axis=0)
    return replace(note, rows=rows)


def rows_of(peers: Peers, records: Selection) -> Peers:
    return [(alpha, note_rows(note, records)) for alpha, note in peers]


class Model(Protocol):
    """One site's prototypes, as a dataclass of arrays. `points` are in the site's space."""

    @property
    def prototypes(self) -> Matrix:
        """One row per cluster, in the coordinates that `coordinates` gives."""

    def coordinates(self, points: Matrix) -> Matrix:
        """Coordinates in which the method's distance is Euclidean."""

    def exchange(self, seat: Seat, heard: Mapping[str, Note]) -> Talk[Heard]:
        """One round over all of the seat's records, which may be millions, after the last one's."""

    def shares(self, partition: Note) -> Matrix:
        """A sent partition as memberships. A row that says nothing is flat."""

    def memberships(
        self, points: Matrix, present: NDArray[np.bool_], peers: Peers
    ) -> tuple[Matrix, Matrix]:
        """For one block: memberships and distances to the prototypes, both records × clusters."""

    def refined(
        self, memberships: Matrix, distances: Matrix, radii: Matrix, peers: Peers
    ) -> Matrix:
        """The memberships of fuzzy records after the clear-radius step."""


@dataclass(frozen=True)
class Fit:
    """The end of a search at one value of c."""

    model: Model
    partitions: dict[str, Note]
    """The peers' last partitions, for the winning start only."""
    alone: dict[str, Matrix]
    """At the target: its own and each heard peer's memberships before collaboration."""
    rounds: int
    stopped: StopReason
    movement: tuple[float, ...]
    score: float | None = None
    """At the target: the gain in log-likelihood over one cluster, if the method has one."""
    agreement: Mapping[str, float] = field(default_factory=dict)
    """At the target: each heard peer's adjusted Rand index between its own view and the result."""

    def memberships(self, seat: Seat, records: Selection = slice(None)) -> Matrix:
        """The result as far as the summary shows it, before refinement."""
        peers = rows_of(seat.weighted(self.partitions), records)
        return self.model.memberships(seat.points(records), seat.present[records], peers)[0]


class Method(Protocol):
    closing_rounds: int
    """Rounds over all records that follow a search on a sample."""

    def sample_size(self, plan: Plan, records: int) -> int: ...

    def search(self, seat: Seat, clusters: int) -> Talk[Fit]: ...
