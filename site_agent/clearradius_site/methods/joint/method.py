"""The joint method's search: openings, a short race between starts, then the winner's rounds."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clearradius_shared.codec import Note
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.plan import Plan
from clearradius_site.jobs.result import StopReason
from clearradius_site.methods.comparing import adjusted_rand
from clearradius_site.methods.interface import Fit, Matrix, Say, Seat, Talk
from clearradius_site.methods.joint import starts
from clearradius_site.methods.joint.discretion import in_turn
from clearradius_site.methods.joint.evidence import one_of, side_by_side
from clearradius_site.methods.joint.model import Records
from clearradius_site.methods.joint.run import Run
from clearradius_site.methods.subsets import among, widened

_SAMPLE = 20_000
_RACE_ROUNDS = 3
# Rounding keeps a few records flickering for ever, so it sets a floor under `tol`.
_ROUNDED_TOL = 0.003
_PATIENCE = 3
_ACCORD = 1.5


class Joint:
    closing_rounds = 1

    def sample_size(self, plan: Plan, records: int) -> int:
        return max(_SAMPLE, 200 * plan.clusters[-1])

    def search(self, seat: Seat, clusters: int) -> Talk[Fit]:
        plan = seat.plan
        # Openings and rival starts disclose the most, so they cover few records: always the same.
        few = starts.few_records(len(seat.groups), plan.clusters[-1], seat.exact)
        heard = yield Say(call=Note(few[:, None], levels=2, matrices=0))
        kept = np.flatnonzero(heard.call.matrix)
        run, alone = yield from among(_race(seat.only(kept), clusters), kept, len(few))
        if len(kept) < len(few):
            run = run.widened(seat, kept)
            alone = {site: widened(u, kept, len(few)) for site, u in alone.items()}

        stopped: StopReason = "max_rounds"
        for _ in range(len(run.movement), plan.max_rounds):
            last = Note(numbers=(seat.is_target and _has_settled(seat, run),))
            if (yield from _round(seat, [run], last)).numbers[0]:
                stopped = "converged"
                break

        structure = run.structure() if len(plan.clusters) > 1 else 0.0
        reports = (yield Say(report=_report(seat, structure, run.agreement()))).reports
        fit = Fit(run.model, run.heard, alone, len(run.movement), stopped, tuple(run.movement))
        if not seat.is_target:
            return fit
        agreement = {peer: reports[peer].numbers[1] for peer in run.heard}
        return replace(fit, score=_total(seat, reports, 0), agreement=agreement)


def _race(seat: Seat, clusters: int) -> Talk[tuple[Run, dict[str, Matrix]]]:
    """The start that wins, and what `_open` found."""
    records = Records.at(seat)
    proposed, alone = yield from _open(seat, records, clusters)
    runs = [Run(seat, records, np.eye(clusters)[labels]) for labels in proposed.matrix.T]
    # At least one round is left for all the records.
    for _ in range(min(_RACE_ROUNDS, seat.plan.max_rounds - 1)):
        yield from _round(seat, runs, Note())
    best = _winner(runs) if runs[0].objective else 0
    return runs[int((yield Say(call=Note(numbers=(best,)))).call.numbers[0])], alone


def _open(seat: Seat, records: Records, clusters: int) -> Talk[tuple[Note, dict[str, Matrix]]]:
    """The starts and, at the target, what each site makes of the records alone."""
    plan = seat.plan
    heeded = plan.weights(plan.target)
    opening = starts.opening(records.points, plan.clusters[-1]) if seat.name in heeded else Note()
    reports = (yield Say(report=opening)).reports
    call, alone = Note(), {}
    if seat.is_target:
        own = np.zeros((len(seat.groups), records.points.shape[1]), np.float32)
        own[seat.present] = starts.half_whitened(records.points)
        rows = {seat.name: own} | {peer: reports[peer].matrix for peer in heeded}
        if clusters == plan.clusters[0] and _are_fewer(np.hstack(list(rows.values())), clusters):
            raise JobError(Reason.TOO_FEW_RECORDS)
        pictures = {site: starts.picture(each, clusters) for site, each in rows.items()}
        random = seat.random(clusters)
        call = starts.propose(list(pictures.values()), clusters, plan.starts, random)
        if heeded:
            alone = {site: starts.alone(each, clusters, random) for site, each in pictures.items()}
    return (yield Say(call=call)).call, alone


def _are_fewer(rows: Matrix, wanted: int) -> bool:
    """Whether there are fewer distinct rows than wanted. The first few usually settle it."""
    counts = (4 * wanted, len(rows))
    return all(len(np.unique(rows[:count].round(4), axis=0)) < wanted for count in counts)


def _round(seat: Seat, runs: list[Run], call: Note) -> Talk[Note]:
    """Advance every run. Returns the target's call."""
    notes, scores = zip(*(run.speak() for run in runs), strict=True)
    clusters = runs[0].u.shape[1]

    def by_run(partitions: Mapping[str, Note]) -> list[dict[str, Note]]:
        return [
            {peer: one_of(note, index, clusters) for peer, note in partitions.items()}
            for index in range(len(runs))
        ]

    def answers(heard: list[dict[str, Note]]) -> Note:
        turns = zip(runs, notes, heard, strict=True)
        return side_by_side([run.model.answer(seat, own, theirs) for run, own, theirs in turns])

    say = Say(report=_report(seat, *scores), call=call)
    if runs[0].has_listened:
        # The target's last partition is near enough to its next to save waiting for that.
        heard = yield replace(say, partition=answers([run.heard for run in runs]))
    else:
        heard = yield from in_turn(seat, lambda first: answers(by_run(first)), say)
    for index, (run, theirs) in enumerate(zip(runs, by_run(heard.partitions), strict=True)):
        if seat.is_target:
            run.judge(_total(seat, heard.reports, index))
        run.listen(theirs)
    return heard.call


def _winner(runs: list[Run]) -> int:
    """The best fit, with credit for agreeing with the others: a lone optimum is often a quirk."""
    labels = [run.u.argmax(axis=1) for run in runs]
    agreement = [np.mean([adjusted_rand(ours, each) for each in labels]) for ours in labels]
    gains = np.array([run.objective[-1] for run in runs])
    # Starts that agree on a split of noise gain nothing, and must not outvote one that does.
    return int(np.argmax(gains + np.clip(gains.max(), 0, _ACCORD) * np.array(agreement)))


def _report(seat: Seat, *scores: float) -> Note:
    heeded = seat.is_target or seat.name in seat.plan.weights(seat.plan.target)
    return Note(numbers=scores if heeded else ())


def _total(seat: Seat, reports: Mapping[str, Note], index: int) -> float:
    """The sites' scores per record, weighted by α and by the share of the records each holds."""
    return float(seat.present.mean()) * reports[seat.name].numbers[index] + sum(
        alpha * float(seat.held[peer].mean()) * reports[peer].numbers[index]
        for peer, alpha in seat.plan.weights(seat.name).items()
    )


def _has_settled(seat: Seat, run: Run) -> bool:
    """Whether the memberships have stopped moving, or the objective has stopped rising."""
    if not (seat.plan.tol and run.objective):
        return False
    tol = seat.plan.tol if seat.exact else max(seat.plan.tol, _ROUNDED_TOL)
    recent = run.objective[-1 - _PATIENCE :]
    return run.movement[-1] <= tol or (len(recent) > _PATIENCE and recent[-1] - recent[0] <= tol)
