"""A partner describes a record only where that could change the target's mind.

Where it merely bears the target out, it sends the usual row of the cluster, which says no more
than the record's label will. To know where that is, it hears the target first.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_shared.errors import JobError, Reason
from clearradius_site.methods.interface import Heard, Matrix, Say, Seat, Talk
from clearradius_site.methods.joint.evidence import from_note, rounded
from clearradius_site.numerics.compiled import kernel

Cells = NDArray[np.uint8]
_SURE = 0.95
_MILD_DOUBT = 1
"""The highest level of its own that a partner passes over in the target's favourite cluster."""


def in_turn(seat: Seat, speak: Callable[[Mapping[str, Note]], Note], say: Say) -> Talk[Heard]:
    """A round in two steps: the target's partition, then the partners' answers to it."""
    if seat.exact:
        return (yield replace(say, partition=speak({})))
    first = yield Say(speak({}) if seat.is_target else Note(), everyone=say.everyone)
    lead = {peer: note for peer, note in first.partitions.items() if peer == seat.plan.target}
    heard = yield replace(say, partition=Note() if seat.is_target else speak(lead))
    return replace(heard, partitions=heard.partitions | lead)


def discreet(
    seat: Seat, own: Note, heard: Mapping[str, Note], weights: Matrix, at_prototypes: Matrix
) -> Note:
    """What to send of the `own` evidence. `at_prototypes` has a row of evidence per cluster."""
    plan = seat.plan
    if seat.exact or plan.target not in heard:
        return own
    lead = heard[plan.target]
    if (lead.matrix.shape, lead.levels) != (own.matrix.shape, own.levels):
        raise JobError(Reason.MALFORMED)
    alpha = plan.weights(plan.target).get(seat.name, 0.0)
    cells, usual = np.array(own.matrix, order="C"), rounded(at_prototypes, own.numbers[0])
    leads, usual = np.ascontiguousarray(lead.matrix), np.ascontiguousarray(usual)
    _pass_over(cells, leads, _odds(own, alpha), _odds(lead, 1), weights, usual)
    return replace(own, rows=cells)


def _odds(note: Note, alpha: float) -> Matrix:
    """What each level multiplies a cluster's odds by."""
    levels = replace(note, rows=np.arange(note.levels))
    return np.exp(from_note(levels, alpha), dtype=np.float64)


@kernel
def _pass_over(
    cells: Cells, leads: Cells, own_odds: Matrix, lead_odds: Matrix, weights: Matrix, usual: Cells
) -> None:
    for record in range(len(cells)):
        favourite, most, total = 0, 0.0, 0.0
        for cluster in range(len(weights)):
            alone = weights[cluster] * lead_odds[leads[record, cluster]]
            total += alone * own_odds[cells[record, cluster]]
            if alone > most:
                favourite, most = cluster, alone
        doubt = cells[record, favourite]
        if doubt <= _MILD_DOUBT and most * own_odds[doubt] > _SURE * total:
            for cluster in range(len(weights)):
                cells[record, cluster] = usual[favourite, cluster]
