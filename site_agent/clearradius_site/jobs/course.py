"""The course of a job once its records are linked. Every site runs it in lock-step."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import MethodName, Plan
from clearradius_site.jobs.contributions import contributions
from clearradius_site.jobs.finish import Bearings, Final, Source, finish
from clearradius_site.jobs.result import Candidate, Contribution
from clearradius_site.jobs.selection import choose
from clearradius_site.jobs.stability import Refit, refit
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.classic.equations import ClassicModel
from clearradius_site.methods.classic.method import Classic
from clearradius_site.methods.interface import Fit, Method, Model, Say, Seat, Talk
from clearradius_site.methods.joint.method import Joint

METHODS: dict[MethodName, Method] = {"joint": Joint(), "classic": Classic()}
_SAMPLE_SALT = 0x5A3F


@dataclass(frozen=True)
class Verdict:
    fit: Fit
    """Its partitions cover all of the job's records."""
    selection: tuple[Candidate, ...] = ()
    refits: list[Refit] = field(default_factory=list)
    contributions: dict[str, Contribution] = field(default_factory=dict)
    bearings: Bearings | None = None
    """Set when records were assigned to an earlier job's clusters."""
    polished: Model | None = None
    """With them, the earlier job's model for this site's own result."""
    shared: Final | None = None
    """At a target that shared its labels: the result that they came from."""
    labels: NDArray[np.int16] | None = None
    """At a partner: the labels that the target shared."""
    order: NDArray[np.intp] | None = None
    """With them, how the target numbered the model's clusters."""


def draw_sample(plan: Plan, records: int) -> NDArray[np.bool_]:
    """The target's records that the search uses."""
    size = METHODS[plan.method].sample_size(plan, records)
    if records <= size:
        return np.ones(records, bool)
    sampled = np.zeros(records, bool)
    random = np.random.default_rng([plan.seed, _SAMPLE_SALT])
    sampled[random.choice(records, size, replace=False)] = True
    return sampled


def run(seat: Seat, sampled: NDArray[np.intp] | None, stored: StoredModel | None) -> Talk[Verdict]:
    """`sampled` holds this site's records in the search, or is None when that covers everyone."""
    if seat.plan.assign and stored:
        fit = Fit(stored.model, {}, {}, rounds=0, stopped="assigned", movement=())
        fit = yield from _cover(seat, fit, rounds=1)
        verdict = Verdict(fit, bearings=stored.bearings, polished=stored.polished)
    else:
        verdict = yield from _cluster(seat, sampled)
    if seat.plan.share_labels and seat.plan.partners:
        verdict = yield from _share_labels(seat, verdict)
    return verdict


def _cluster(seat: Seat, sampled: NDArray[np.intp] | None) -> Talk[Verdict]:
    plan, method = seat.plan, METHODS[seat.plan.method]
    searched = seat if sampled is None else seat.only(sampled)
    counts = plan.clusters
    if len(counts) > 1:
        heard = yield Say(call=Note(numbers=(_most_clusters(searched, counts[-1]),)))
        counts = tuple(count for count in counts if count <= heard.call.numbers[0]) or counts[:1]
    if seat.is_target and _most_clusters(searched, counts[0]) < counts[0]:
        raise JobError(Reason.TOO_FEW_RECORDS)
    fits = []
    for clusters in counts:
        fits.append((yield from method.search(searched, clusters)))

    fit = fits[0]
    selection: tuple[Candidate, ...] = ()
    if len(plan.clusters) > 1:
        selection = choose(searched, fits) if seat.is_target else ()
        chosen = [index for index, candidate in enumerate(selection) if candidate.chosen]
        heard = yield Say(call=Note(numbers=(*chosen, -1)[:1]))
        if heard.call.numbers[0] < 0:
            return Verdict(_one_cluster(searched, fits), selection)
        fit = fits[int(heard.call.numbers[0])]

    added = contributions(searched, fit) if seat.is_target and plan.partners else {}
    refits = yield from refit(method, searched, len(fit.model.prototypes))
    if sampled is not None:
        refits = [replace(each, records=sampled[each.records]) for each in refits]
        if plan.partners:
            fit = yield from _cover(seat, fit, method.closing_rounds)
    return Verdict(fit, selection, refits, added)


def _most_clusters(seat: Seat, wanted: int) -> int:
    """How many clusters, up to `wanted`, the records can tell apart, as far as this site knows."""
    if seat.plan.partners:
        return min(wanted, len(seat.groups))
    for count in (4 * wanted, len(seat.groups)):  # the first few usually settle it
        if (distinct := len(np.unique(seat.points(slice(count)), axis=0))) >= wanted:
            break
    return min(wanted, distinct)


def _one_cluster(seat: Seat, fits: list[Fit]) -> Fit:
    centre = seat.view.means.mean(axis=0, keepdims=True, dtype=np.float64)
    return Fit(ClassicModel(centre), {}, {}, sum(fit.rounds for fit in fits), "converged", ())


def _cover(seat: Seat, fit: Fit, rounds: int) -> Talk[Fit]:
    """Exchange partitions of all records, with the prototypes fixed."""
    partitions: dict[str, Note] = {}
    for _ in range(rounds if seat.plan.partners else 0):
        partitions = (yield from fit.model.exchange(seat, partitions)).partitions
    return replace(fit, partitions=partitions, rounds=fit.rounds + rounds)


def _share_labels(seat: Seat, verdict: Verdict) -> Talk[Verdict]:
    """Labels that leave must come from the summary, so this result never reads exact rows."""
    fit, call, final = verdict.fit, Note(), None
    if seat.is_target:
        source = Source.of_means(seat)
        final = finish(seat, fit.model, seat.weighted(fit.partitions), source, verdict.bearings)
        order = final.bearings.order
        numbers = np.argsort(order)[final.labels][:, None]
        call = Note(numbers, levels=max(2, len(order)), numbers=tuple(order.tolist()))
    heard = (yield Say(call=call, everyone=True)).call
    if seat.is_target:
        return replace(verdict, shared=final)
    order = np.array(heard.numbers, int)
    return replace(verdict, labels=heard.matrix[:, 0].astype(np.int16), order=order)
