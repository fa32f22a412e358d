"""The rounds of the `classic` method, in each of which every site sends its memberships."""

from dataclasses import replace
from hashlib import sha256

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.progress import Progress, Stage
from clearradius_site.methods import clear_radius
from clearradius_site.methods.classic.alone import fit_alone
from clearradius_site.methods.classic.equations import (
    ClassicModel,
    from_message,
    next_prototypes,
    received,
    to_message,
    weighted,
)
from clearradius_site.methods.classic.settling import Settling
from clearradius_site.methods.comparing import adjusted_rand, match_labels
from clearradius_site.methods.interface import (
    Fit,
    Inbound,
    Matrix,
    Model,
    Outbound,
    Peers,
    Refit,
    SiteContext,
    Steps,
    draw_subsample,
)
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.messages import NO_LABEL, Decision, Labels, Message, Stop, Subset
from clearradius_site.methods.tiers import FUZZY, SUB_CLEAR
from clearradius_site.numerics.sampling import evenly
from clearradius_site.summary.summary import ABSENT

# Memberships have collapsed when the top one is this little of the way from 1/c to 1.
_COLLAPSED = 0.02


def lead(site: SiteContext, decision: Decision, start: Clustering) -> Steps[Fit]:
    """The target's rounds and refits. As published, each site makes its own start."""
    plan, clusters, records = site.plan, decision.clusters, len(site.groups)
    fit = yield from _lead_once(site, clusters, decision)
    _check_not_collapsed(site, fit)
    random, refits = site.random(clusters, 1), []
    for number in range(1, plan.stability + 1):
        site.on_progress(Progress(stage=Stage.REFITTING, done=number, total=plan.stability))
        drawn = draw_subsample(records, clusters, random)
        fewer = _restricted(site, drawn)
        again = yield from _lead_once(fewer, clusters, Subset.of(drawn, records))
        refits.append(Refit(drawn, again.memberships(fewer, drawn).argmax(axis=1)))
    return replace(fit, refits=refits)


def follow(site: SiteContext, clusters: int, inbound: Inbound) -> Steps[Fit]:
    """A partner's rounds and refits. `inbound` holds the target's labels."""
    fit = yield from _follow_once(site, clusters, inbound)
    for _ in range(site.plan.stability):
        inbound = yield Outbound()
        drawn = inbound.matrix(Subset, site.plan.target, (len(site.groups), 1)).chosen
        yield from _follow_once(_restricted(site, drawn), clusters, inbound)
    return fit


def _lead_once(site: SiteContext, clusters: int, news: Message) -> Steps[Fit]:
    alone = _fit_alone(site, clusters)
    if not site.plan.partners:
        return alone
    u = _partition(site, alone.model, site.points(), [], site.plan.refine)[0]
    yield Outbound(news, Labels.of(np.where(site.present, u.argmax(axis=1), NO_LABEL)))
    return (yield from _collaborate(site, u))


def _follow_once(site: SiteContext, clusters: int, inbound: Inbound) -> Steps[Fit]:
    u = _partition(site, _fit_alone(site, clusters).model, site.points(), [], site.plan.refine)[0]
    # The first cluster here need not be the first at the target.
    labels = inbound.matrix(Labels, site.plan.target, (len(u), 1)).labels
    known = labels != NO_LABEL
    return (yield from _collaborate(site, u[:, match_labels(labels[known], u[known], clusters)]))


def _restricted(site: SiteContext, drawn: NDArray[np.intp]) -> SiteContext:
    """The site as if it had no values for the records that were not drawn."""
    groups = np.full_like(site.groups, ABSENT)
    groups[drawn] = site.groups[drawn]
    return replace(site, groups=groups)


def _fit_alone(site: SiteContext, clusters: int) -> Fit:
    present = site.present
    own = site.points(np.flatnonzero(present)) if present.any() else site.view.means[:1]
    prototypes, settling, stopped = fit_alone(own, clusters, site.plan, site.random(clusters))
    movement = tuple(settling.movement)
    return Fit(ClassicModel(prototypes), {}, len(movement), stopped, movement)


def _collaborate(site: SiteContext, u: Matrix) -> Steps[Fit]:
    """Equations (2) and (3) in turn, from the site's own memberships `u`."""
    plan, present, points = site.plan, site.present, np.asfortranarray(site.points())
    settling, tiers = Settling(plan), None
    alone: dict[str, Matrix] = {}
    last: list[Matrix] = []
    for rounds in range(1, plan.max_rounds + 1):
        own = to_message(u, present, site.exact)
        stopped = settling.stop(rounds) if site.is_target else None
        inbound = yield Outbound(*[own] * site.is_heard, *[Stop.of(stopped)] if stopped else [])
        if inbound.has(Stop, plan.target):
            stopped = inbound.get(Stop, plan.target).reason
        partitions = received(site, inbound, own)
        everyones = {site.name: own} | partitions
        now = [from_message(partition) for partition in everyones.values()]
        if last:
            moved = max(np.abs(a - b).max(initial=0) for a, b in zip(now, last, strict=True))
            settling.record(float(moved), sha256(np.concatenate(now).tobytes()).digest())
        last = now

        peers = site.peers(partitions)
        model = ClassicModel(next_prototypes(points, u, weighted(peers), present))
        alone = alone or {name: model.as_memberships(each) for name, each in everyones.items()}
        refine = plan.refine and site.is_target
        u, tiers = _partition(
            site, model, points, peers, refine, tiers if settling.frozen else None
        )
        if stopped:
            agreement = {
                peer: adjusted_rand(u[held].argmax(axis=1), partition.cells[held].argmax(axis=1))
                for peer, partition in partitions.items()
                if (held := site.held.get(peer)) is not None
            }
            movement = tuple(settling.movement)
            return Fit(model, partitions, rounds, stopped, movement, alone, agreement)
    raise JobError(Reason.MALFORMED)


def _partition(
    site: SiteContext,
    model: Model,
    points: Matrix,
    peers: Peers,
    refine: bool,
    tiers: NDArray[np.int8] | None = None,
) -> tuple[Matrix, NDArray[np.int8] | None]:
    """Equation (3), then (6) to (8) with the given tiers or fresh ones."""
    u, distances = model.memberships(points, site.present, peers)
    if refine:
        if tiers is None:
            tiers = clear_radius.tiers_of(u, site.plan)
            tiers[~site.present] = SUB_CLEAR
        radii = clear_radius.radii_from(clear_radius.clear_sums(u, distances, tiers))
        fuzzy = tiers == FUZZY
        u[fuzzy] = model.refined(u[fuzzy], distances[fuzzy], radii)
    return u, tiers


def _check_not_collapsed(site: SiteContext, fit: Fit) -> None:
    u = fit.memberships(site, evenly(np.flatnonzero(site.present), 2000))
    flat = 1 / u.shape[1]
    if len(u) and u.max(axis=1).mean() - flat < _COLLAPSED * (1 - flat):
        raise JobError(Reason.COLLAPSED)
