"""Makes the match keys by which a table's records link to another site's."""

import numpy as np
import polars as pl

from clearradius_site.numerics.blocks import spans
from clearradius_site.protocol.matching import ANY_CASE_ID, EXACT_ID, NO_KEY, Keys, MatchKeys
from clearradius_site.summarise.ids import digests_of
from clearradius_site.summarise.person_keys import cleaned, key_texts
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Table


def match_keys(table: Table, summary: Summary) -> MatchKeys:
    """Offer the keys of a table's people if its description maps them, and else of its IDs."""
    if table.people.width:
        return _person_keys(table.people, summary)
    return _id_keys(table.ids, summary)


def exact_keys(summary: Summary) -> MatchKeys:
    """Offer only the IDs as they are spelled, for which the summary is enough."""
    return MatchKeys((EXACT_ID,), lambda name: summary.digests[:, 0])


def case_matters(ids: pl.Series) -> bool:
    """Say whether two of the IDs differ only in letter case."""
    # IDs are distinct, so those that are all in one case need no closer look.
    joined = ids.str.join("").item()
    if joined == joined.upper() or joined == joined.lower():
        return False
    keys = np.sort(_hashed(ids.str.to_uppercase()))
    return bool((keys[1:] == keys[:-1]).any())


def _id_keys(ids: pl.Series | None, summary: Summary) -> MatchKeys:
    """A table without IDs links by the places that stand in for them in its summary."""
    exact = exact_keys(summary)
    if ids is None or case_matters(ids):
        return exact

    def column(name: str) -> Keys:
        if name == EXACT_ID:
            return exact.column(name)
        return _hashed(ids.str.to_uppercase())[summary.rows]

    return MatchKeys((EXACT_ID, ANY_CASE_ID), column)


def _person_keys(people: pl.DataFrame, summary: Summary) -> MatchKeys:
    fields = cleaned(people)
    texts = key_texts(fields)

    def column(name: str) -> Keys:
        text = fields.select(texts[name]).to_series()
        # A key that two records share identifies neither, and its repeats would show when blinded.
        unusable = (text.is_null() | text.is_duplicated()).to_numpy()
        return np.where(unusable, NO_KEY, _hashed(text.fill_null("")))[summary.rows]

    return MatchKeys(tuple(texts), column)


def _hashed(texts: pl.Series) -> Keys:
    keys = np.empty(len(texts), np.uint64)
    for span in spans(len(texts), 1):
        keys[span] = digests_of(texts[span])[:, 0]
    return keys
