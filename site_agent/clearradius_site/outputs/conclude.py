"""Turns the outcome of the protocol into a site's own result.

This is the only time that a job reads exact rows, and it comes after the last message.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearradius_site.jobs.finish import Source, finish
from clearradius_site.jobs.result import Findings, Release, Result
from clearradius_site.jobs.stability import stability
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.interface import rows_of
from clearradius_site.methods.joint.model import JointModel
from clearradius_site.numerics.blocks import single_threaded_blas, spans
from clearradius_site.numerics.sampling import evenly
from clearradius_site.protocol.machine import Outcome
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

_DRAWN_RECORDS = 2000
_POLISHED_RECORDS = 10_000
_POOR_OVERLAP = 0.5


@single_threaded_blas()
def conclude(outcome: Outcome, summary: Summary, table: Table) -> tuple[Result, StoredModel]:
    seat, verdict = outcome.clustering.seat, outcome.clustering.verdict
    fit, plan = verdict.fit, seat.plan
    rows = summary.rows[outcome.records]
    source = Source(
        lambda blocks: table.blocks([rows[block] for block in blocks]),
        table.values.shape[1],
        seat.view.space,
    )
    peers = seat.weighted(fit.partitions)
    model = fit.model if verdict.shared else verdict.polished or fit.model
    if isinstance(model, JointModel) and not (verdict.shared or verdict.bearings or seat.exact):
        some = evenly(np.flatnonzero(seat.present), _POLISHED_RECORDS)
        model = model.polished(source.points(some), seat.view.space, rows_of(peers, some))
    final = verdict.shared or finish(seat, model, peers, source, verdict.bearings)
    bearings = final.bearings
    if verdict.order is not None:
        bearings = replace(bearings, order=verdict.order)
    order = bearings.order
    numbers = np.argsort(order).astype(np.int16)
    labels = numbers[final.labels] if verdict.labels is None else verdict.labels

    jaccard: tuple[float, ...] = ()
    agreement = np.zeros(0, np.float32)
    if verdict.refits:
        jaccard, agreement = stability(labels, verdict.refits, len(order))
    linked = {seat.name: len(rows)} | {name: int(mask.sum()) for name, mask in seat.held.items()}
    findings = Findings(
        plan=plan,
        site=seat.name,
        clusters=len(order),
        rounds=fit.rounds,
        stopped=fit.stopped,
        movement=fit.movement,
        radii=bearings.radii[order].tolist(),
        linked=linked,
        linkage=outcome.linkage,
        bytes_sent=outcome.bytes_sent,
        released=_totals(outcome.released),
        group_size=summary.group_size,
        selection=verdict.selection,
        jaccard=jaccard,
        contributions=verdict.contributions,
        warnings=tuple(
            f"'{name}' holds only {count:,} of the target's {len(rows):,} records. If it should "
            "hold more, check that both spell their IDs alike."
            for name, count in linked.items()
            if count < _POOR_OVERLAP * len(rows)
        ),
    )

    # From ID order back to the table's order.
    record_at = np.full(len(summary.rows), -1, np.int32)
    record_at[rows] = np.arange(len(rows), dtype=np.int32)
    covered = np.flatnonzero(record_at >= 0).astype(np.int32)
    back = record_at[covered]
    del record_at
    place = np.empty_like(back)
    place[back] = np.arange(len(back), dtype=np.int32)
    memberships = final.memberships.copy() if verdict.shared else final.memberships
    for cluster in memberships:
        cluster[:] = cluster[back]
    for span in spans(len(back), len(order)):
        memberships[:, span] = memberships[order, span]
    by_place = np.argsort(place[final.fuzzy])
    drawn = evenly(np.flatnonzero(seat.present), _DRAWN_RECORDS)
    held = np.empty((len(back), len(seat.held)), bool)
    for column, mask in enumerate(seat.held.values()):
        held[:, column] = mask[back]
    result = Result(
        findings=findings,
        records=covered,
        memberships=memberships.T,
        labels=labels[back],
        tiers=final.tiers[back],
        fuzzy=place[final.fuzzy[by_place]].astype(np.intp),
        fuzzy_memberships=final.fuzzy_memberships[by_place][:, order],
        far=final.far[back] | table.wild[covered],
        held=held,
        agreement=agreement[back] if len(agreement) else agreement,
        view_rows=place[drawn].astype(np.intp),
        view=model.coordinates(source.points(drawn)).astype(np.float64),
        prototypes=model.prototypes[order].astype(np.float64),
    )
    return result, StoredModel(plan, seat.view.fingerprint, fit.model, bearings, model)


def _totals(releases: Sequence[Release]) -> tuple[Release, ...]:
    kinds = dict.fromkeys((release.what, release.readable_by) for release in releases)
    return tuple(
        Release(
            what=what,
            readable_by=readers,
            messages=sum(each.messages for each in releases if each.what == what),
            matrices=sum(each.matrices for each in releases if each.what == what),
            size=sum(each.size for each in releases if each.what == what),
        )
        for what, readers in kinds
    )
