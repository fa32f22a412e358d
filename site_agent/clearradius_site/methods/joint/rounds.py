"""The rounds of the `joint` method, which carry the target's clusters to every record and site.

A round takes two steps. The target sends working labels and its own evidence. Each partner fits
its prototypes to the labels and answers with its evidence. The target multiplies the two.
"""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_site.methods.comparing import adjusted_rand
from clearradius_site.methods.interface import (
    Fit,
    Inbound,
    Matrix,
    Outbound,
    SiteContext,
    Steps,
)
from clearradius_site.methods.joint import tuning
from clearradius_site.methods.joint.evidence import to_message
from clearradius_site.methods.joint.mixture import SitePoints, Stack
from clearradius_site.methods.joint.model import JointModel, group_points
from clearradius_site.methods.joint.refits import doubt_from, refit
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.messages import (
    NO_LABEL,
    Agreement,
    Decision,
    Doubt,
    Labels,
    Message,
    Stop,
    StopReason,
)

# Drawn labels and rounding keep moving about this share of the memberships' own uncertainty.
_FLICKER = 0.2


def lead(site: SiteContext, decision: Decision, start: Clustering) -> Steps[Fit]:
    """The target's rounds. `start` has memberships for the opened records only."""
    plan, points = site.plan, _points(site, decision.clusters)
    refits = refit(site, start, max(plan.stability, tuning.DOUBT_REFITS))
    doubt = doubt_from(start, refits[: tuning.DOUBT_REFITS])
    everyone = Stack([points])
    memberships = start.openings.spread(start.memberships, len(site.groups))
    model = JointModel.fit(everyone.only(start.openings.records), start.memberships, doubt)
    draws = site.random().random(len(memberships), np.float32)

    news: tuple[Message, ...] = (decision, Doubt(moves=tuple(doubt.ravel())))
    movement: list[float] = []
    stopped: StopReason | None = None
    while stopped is None:
        own = model.log_densities(points.points, site.present)
        labels = Labels.of(drawn_labels(memberships, draws))
        first = yield Outbound(*news, labels, *[to_message(own, site.exact)] * site.is_heard)
        second = yield Outbound()
        partitions = model.received(site, first, second)
        before, memberships = memberships, model.posterior(own, site.peers(partitions))
        model = JointModel.fit(everyone, memberships, doubt)
        movement.append(moved_share(before, memberships))
        news, stopped = (), _reason_to_stop(site, movement, memberships)
    yield Outbound(Stop.of(stopped))

    return Fit(
        model,
        partitions,
        len(movement),
        stopped,
        tuple(movement),
        alone=start.alone(site),
        agreement={peer: second.get(Agreement, peer).adjusted_rand for peer in partitions},
        refits=[start.openings.in_sample(each) for each in refits[: plan.stability]],
    )


def follow(site: SiteContext, clusters: int, inbound: Inbound) -> Steps[Fit]:
    """A partner's rounds. `inbound` holds the target's first labels and evidence."""
    target, points = site.plan.target, _points(site, clusters)
    doubt = _doubt(inbound.get(Doubt, target), clusters)
    for rounds in range(1, site.plan.max_rounds + 1):
        labels = inbound.matrix(Labels, target, (len(site.groups), 1)).labels
        known = np.flatnonzero(labels != NO_LABEL)
        members = labels[known, None] == np.arange(clusters)
        model = JointModel.fit(Stack([points.only(known)]), members, doubt)
        own = model.log_densities(points.points, site.present)
        agreement = Agreement(adjusted_rand=adjusted_rand(own.argmax(axis=1)[known], labels[known]))
        answer = model.answer(site, to_message(own, site.exact), inbound)
        second = yield Outbound(*answer, *[agreement] * site.is_heard)
        partitions = model.received(site, inbound, second)
        inbound = yield Outbound()
        if inbound.has(Stop, target):
            return Fit(model, partitions, rounds, inbound.get(Stop, target).reason)
    raise JobError(Reason.MALFORMED)


def drawn_labels(memberships: Matrix, draws: Matrix) -> NDArray[np.intp]:
    """A label drawn from each record's memberships, by a uniform number that stays the same.

    The likeliest labels would make overlapping clusters look further apart than they are.
    """
    passed = (memberships.cumsum(axis=1)[:, :-1] <= draws[:, None]).sum(axis=1)
    return np.where(memberships.any(axis=1), passed, NO_LABEL)


def moved_share(before: Matrix, after: Matrix) -> float:
    """Σ_kr |u_kr − u'_kr| / 2n, over the n records that had memberships before."""
    return float(np.abs(after - before).sum(axis=1)[before.any(axis=1)].mean() / 2)


def _reason_to_stop(
    site: SiteContext, movement: list[float], memberships: Matrix
) -> StopReason | None:
    plan = site.plan
    flicker = tuning.SETTLED_MOVEMENT + _FLICKER * (1 - memberships.max(axis=1).mean())
    enough = plan.tol if site.exact else max(plan.tol, flicker)
    # The first round is compared with the openings, so it cannot show that the rounds have settled.
    if plan.tol and len(movement) > 1 and movement[-1] <= enough:
        return "converged"
    return "max_rounds" if len(movement) >= plan.max_rounds else None


def _points(site: SiteContext, clusters: int) -> SitePoints:
    return group_points(site, max(tuning.LEAST_COMPONENTS, 2 * clusters))


def _doubt(message: Doubt, clusters: int) -> Matrix:
    if len(message.moves) != clusters**2:
        raise JobError(Reason.MALFORMED)
    # Rounding leaves the rows a little off a sum of 1.
    moves = np.reshape(message.moves, (clusters, clusters)) + 1e-9 * np.eye(clusters)
    doubt: Matrix = moves / moves.sum(axis=1, keepdims=True)
    return doubt
