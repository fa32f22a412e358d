"""Makes a table's summary. It depends on no job, so two jobs cannot be played off each other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.limits import MIN_GROUP_SIZE
from clearradius_shared.plan import MethodName
from clearradius_site.numerics.blocks import single_threaded_blas
from clearradius_site.numerics.sampling import evenly
from clearradius_site.summarise.ids import Ordered, id_order
from clearradius_site.summarise.passes import Spaces, each_alone, new_groups
from clearradius_site.summarise.spaces import fit_space
from clearradius_site.summarise.versions import next_version
from clearradius_site.summary.summary import ABSENT, Scale, Summary
from clearradius_site.tables import Table

_FIT_RECORDS = 20_000
_FIT_CELLS = 2**24


def summarise(
    table: Table,
    *,
    scale: Scale = "auto",
    group_size: int = MIN_GROUP_SIZE,
    previous: tuple[Summary, Table] | None = None,
    methods: Sequence[MethodName] = ("joint", "classic"),
    order: Ordered | None = None,
) -> Summary:
    """Group the table's records, keeping the groups of its `previous` version.

    A `group_size` of 1 gives the exact summary, in which every record is its own group.
    """
    digests, rows = order or id_order(table)
    present = table.present[rows]
    held = rows[present]
    draft = Summary(digests, rows, np.full(len(rows), ABSENT, np.int32), {}, group_size, scale)
    # Groups are always formed in the joint method's space.
    needed: set[MethodName] = {*methods, "joint"} if group_size > 1 else {*methods}

    def fit_spaces() -> Spaces:
        if len(held) < max(2, group_size):
            detail = f"{table.name} has {len(held)} records with values, too few to cluster."
            raise JobError(Reason.TOO_FEW_RECORDS, detail)
        count = min(_FIT_RECORDS, max(1000, _FIT_CELLS // table.values.shape[1]))
        sample = table.with_gaps(evenly(held, count))
        standardise = scale == "auto"
        return {name: fit_space(name, sample, table.encoding, standardise) for name in needed}

    with single_threaded_blas():
        if previous is not None:
            return next_version(draft, table, *previous, fit_spaces)
        spaces = fit_spaces()
        if group_size == 1:
            return each_alone(draft, table, spaces)
        draft.groups[present], views = new_groups(table, held, spaces, group_size)
        return replace(draft, views=views)


def ungrouped(summary: Summary, table: Table, method: MethodName | None = None) -> Summary:
    """The exact summary of a table, in the spaces of its grouped one."""
    spaces = {name: view.space for name, view in summary.views.items() if method in (None, name)}
    with single_threaded_blas():
        return each_alone(summary, table, spaces)
