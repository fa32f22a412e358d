"""Turns the outcome of the protocol into a site's own result.

This is the only time that a job reads exact rows, and it comes after the last message.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearradius_site.jobs.course import Conclusion
from clearradius_site.jobs.finish import Grading, Source, finish
from clearradius_site.jobs.result import Findings, Result, Traffic, Verdict
from clearradius_site.jobs.stability import stability
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.methods.interface import Model, peers_of
from clearradius_site.methods.messages import FinalLabels
from clearradius_site.numerics.blocks import single_threaded_blas, spans
from clearradius_site.numerics.sampling import evenly
from clearradius_site.protocol.machine import Outcome
from clearradius_site.summarise.treatments import columns_by_treatment
from clearradius_site.summary.space import Scaled, Space
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table

_DRAWN_RECORDS = 2000
_POLISHED_RECORDS = 10_000
_POOR_OVERLAP = 0.5


@single_threaded_blas()
def conclude(outcome: Outcome, summary: Summary, table: Table) -> tuple[Result, StoredModel]:
    """Make the result and the model of a site whose columns took part in the job."""
    found, rows = outcome.conclusion, summary.rows[outcome.records]
    assert isinstance(found, Conclusion)
    site, fit = found.site, found.fit
    source = Source(
        lambda blocks: table.blocks([rows[block] for block in blocks]),
        table.values.shape[1],
        site.view.space,
    )
    model, grading = _graded(found, source, is_grouped=summary.group_size > 1)
    layout = grading.layout
    if found.shared_labels:
        layout = replace(layout, order=np.array(found.shared_labels.order))
    order = layout.order
    labels = np.argsort(order).astype(np.int16)[grading.labels]
    labels = found.shared_labels.labels if found.shared_labels else labels

    jaccard: tuple[float, ...] = ()
    agreement = np.zeros(0, np.float32)
    if fit.refits:
        jaccard, agreement = stability(labels, fit.refits, len(order))
    linked = {site.name: len(rows)} | {name: int(mask.sum()) for name, mask in site.held.items()}
    findings = Findings(
        **_job_facts(outcome, summary),
        clusters=len(order),
        treatments=columns_by_treatment(site.view.space, table.encoding, summary.scale),
        components=components_used(site.view.space, model),
        rounds=fit.rounds,
        stopped=fit.stopped,
        movement=fit.movement,
        radii=layout.radii[order].tolist(),
        linked=linked,
        selection=found.selection,
        jaccard=jaccard,
        contributions=dict(found.contributions),
        verdict=found.verdict,
        link_checks=dict(found.link_checks),
        warnings=_poor_overlaps(outcome, linked, len(rows)),
    )

    covered, back = _table_order(rows, len(summary.rows))
    place = np.empty_like(back)
    place[back] = np.arange(len(back), dtype=np.int32)
    # In place, one cluster or block at a time, because the memberships may fill most of memory.
    memberships = grading.memberships.copy() if found.shared_grading else grading.memberships
    for cluster in memberships:
        cluster[:] = cluster[back]
    for span in spans(len(back), len(order)):
        memberships[:, span] = memberships[order, span]
    by_place = np.argsort(place[grading.fuzzy])
    drawn = evenly(np.flatnonzero(site.present), _DRAWN_RECORDS)
    held = np.empty((len(back), len(site.held)), bool)
    for column, mask in enumerate(site.held.values()):
        held[:, column] = mask[back]
    result = Result(
        findings=findings,
        records=covered,
        memberships=memberships.T,
        labels=labels[back],
        tiers=grading.tiers[back],
        fuzzy=place[grading.fuzzy[by_place]].astype(np.intp),
        fuzzy_memberships=grading.fuzzy_memberships[by_place][:, order],
        far=grading.far[back] | table.wild[covered],
        held=held,
        agreement=agreement[back] if len(agreement) else agreement,
        view_rows=place[drawn].astype(np.intp),
        view=model.coordinates(source.points(drawn)).astype(np.float64),
        prototypes=model.prototypes[order].astype(np.float64),
    )
    space, left_out = site.view.fingerprint, site.left_out
    return result, StoredModel(site.plan, space, fit.model, layout, model, found.verdict, left_out)


def partner_model(outcome: Outcome, target: StoredModel) -> StoredModel:
    """Make a partner's stored model without a pass over its rows, for a simulation."""
    found = outcome.conclusion
    assert isinstance(found, Conclusion)
    model = found.fit.model
    return replace(target, space=found.site.view.fingerprint, model=model, polished=model)


