"""Trial jobs inside one site, with a stand-in for the other. Nothing is sent or stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.errors import JobError, Reason
from clearradius_shared.methods import DEFAULT_METHOD
from clearradius_shared.plan import JobRequest
from clearradius_site.disclosure import measure
from clearradius_site.jobs.course import Conclusion
from clearradius_site.numerics.blocks import single_threaded_blas, spans
from clearradius_site.numerics.sampling import evenly
from clearradius_site.protocol.machine import SiteMachine
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.ids import given_order
from clearradius_site.summary.summary import ABSENT, Summary
from clearradius_site.tables import Table, table_from_data

_RECORDS, _FEWEST_GROUPS = 4000, 50
_COLUMNS = 300
_SITE, _STAND_IN = "site", "stand-in"
# The stand-in's columns are mixed from this many blends of the site's coordinates.
_BLENDS, _STAND_IN_COLUMNS = 4, 10
# Each trial's target, and the stand-in's noise. A partner says more to a target that knows less.
_TRIALS = ((_STAND_IN, 0.3), (_STAND_IN, 3.0), (_SITE, 0.3))


class Driver(Protocol):
    """Runs a job in memory and returns the finished machines.

    It needs the coordinator's routing, which a site may not import, so the caller supplies it.
    """

    def __call__(
        self, request: JobRequest, summaries: Mapping[str, Summary], *, keep_sent: bool
    ) -> Mapping[str, SiteMachine]: ...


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
def rehearse(table: Table, summary: Summary, clusters: int, drive: Driver) -> Rehearsal:
    """Run the trial jobs on a sample of the table, and attack what the site sent in each."""
    sample = _sample(summary)
    groups = np.unique(sample.groups, return_inverse=True)[1]
    clusters = max(2, min(clusters, int(groups.max()) + 1))
    rows = _some_columns(table, sample.rows)
    trials = [_trial(drive, sample, clusters, target, noise) for target, noise in _TRIALS]
    scores = [measure.disclosed(sent, rows) for sent, _ in trials]
    sent, labels = trials[int(np.argmax(scores))]
    return Rehearsal(
        labels=measure.predictability(measure.indicators(labels), rows),
        messages=max(scores),
        ceiling=measure.ceiling(groups, rows),
        clusters=clusters,
        records=len(rows),
        columns=rows.shape[1],
        matrices=sum(matrix.matrices for matrix in sent),
        alike=_share_alike(groups, rows),
    )


def _sample(summary: Summary) -> Summary:
    """Sample whole groups, since a known row helps to predict the others in its group."""
    groups = summary.groups
    step = max(1, min(-(-len(groups) // _RECORDS), (int(groups.max()) + 1) // _FEWEST_GROUPS))
    records = evenly(np.flatnonzero((groups != ABSENT) & (groups % step == 0)), _RECORDS)
    digests, _ = given_order(np.arange(len(records)))
    return replace(summary, digests=digests, rows=summary.rows[records], groups=groups[records])


def _some_columns(table: Table, rows: NDArray[np.int32]) -> NDArray[Any]:
    width = table.values.shape[1]
    columns = evenly(np.arange(width), _COLUMNS)
    return np.concatenate([table.rows(rows[span])[:, columns] for span in spans(len(rows), width)])


def _trial(
    drive: Driver, sample: Summary, clusters: int, target: str, noise: float
) -> tuple[list[SentMatrix], NDArray[np.intp]]:
    """Run one job, and return what the site sent in it and the target's labels."""
    summaries = {_SITE: sample, _STAND_IN: _stand_in(sample, noise)}
    request = JobRequest.checked(
        purpose="Rehearsal",
        tables=dict.fromkeys(summaries, DEFAULT_TABLE),
        target=target,
        clusters=(clusters,),
        keep_unrelated=True,
    )
    try:
        machines = drive(request, summaries, keep_sent=True)
    except JobError as error:
        if error.reason != Reason.TOO_FEW_RECORDS:
            raise
        # A real job on so small a table would stop here too, before its first matrix.
        return [], np.zeros(len(sample.groups), np.intp)
    outcome = machines[target].outcome
    assert outcome is not None and isinstance(outcome.conclusion, Conclusion)
    return machines[_SITE].sent, outcome.conclusion.labels()


def _stand_in(sample: Summary, noise: float) -> Summary:
    """Make a site that sees a few random blends of this one's coordinates, under noise."""
    points, random = sample.grouping_view.means[sample.groups], np.random.default_rng(0)
    blends = measure.standardised(points) @ random.standard_normal((points.shape[1], _BLENDS))
    seen = measure.standardised(blends @ random.standard_normal((_BLENDS, _STAND_IN_COLUMNS)))
    seen += noise * random.standard_normal(seen.shape)
    table, order = table_from_data(seen, name=_STAND_IN), given_order(np.arange(len(seen)))
    return summarise(table, methods=(DEFAULT_METHOD,), order=order)


def _share_alike(groups: NDArray[np.intp], rows: NDArray[Any]) -> float:
    firsts = np.unique(groups, return_index=True)[1]
    varied = np.bincount(groups, (rows != rows[firsts][groups]).any(axis=1)) > 0
    return float(1 - varied[groups].mean())
