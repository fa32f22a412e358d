"""Refits on subsamples, to see which clusters and records keep their places."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.codec import Note
from clearradius_site.methods.comparing import Labels, cross_table
from clearradius_site.methods.interface import Method, Say, Seat, Talk
from clearradius_site.methods.subsets import among

_DRAWN = 0.8
_SALT = 0x57AB


@dataclass(frozen=True)
class Refit:
    records: NDArray[np.intp]
    labels: Labels


def refit(method: Method, seat: Seat, clusters: int) -> Talk[list[Refit]]:
    """The plan's number of whole searches, each on records that the target draws."""
    records, refits = len(seat.groups), []
    for number in range(seat.plan.stability):
        drawn = seat.random(_SALT, number).permutation(records) < max(clusters, _DRAWN * records)
        heard = yield Say(call=Note(drawn[:, None], levels=2, matrices=0))
        kept = np.flatnonzero(heard.call.matrix)
        fewer = seat.only(kept)
        fit = yield from among(method.search(fewer, clusters), kept, records)
        refits.append(Refit(kept, fit.memberships(fewer).argmax(axis=1)))
    return refits


def stability(
    labels: Labels, refits: Sequence[Refit], clusters: int
) -> tuple[tuple[float, ...], NDArray[np.float32]]:
    """Per cluster, the mean Jaccard index with its best match in each refit (Hennig's measure).

    Per record, the share of the refits that drew it in which it was in that match; NaN if none did.
    """
    jaccard = np.zeros(clusters)
    drawn, stayed = np.zeros((2, len(labels)), np.float32)
    for each in refits:
        ours = labels[each.records]
        both = cross_table(ours, each.labels, clusters)
        either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
        overlap = both / np.maximum(either, 1)
        jaccard += overlap.max(axis=1) / len(refits)
        drawn[each.records] += 1
        stayed[each.records] += each.labels == overlap.argmax(axis=1)[ours]
    agreement = np.divide(stayed, drawn, out=np.full_like(drawn, np.nan), where=drawn > 0)
    return tuple(jaccard.tolist()), agreement
