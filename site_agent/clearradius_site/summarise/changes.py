"""Compares a table with its previous version, record by record."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearradius_site.numerics.blocks import spans
from clearradius_site.numerics.sampling import Indices
from clearradius_site.summarise.ids import find
from clearradius_site.summary.summary import ABSENT, Summary
from clearradius_site.tables import Encoding, Table


@dataclass(frozen=True)
class Changes:
    """Each array has an entry for each record of the new table, in ID order."""

    groups: NDArray[np.int32]
    """The record's previous group, or ABSENT if it had none or now has no value."""
    changed: NDArray[np.bool_]
    """Whether any of its values differs, in the columns that both versions name."""
    corrected: NDArray[np.bool_]
    """Whether a value differs in a column where most records are as they were."""

    @classmethod
    def since(cls, old: Summary, old_table: Table, records: Summary, table: Table) -> Self:
        before = find(records.digests, old.digests)
        groups = np.where((before >= 0) & table.present[records.rows], old.groups[before], ABSENT)
        stayed = np.flatnonzero(groups != ABSENT)
        ours, theirs = _shared_features(table.encoding, old_table.encoding)

        def differing_cells(some: Indices) -> NDArray[np.bool_]:
            now = table.original(records.rows[some])[:, ours]
            then = old_table.original(old.rows[before[some]])[:, theirs]
            # Either table may be held in float32, and each about its own offsets.
            slack = abs(now - table.encoding.offsets[ours])
            slack += abs(then - old_table.encoding.offsets[theirs])
            differs: NDArray[np.bool_] = abs(now - then) > 1e-6 * slack
            differs |= np.isnan(now) != np.isnan(then)
            return differs

        width = max(table.values.shape[1], old_table.values.shape[1])
        changed, corrected = np.zeros((2, len(groups)), bool)
        by_feature = np.zeros(len(ours), int)
        for span in spans(len(stayed), width):
            cells = differing_cells(stayed[span])
            changed[stayed[span]] = cells.any(axis=1)
            by_feature += cells.sum(axis=0)
        mostly_kept, suspects = 2 * by_feature < len(stayed), np.flatnonzero(changed)
        for span in spans(len(suspects), width):
            corrected[suspects[span]] = differing_cells(suspects[span])[:, mostly_kept].any(axis=1)
        return cls(groups, changed, corrected)

    @classmethod
    def of_first_version(cls, records: Summary) -> Self:
        nobody = np.zeros(len(records.rows), bool)
        return cls(np.full(len(nobody), ABSENT, np.int32), nobody, nobody)


def _shared_features(new: Encoding, old: Encoding) -> tuple[list[int], list[int]]:
    places = {(each.name, each.kind): place for place, each in enumerate(old.features)}
    found = [places.get((each.name, each.kind)) for each in new.features]
    shared = {ours: theirs for ours, theirs in enumerate(found) if theirs is not None}
    return list(shared), list(shared.values())
