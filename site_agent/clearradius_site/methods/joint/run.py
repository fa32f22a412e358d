"""One start, as one site follows it from round to round."""

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.interface import Matrix, Seat
from clearradius_site.methods.joint.evidence import as_note, combined
from clearradius_site.methods.joint.model import JointModel, Records


class Run:
    model: JointModel
    heard: dict[str, Note]
    _evidence: Matrix

    def __init__(
        self, seat: Seat, records: Records, labels: NDArray[np.integer], clusters: int
    ) -> None:
        """`labels` count from 1, and 0 leaves a record out of the first fit."""
        self._seat, self._records = seat, records
        self._present = slice(None) if seat.present.all() else seat.present
        self._labelled = labels[self._present] > 0
        self.u: Matrix = (labels == np.arange(1, clusters + 1)[:, None]).T.astype(np.float32)
        self.movement: list[float] = []
        self.objective: list[float] = []
        """At the target: the log-likelihood per record, up to a constant, in each round."""

    @property
    def own_memberships(self) -> Matrix:
        """Those of the records that have values at this site."""
        return self.u[self._present]

    def speak(self) -> tuple[Note, float]:
        """Fit the site's clusters to the memberships. Returns its evidence, and its score."""
        u, records = self.own_memberships, self._records
        if self.movement or self._labelled.all():
            self.model, squared = records.fit(u)
        else:
            labelled = Records.of(records.points[self._labelled], records.scatter, records.least)
            self.model = labelled.fit(u[self._labelled])[0]
            squared = self.model.squared(records.points)
        evidence = self.model.evidence(squared)
        self._evidence = np.zeros_like(self.u)
        self._evidence[self._present] = evidence
        score = float((u * evidence).sum()) / max(1, len(u))
        return as_note(self._evidence, self._seat.exact), score

    def judge(self, scores: float) -> None:
        """Add to the sites' weighted scores the terms that belong to no site."""
        surprise = self.u * self.model.weighted(-np.log(self.u + 1e-30))
        self.objective.append(scores + float(surprise.sum()) / len(self.u))

    def listen(self, heard: dict[str, Note]) -> None:
        u = combined(self.model.weighted(self._evidence), self._seat.weighted(heard))
        self.movement.append(float(np.abs(u - self.u).sum()) / max(1, 2 * len(u)))
        self.heard, self.u = heard, u
