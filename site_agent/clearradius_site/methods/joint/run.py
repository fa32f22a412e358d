"""One start, as one site follows it from round to round."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.comparing import adjusted_rand
from clearradius_site.methods.interface import Matrix, Seat
from clearradius_site.methods.joint.evidence import as_note, combined
from clearradius_site.methods.joint.model import JointModel, Records
from clearradius_site.methods.subsets import widened


class Run:
    model: JointModel
    _evidence: Matrix

    def __init__(self, seat: Seat, records: Records, u: Matrix) -> None:
        """A zero row of `u` leaves that record out of the first fit."""
        self._seat, self._records = seat, records
        self._present = slice(None) if seat.present.all() else seat.present
        self.u: Matrix = np.asfortranarray(u, np.float32)
        self._partial = not u.any(axis=1).all()
        self.heard: dict[str, Note] = {}
        self.has_listened = False
        self.movement: list[float] = []
        self.objective: list[float] = []
        """At the target: each round's log-likelihood per record above that of one Gaussian."""

    def widened(self, seat: Seat, kept: NDArray[np.intp]) -> "Run":
        """This run, carried on from the `kept` records of `seat` to all of them."""
        run = Run(seat, Records.at(seat), widened(self.u, kept, len(seat.groups)))
        run.movement = self.movement
        return run

    def structure(self) -> float:
        return self._records.structure(self.u[self._present])

    def agreement(self) -> float:
        """Between the site's own evidence and the memberships. What it sends would overstate it."""
        own, together = (each[self._present].argmax(axis=1) for each in (self._evidence, self.u))
        return adjusted_rand(own, together)

    def speak(self) -> tuple[Note, float]:
        """Fit the site's clusters to the memberships. Returns its evidence, and its score."""
        u, records = self.u[self._present], self._records
        if self._partial:
            known = u.any(axis=1)
            self.model = replace(records, points=records.points[known]).fit(u[known])[0]
            squared = self.model.squared(records.points)
        else:
            self.model, squared = records.fit(u)
        evidence = self.model.evidence(squared)
        self._evidence = np.zeros_like(self.u)
        self._evidence[self._present] = evidence
        score = float((u * evidence).sum()) / max(1, len(u)) - records.baseline
        return as_note(self._evidence, self._seat.exact), score

    def judge(self, scores: float) -> None:
        """Add to the sites' weighted scores the terms that belong to no site."""
        surprise = self.u * self.model.weighted(-np.log(self.u + 1e-30))
        if not self._partial:
            self.objective.append(scores + float(surprise.sum()) / len(self.u))

    def listen(self, heard: dict[str, Note]) -> None:
        u = combined(self.model.weighted(self._evidence), self._seat.weighted(heard))
        moved = np.abs(u - self.u).sum(axis=1)[self.u.any(axis=1)]
        self.movement.append(float(moved.sum()) / max(1, 2 * len(moved)))
        self.heard, self.u = heard, u
        self.has_listened, self._partial = True, False
