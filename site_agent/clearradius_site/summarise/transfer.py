"""Places a separate cohort in the space of the table on which a model was fitted.

The cohort keeps its own groups, and their new means are worked out from their old ones. So nothing
is averaged afresh, and a job on the cohort can tell no more than its own summary holds.
"""

from dataclasses import replace

import numpy as np

from clearradius_shared.errors import JobError, Reason
from clearradius_shared.methods import MethodName
from clearradius_site.numerics.blocks import spans
from clearradius_site.summary.space import Rows, Scaled
from clearradius_site.summary.summary import Summary, View
from clearradius_site.tables import Encoding, Feature, Table


def transferred(
    table: Table, summary: Summary, encoding: Encoding, method: MethodName, view: View
) -> tuple[Table, Summary]:
    """Return a cohort's table in the model's `encoding`, and its summary in the model's `view`."""
    _check_columns(table, encoding)
    means = view.space.place(_recoded(_mean_rows(summary), table.encoding, encoding))
    blocks = spans(*table.values.shape)
    values = np.vstack(
        [_recoded(table.with_gaps(rows), table.encoding, encoding) for rows in blocks]
    )
    wild = np.abs(values) * encoding.units > [feature.reach for feature in encoding.features]
    values[wild] = np.nan
    recoded = replace(
        table,
        values=values,
        wild=table.wild | wild.any(axis=1),
        encoding=encoding,
        complete=not np.isnan(values).any(),
    )
    return recoded, replace(summary, views={method: replace(view, means=means)})


def _check_columns(table: Table, encoding: Encoding) -> None:
    """Refuse a cohort that lacks a column or reads it differently. An unusable one is blank."""
    held = {note.name for note in table.notes}
    is_category = {each.column: each.kind == "category" for each in table.encoding.features}
    for feature in encoding.features:
        name, wanted = feature.column, feature.kind == "category"
        same_ranks = table.encoding.ordinals.get(name) == encoding.ordinals.get(name)
        if name not in held:
            raise JobError(Reason.NO_MODEL, f"{table.name} lacks the model's column '{name}'.")
        if name in is_category and (is_category[name] != wanted or not same_ranks):
            raise JobError(
                Reason.NO_MODEL,
                f"{table.name} reads the column '{name}' differently from the model's table; "
                "give it the same type under [types] in both descriptions.",
            )


def _mean_rows(summary: Summary) -> Rows:
    """Recover each group's mean row from the view whose space only shifts and scales it."""
    view = summary.scaled_view
    assert view and isinstance(view.space, Scaled)
    space, means = view.space, view.means
    factor = np.where(space.factor > 0, space.factor, np.inf)
    return np.asarray(means / factor + space.centre, means.dtype)


def _recoded(rows: Rows, source: Encoding, wanted: Encoding) -> Rows:
    """Express rows of one encoding in another, matching features by column and level."""
    original = rows * source.units + source.offsets
    by_level = {(each.column, each.level): at for at, each in enumerate(source.features)}
    by_column = {each.column: at for at, each in enumerate(source.features)}

    def values_of(feature: Feature) -> Rows:
        if (at := by_level.get((feature.column, feature.level))) is not None:
            return np.asarray(original[:, at])
        if feature.column in by_column:
            # No record of the cohort has this level. Multiplying keeps a blank cell blank.
            return np.asarray(0 * original[:, by_column[feature.column]])
        return np.full(len(rows), np.nan)

    columns = np.column_stack([values_of(feature) for feature in wanted.features])
    return np.asarray((columns - wanted.offsets) / wanted.units, rows.dtype)


def for_describing(summary: Summary) -> Summary:
    """Return the summary of a site that only describes: every record and no means."""
    return replace(summary, groups=np.zeros_like(summary.groups), views={})
