"""The classic method's rounds."""

from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import FUZZY, SUB_CLEAR, StopReason
from clearradius_site.methods import clear_radius
from clearradius_site.methods.classic.alone import fit_alone
from clearradius_site.methods.classic.equations import (
    ClassicModel,
    as_note,
    from_note,
    heard,
    next_prototypes,
)
from clearradius_site.methods.classic.settling import Settling
from clearradius_site.methods.comparing import adjusted_rand, match_labels
from clearradius_site.methods.interface import Fit, Matrix, Peers, Say, Seat, Talk
from clearradius_site.numerics.sampling import evenly

_SAMPLE = 20_000
_STOPS: tuple[StopReason | None, ...] = (None, "converged", "cycle", "max_rounds")
# Memberships have collapsed when the top one is this little of the way from 1/c to 1.
_COLLAPSED = 0.02


class Classic:
    # Each round shrinks the error of equation (3) by ψ / (1 + ψ).
    closing_rounds = 3

    def sample_size(self, plan: Plan, records: int) -> int:
        return _SAMPLE if plan.partners else records

    def search(self, seat: Seat, clusters: int) -> Talk[Fit]:
        plan, present = seat.plan, seat.present
        own = seat.points(np.flatnonzero(present)) if present.any() else seat.view.means[:1]
        prototypes, settling, stopped = fit_alone(own, clusters, plan, seat.random(clusters))
        model = ClassicModel(prototypes)
        if plan.partners:
            fit = yield from _collaborate(seat, model)
        else:
            fit = Fit(model, {}, {}, len(settling.movement), stopped, tuple(settling.movement))
        if seat.is_target and len(plan.clusters) == 1:
            _check_not_collapsed(seat, fit)
        return fit


def _collaborate(seat: Seat, model: ClassicModel) -> Talk[Fit]:
    plan, present = seat.plan, seat.present
    points = np.asfortranarray(seat.points())
    clusters = len(model.prototypes)
    u, _ = _partition(seat, model, points, [], plan.refine)

    # Cluster 1 here need not be cluster 1 at the target. Label 0 marks a record it has no view on.
    labels = (u.argmax(axis=1, keepdims=True) + 1) * present[:, None]
    targets = (yield Say(call=Note(labels, levels=clusters + 1))).call.matrix[:, 0].astype(int) - 1
    u = u[:, match_labels(targets[targets >= 0], u[targets >= 0], clusters)]

    settling, tiers = Settling(plan), None
    alone: dict[str, Matrix] = {}
    last: list[Matrix] = []
    rounds, stopped = 0, None
    while stopped is None:
        rounds += 1
        sent = as_note(u, present, seat.exact)
        call = Note(numbers=(_STOPS.index(settling.stop(rounds)),))
        answer = yield Say(partition=sent, call=call)
        stopped = _STOPS[int(answer.call.numbers[0])]
        notes = {seat.name: sent} | answer.partitions
        now = [from_note(note) for note in notes.values()]
        if last:
            moved = max(
                np.abs(new - old).max(initial=0) for new, old in zip(now, last, strict=True)
            )
            settling.record(float(moved), sha256(np.concatenate(now).tobytes()).digest())
        last = now
        alone = alone or {site: model.shares(note) for site, note in notes.items()}

        peers = seat.weighted(answer.partitions)
        model = ClassicModel(next_prototypes(points, u, heard(peers), present))
        refine = plan.refine and seat.is_target
        u, tiers = _partition(
            seat, model, points, peers, refine, tiers if settling.frozen else None
        )
    agreement = {
        peer: adjusted_rand(*(each[held].argmax(axis=1) for each in (u, note.matrix)))
        for peer, note in answer.partitions.items()
        if (held := seat.held.get(peer)) is not None
    }
    movement = tuple(settling.movement)
    return Fit(model, answer.partitions, alone, rounds, stopped, movement, agreement=agreement)


def _partition(
    seat: Seat,
    model: ClassicModel,
    points: Matrix,
    peers: Peers,
    refine: bool,
    tiers: NDArray[np.int8] | None = None,
) -> tuple[Matrix, NDArray[np.int8] | None]:
    """Equation (3), then (6) to (8) with the given tiers or fresh ones."""
    u, distances = model.memberships(points, seat.present, peers)
    if refine:
        if tiers is None:
            tiers = clear_radius.tiers_of(u, seat.plan)
            tiers[~seat.present] = SUB_CLEAR
        radii = clear_radius.radii_from(clear_radius.clear_sums(u, distances, tiers))
        fuzzy = tiers == FUZZY
        u[fuzzy] = model.refined(u[fuzzy], distances[fuzzy], radii, peers)
    return u, tiers


def _check_not_collapsed(seat: Seat, fit: Fit) -> None:
    u = fit.memberships(seat, evenly(np.flatnonzero(seat.present), 2000))
    flat = 1 / u.shape[1]
    if len(u) and u.max(axis=1).mean() - flat < _COLLAPSED * (1 - flat):
        raise JobError(Reason.COLLAPSED)
