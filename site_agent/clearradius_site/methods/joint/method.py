"""The joint method's search."""

import numpy as np

from clearradius_shared.codec import Note
from clearradius_shared.plan import Plan
from clearradius_site.methods.classic.alone import _spread_out
from clearradius_site.methods.clear_radius import squared_distances
from clearradius_site.methods.interface import Fit, Matrix, Say, Seat, Talk
from clearradius_site.methods.joint.model import JointModel, as_note, combined, from_note


def _kmeans(points: Matrix, clusters: int, random: np.random.Generator) -> Matrix:
    best = []
    for _ in range(4):
        means = _spread_out(points, clusters, random)
        for _ in range(12):
            squared = squared_distances(points, means)
            u = np.eye(clusters)[squared.argmin(axis=1)]
            means = u.T @ points / np.maximum(u.sum(axis=0), 1)[:, None]
        best.append((squared.min(axis=1).sum(), u))
    return min(best, key=lambda each: each[0])[1]


class Joint:
    closing_rounds = 1

    def sample_size(self, plan: Plan, records: int) -> int:
        return 20_000

    def search(self, seat: Seat, clusters: int) -> Talk[Fit]:
        plan, present, random = seat.plan, seat.present, seat.random(clusters)
        points, scatter = seat.points().astype(np.float64), seat.view.scatter

        def speak(u: Matrix) -> tuple[JointModel, Note]:
            model = JointModel.fitted(points[present], u[present], scatter)
            return model, as_note(-model.squared(points) / 2 * present[:, None], seat.exact)

        model, opening = speak(_kmeans(points, clusters, random))
        listened = [plan.target, *plan.weights(plan.target)]
        heard = yield Say(report=opening if seat.name in listened else Note())
        alone = {s: model.shares(heard.reports[s]) for s in listened if seat.is_target}
        call = Note()
        if seat.is_target:
            start = _kmeans(np.hstack(list(alone.values())), clusters, random)
            call = Note(start.argmax(axis=1)[:, None], levels=clusters)
        u = np.eye(clusters)[(yield Say(call=call)).call.matrix[:, 0]]
        movement: list[float] = []
        for rounds in range(1, plan.max_rounds + 1):
            model, note = speak(u)
            settled = bool(plan.tol and movement and (movement[-1] <= plan.tol or rounds > 12))
            heard = yield Say(partition=note, call=Note(numbers=(settled,)))
            before, u = u, combined(from_note(note), seat.weighted(heard.partitions))
            movement.append(float(np.abs(u - before).mean()))
            if heard.call.numbers[0]:
                return Fit(model, heard.partitions, alone, rounds, "converged", tuple(movement))
        return Fit(model, heard.partitions, alone, rounds, "max_rounds", tuple(movement))
