"""Trial jobs inside one site, with stand-ins for the target. Nothing is sent or stored."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.plan import Plan, PublicKeys
from clearradius_site.blocks import single_threaded_blas, spans
from clearradius_site.disclosure import measure
from clearradius_site.methods import program
from clearradius_site.methods.interface import Heard, Seat
from clearradius_site.protocol.release import coarsened
from clearradius_site.summary.passes import evenly
from clearradius_site.summary.summary import ABSENT, Summary, View
from clearradius_site.tables import Table

_RECORDS = 4000
_COLUMNS = 300
_SITE, _TARGET = "site", "stand-in"
_STAND_INS, _BLENDS, _NOISE = 3, 4, 0.3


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
    plan = _plan(max(2, min(clusters, len(kept))))
    seat = Seat(plan, _SITE, view, groups.astype(np.int32), {})

    width = table.values.shape[1]
    columns = evenly(np.arange(width), _COLUMNS)
    places = summary.rows[records]
    rows = np.concatenate([table.rows(places[s])[:, columns] for s in spans(len(places), width)])
    firsts = np.unique(groups, return_index=True)[1]
    varied = np.bincount(groups, (rows != rows[firsts][groups]).any(axis=1)) > 0
    jobs = [_converse(seat, _stand_in(seat, number)) for number in range(_STAND_INS)]
    everyone = np.ones(len(records), bool)
    scores = [measure.disclosed(sent, everyone, rows) for sent, _ in jobs]
    notes, labels = jobs[int(np.argmax(scores))]
    return Rehearsal(
        labels=measure.predictability(measure.indicators(labels), rows),
        messages=max(scores),
        ceiling=measure.ceiling(groups, rows),
        clusters=plan.clusters[0],
        records=len(records),
        columns=len(columns),
        matrices=sum(note.matrices for note in notes if note.rows is not None),
        alike=float(1 - varied[groups].mean()),
    )


def _whole_groups(summary: Summary) -> NDArray[np.intp]:
    """A sample that keeps group mates together, since a known row helps to predict its mates."""
    groups, count = summary.groups, len(summary.views["joint"].means)
    step = max(1, min(-(-len(groups) // _RECORDS), count * summary.group_size // _RECORDS))
    return evenly(np.flatnonzero((groups != ABSENT) & (groups % step == 0)), _RECORDS).astype(int)


def _plan(clusters: int) -> Plan:
    keys = PublicKeys(signing="0" * 64, sealing="0" * 64)
    return Plan(
        purpose="rehearsal",
        tables=dict.fromkeys((_SITE, _TARGET), "main"),
        target=_TARGET,
        clusters=(clusters,),
        alpha=((0, 1), (1, 0)),
        job="0" * 32,
        analyst=_SITE,
        keys=dict.fromkeys((_SITE, _TARGET), keys),
    )


def _stand_in(seat: Seat, number: int) -> Seat:
    """A target that sees a few random blends of this site's coordinates, under noise."""
    points, random = seat.points(), seat.random(number)
    width = points.shape[1]
    blends = measure.standardised(points) @ random.standard_normal((width, _BLENDS))
    seen = measure.standardised(blends @ random.standard_normal((_BLENDS, width)))
    seen += _NOISE * random.standard_normal(seen.shape)
    view = View(seat.view.space, seen.astype(points.dtype), np.zeros((width, width)))
    everyone = np.arange(len(points), dtype=np.int32)
    return Seat(seat.plan, _TARGET, view, everyone, {_SITE: seat.present})


def _converse(site: Seat, target: Seat) -> tuple[list[Note], NDArray[np.intp]]:
    """The notes that the site would send, and the target's labels."""
    plan, sent = site.plan, []
    ours, theirs = program.run(site, None, None), program.run(target, None, None)
    said, answer = next(ours), next(theirs)
    while True:
        report, their_report, call = (
            coarsened(plan, note) for note in (said.report, answer.report, answer.call)
        )
        partition = coarsened(plan, said.partition)
        sent += [partition, report]
        with suppress(StopIteration):
            said = ours.send(Heard({_TARGET: coarsened(plan, answer.partition)}, {}, call))
        try:
            reports = {_SITE: report, _TARGET: their_report}
            answer = theirs.send(Heard({_SITE: partition}, reports, call))
        except StopIteration as stop:
            return sent, stop.value.fit.memberships(target).argmax(axis=1)
