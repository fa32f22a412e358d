"""Makes a table's summary. It depends on no job, so two jobs cannot be played off each other."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.methods import GROUPING_METHOD, METHODS, MethodName
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.numerics.sampling import Indices, evenly
from clearradius_site.summarise.ids import Ordered, id_order
from clearradius_site.summarise.passes import Spaces, each_alone, new_groups
from clearradius_site.summarise.spaces import fit_space
from clearradius_site.summary.summary import ABSENT, Scale, Summary
from clearradius_site.tables import Table

_FIT_RECORDS = 20_000
_FIT_CELLS = 2**24
# A sample's mean and the groups' means together give the sum of the records outside the sample.
# So a table that is not this much larger than a sample is used whole.
_NEARLY_ALL = 1.1


@single_threaded_blas()
def summarise(
    table: Table,
    *,
    scale: Scale = "auto",
    group_size: int = MIN_GROUP_SIZE,
    methods: Sequence[MethodName] = tuple(METHODS),
    order: Ordered | None = None,
    spaces: Spaces | None = None,
) -> Summary:
    """Group records that have never been averaged, in new spaces unless `spaces` are given.

    A `group_size` of 1 gives the exact summary, in which every record is its own group. A table
    without features can only describe, so its summary lists the records and has no means.
    """
    records = start_summary(table, scale, group_size, order)
    if not table.has_features:
        return replace(records, groups=np.zeros_like(records.groups))
    sample = fitting_rows(table, records)
    spaces = spaces or fit_spaces(table, sample, scale, {*methods, GROUPING_METHOD})
    if group_size == 1:
        return each_alone(records, table, spaces)
    present = table.present[records.rows]
    records.groups[present], views = new_groups(table, records.rows[present], spaces, group_size)
    return replace(records, views=views)


def start_summary(
    table: Table, scale: Scale, group_size: int, order: Ordered | None = None
) -> Summary:
    """Start a summary that lists the table's records and has no groups yet."""
    digests, rows = order or id_order(table)
    return Summary(digests, rows, np.full(len(rows), ABSENT, np.int32), {}, group_size, scale)


def fit_records(table: Table) -> int:
    """Return the size of the sample that a space is fitted to."""
    return min(_FIT_RECORDS, max(1000, _FIT_CELLS // table.values.shape[1]))


def fitting_rows(table: Table, records: Summary) -> Indices:
    """Sample the rows that have values, of which there must be enough for a group."""
    held, count = records.rows[table.present[records.rows]], fit_records(table)
    if len(held) < max(2, records.group_size):
        detail = f"{table.name} has {len(held)} records with values, too few to cluster."
        raise JobError(Reason.TOO_FEW_RECORDS, detail)
    return held if len(held) < _NEARLY_ALL * count else evenly(held, count)


def fit_spaces(table: Table, rows: Indices, scale: Scale, methods: Iterable[MethodName]) -> Spaces:
    sample = table.with_gaps(rows)
    return {name: fit_space(name, sample, table.encoding, scale == "auto") for name in methods}


def ungrouped(summary: Summary, table: Table, method: MethodName | None = None) -> Summary:
    """Return the exact summary of a table, in the spaces of its grouped one."""
    needed = {method, GROUPING_METHOD} if method else summary.views.keys()
    spaces = {name: view.space for name, view in summary.views.items() if name in needed}
    with single_threaded_blas():
        return each_alone(summary, table, spaces)
