"""Makes the match keys by which a table's records link to another site's."""

import numpy as np
import polars as pl

from clearradius_site.numerics.blocks import spans
from clearradius_site.protocol.matching import ANY_CASE_ID, EXACT_ID, Keys, MatchKeys
from clearradius_site.summarise.ids import digests_of
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table


def match_keys(table: Table, summary: Summary) -> MatchKeys:
    """Offer the keys of a table's IDs. A table without IDs links by the summary's order."""
    ids, exact = table.ids, exact_keys(summary)
    if ids is None or case_matters(ids):
        return exact

    def column(name: str) -> Keys:
        return _upper_case_keys(ids)[summary.rows] if name == ANY_CASE_ID else exact.column(name)

    return MatchKeys((EXACT_ID, ANY_CASE_ID), column)


def exact_keys(summary: Summary) -> MatchKeys:
    """Offer only the IDs as they are spelled, for which the summary is enough."""
    return MatchKeys((EXACT_ID,), lambda name: summary.digests[:, 0])


def _upper_case_keys(ids: pl.Series) -> Keys:
    keys = np.empty(len(ids), np.uint64)
    for span in spans(len(ids), 1):
        keys[span] = digests_of(ids[span].str.to_uppercase())[:, 0]
    return keys


def case_matters(ids: pl.Series) -> bool:
    """Say whether two of the IDs differ only in letter case."""
    # IDs are distinct, so those that are all in one case need no closer look.
    if not (ids.str.contains(r"\p{Ll}").any() and ids.str.contains(r"[^a-z0-9_.-]").any()):
        return False
    keys = np.sort(_upper_case_keys(ids))
    return bool((keys[1:] == keys[:-1]).any())