def components_used(space: Space, model: Model) -> int:
    """Count the principal components that a model uses: 0 if its space keeps the columns."""
    return 0 if isinstance(space, Scaled) else int(model.prototypes.shape[1])


def _graded(found: Conclusion, source: Source, is_grouped: bool) -> tuple[Model, Grading]:
    """Choose the model that the site's own result comes from, and apply it to the exact rows."""
    site, model, earlier = found.site, found.fit.model, found.earlier
    if found.shared_grading:
        return model, found.shared_grading
    peers = site.peers(found.fit.partitions)
    if earlier:
        return earlier.polished, finish(site, earlier.polished, peers, source, earlier.layout)
    if is_grouped:
        some = evenly(np.flatnonzero(site.present), _POLISHED_RECORDS)
        model = model.polished(source.points(some), site.view, peers_of(peers, some))
    return model, finish(site, model, peers, source)


def conclude_describing(outcome: Outcome, summary: Summary) -> Result:
    """Make the result of a site that only describes, and so knows only each record's cluster."""
    shared = outcome.conclusion
    assert isinstance(shared, FinalLabels)
    covered, back = _table_order(summary.rows[outcome.records], len(summary.rows))
    count, clusters, labels = len(back), len(shared.order), shared.labels[back]
    findings = Findings(
        **_job_facts(outcome, summary),
        clusters=clusters,
        rounds=0,
        stopped="assigned",
        movement=(),
        radii=(0,) * clusters,
        linked={outcome.site: count},
        verdict=Verdict(distinct=shared.verdict[0], z=shared.verdict[1])
        if shared.verdict
        else None,
    )
    return Result(
        findings=findings,
        records=covered,
        memberships=np.eye(clusters, dtype=np.float32)[labels],
        labels=labels,
        tiers=np.zeros(count, np.int8),
        fuzzy=np.zeros(0, np.intp),
        fuzzy_memberships=np.zeros((0, clusters)),
        far=np.zeros(count, bool),
        held=np.zeros((count, 0), bool),
        agreement=np.zeros(0, np.float32),
        view_rows=np.zeros(0, np.intp),
        view=np.zeros((0, 0)),
        prototypes=np.zeros((clusters, 0)),
    )


def _job_facts(outcome: Outcome, summary: Summary) -> dict[str, Any]:
    """Collect the findings that every site has, whatever its part in the job."""
    return {
        "plan": outcome.plan,
        "site": outcome.site,
        "linkage": outcome.linkage,
        "bytes_sent": outcome.bytes_sent,
        "released": _totals(outcome.traffic),
        "group_size": summary.group_size,
    }


def _table_order(rows: NDArray[np.int32], size: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Sort the given rows of a table, and say where each was among `rows`."""
    record_at = np.full(size, -1, np.int32)
    record_at[rows] = np.arange(len(rows), dtype=np.int32)
    covered = np.flatnonzero(record_at >= 0).astype(np.int32)
    return covered, record_at[covered]


def _poor_overlaps(outcome: Outcome, linked: dict[str, int], records: int) -> tuple[str, ...]:
    by_person = [name for name, link in outcome.linkage.items() if link.by == "person"]
    return tuple(
        f"'{name}' holds only {count:,} of the target's {records:,} records. If it should hold "
        "more, check "
        + ("the columns under [link]." if name in by_person else "that both spell their IDs alike.")
        for name, count in linked.items()
        if count < _POOR_OVERLAP * records
    )


def _totals(traffic: Sequence[Traffic]) -> tuple[Traffic, ...]:
    kinds = dict.fromkeys((each.what, each.readable_by) for each in traffic)
    return tuple(
        Traffic(
            what=what,
            readable_by=readers,
            messages=sum(each.messages for each in traffic if each.what == what),
            matrices=sum(each.matrices for each in traffic if each.what == what),
            size=sum(each.size for each in traffic if each.what == what),
        )
        for what, readers in kinds
    )
