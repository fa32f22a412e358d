"""Trial jobs inside one site, with a stand-in for the other. Nothing is sent or stored."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.plan import Plan, PublicKeys
from clearradius_site.disclosure import measure
from clearradius_site.jobs import course
from clearradius_site.methods.interface import Heard, Seat
from clearradius_site.numerics.blocks import single_threaded_blas, spans
from clearradius_site.numerics.sampling import evenly
from clearradius_site.protocol.rounding import coarsened
from clearradius_site.summary.summary import ABSENT, Summary, View
from clearradius_site.tables import Table

_RECORDS, _FEWEST_GROUPS = 4000, 50
_COLUMNS = 300
_SITE, _STAND_IN = "site", "stand-in"
_BLENDS = 4
# Each trial's target, and the stand-in's noise. A partner says more to a target that knows less.
_TRIALS = ((_STAND_IN, 0.3), (_STAND_IN, 3.0), (_SITE, 0.3))


@dataclass(frozen=True)
class Rehearsal:
    """The trial job that disclosed most. The first three figures are R², as in `measure`."""

    labels: float
    messages: float
    ceiling: float
    clusters: int
    records: int
    columns: int
    matrices: int
    alike: float
    """The share of records whose group holds only equal rows, so that its mean is the row."""


@single_threaded_blas()
def rehearse(table: Table, summary: Summary, clusters: int) -> Rehearsal:
    records = _whole_groups(summary)
    kept, groups = np.unique(summary.groups[records], return_inverse=True)
    view = summary.views["joint"]
    view = replace(view, means=view.means[kept])
    clusters = max(2, min(clusters, len(kept)))

    width = table.values.shape[1]
    columns = evenly(np.arange(width), _COLUMNS)
    places = summary.rows[records]
    rows = np.concatenate([table.rows(places[s])[:, columns] for s in spans(len(places), width)])
    firsts = np.unique(groups, return_index=True)[1]
    varied = np.bincount(groups, (rows != rows[firsts][groups]).any(axis=1)) > 0
    everyone, jobs = np.ones(len(records), bool), []
    for target, noise in _TRIALS:
        held = {_STAND_IN: everyone} if target == _SITE else {}
        seat = Seat(_plan(clusters, target), _SITE, view, groups.astype(np.int32), held)
        jobs.append(_converse(seat, _stand_in(seat, noise)))
    scores = [measure.disclosed(sent, everyone, rows) for sent, _ in jobs]
    notes, labels = jobs[int(np.argmax(scores))]
    return Rehearsal(
        labels=measure.predictability(measure.indicators(labels), rows),
        messages=max(scores),
        ceiling=measure.ceiling(groups, rows),
        clusters=clusters,
        records=len(records),
        columns=len(columns),
        matrices=sum(note.matrices for note in notes if note.rows is not None),
        alike=float(1 - varied[groups].mean()),
    )


def _whole_groups(summary: Summary) -> NDArray[np.intp]:
    """A sample that keeps group mates together, since a known row helps to predict its mates."""
    groups, count = summary.groups, len(summary.views["joint"].means)
    step = max(1, min(-(-len(groups) // _RECORDS), count // _FEWEST_GROUPS))
    return evenly(np.flatnonzero((groups != ABSENT) & (groups % step == 0)), _RECORDS).astype(int)


def _plan(clusters: int, target: str) -> Plan:
    keys = PublicKeys(signing="0" * 64, sealing="0" * 64)
    return Plan(
        purpose="rehearsal",
        tables=dict.fromkeys((_SITE, _STAND_IN), "main"),
        target=target,
        clusters=(clusters,),
        alpha=((0, 1), (1, 0)),
        job="0" * 32,
        analyst=_SITE,
        keys=dict.fromkeys((_SITE, _STAND_IN), keys),
    )


def _stand_in(seat: Seat, noise: float) -> Seat:
    """A site that sees a few random blends of this one's coordinates, under noise."""
    points, random = seat.points(), seat.random()
    width = points.shape[1]
    blends = measure.standardised(points) @ random.standard_normal((width, _BLENDS))
    seen = measure.standardised(blends @ random.standard_normal((_BLENDS, width)))
    seen += noise * random.standard_normal(seen.shape)
    view = View(seat.view.space, seen.astype(points.dtype), np.zeros((width, width)))
    everyone = np.arange(len(points), dtype=np.int32)
    held = {} if seat.is_target else {_SITE: seat.present}
    return Seat(seat.plan, _STAND_IN, view, everyone, held)


def _converse(site: Seat, stand_in: Seat) -> tuple[list[Note], NDArray[np.intp]]:
    """The notes that the site would send, and the target's labels."""
    partner, target = (stand_in, site) if site.is_target else (site, stand_in)
    plan, sent = site.plan, []
    answering, leading = course.run(partner, None, None), course.run(target, None, None)
    answer, lead = next(answering), next(leading)
    while True:
        theirs, report, own, own_report, call = (
            coarsened(plan, note)
            for note in (answer.partition, answer.report, lead.partition, lead.report, lead.call)
        )
        sent += [own, call] if site.is_target else [theirs, report]
        with suppress(StopIteration):
            answer = answering.send(Heard({target.name: own}, {}, call))
        try:
            reports = {partner.name: report, target.name: own_report}
            lead = leading.send(Heard({partner.name: theirs}, reports, call))
        except StopIteration as stop:
            return sent, stop.value.fit.memberships(target).argmax(axis=1)
