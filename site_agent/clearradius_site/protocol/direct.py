"""Site machines for a user who holds every table, and so has nothing to hide from any site.

They match the keys themselves and seal nothing. Their rounds and results are a deployment's.
"""

from collections.abc import Mapping

import numpy as np

from clearradius_shared.errors import JobError
from clearradius_shared.messages import Address, Bytes, Label, Part
from clearradius_shared.plan import Plan
from clearradius_shared.progress import OnProgress, ignore_progress
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.protocol.linking import listed_records
from clearradius_site.protocol.links import Link, LinkStore
from clearradius_site.protocol.machine import SiteMachine
from clearradius_site.protocol.matching import (
    ANY_CASE_ID,
    EXACT_ID,
    Indices,
    Keys,
    MatchKeys,
    match,
    shared_names,
)
from clearradius_site.summary.summary import Summary


def direct_machines(
    plan: Plan,
    summaries: Mapping[str, Summary],
    keys: Mapping[str, MatchKeys],
    models: Mapping[str, StoredModel | None],
    on_progress: OnProgress = ignore_progress,
    keep_sent: bool = False,
) -> dict[str, SiteMachine]:
    """Make each site's machine, with its links already in its store."""
    stores = linked_stores(plan, summaries, keys)
    return {
        site: SiteMachine(
            plan,
            site,
            summaries[site],
            keys[site],
            seal=_NoSeal(),
            links=stores[site],
            secret=b"",
            model=models.get(site),
            on_progress=on_progress,
            keep_sent=keep_sent,
        )
        for site in plan.sites
    }


def linked_stores(
    plan: Plan, summaries: Mapping[str, Summary], keys: Mapping[str, MatchKeys]
) -> Mapping[str, LinkStore]:
    """Match the sites' keys in the clear, and give each site a store that holds its links."""
    target, stores = plan.target, {site: _UnshuffledLinks(b"") for site in plan.sites}
    records = {site: listed_records(plan, site, summaries[site]) for site in plan.sites}
    target_lists: dict[tuple[str, ...], Keys] = {}
    for partner in plan.partners:
        try:
            names = shared_names(keys[partner].names, keys[target].names)
        except JobError as error:
            raise JobError(error.reason, error.reason.explain(partner)) from None
        same_ids = np.array_equal(summaries[partner].digests, summaries[target].digests)
        if names == (ANY_CASE_ID,) and same_ids:
            names = (EXACT_ID,)  # The links are the same, and no ID need be hashed again.
        if names not in target_lists:
            target_lists[names] = keys[target].matrix(names, records[target])
        matches = match(names, keys[partner].matrix(names, records[partner]), target_lists[names])
        link = Link.at_partner(matches, records[partner], len(summaries[partner].groups))
        stores[partner].keep(target, plan.job, link)
        stores[target].keep(partner, plan.job, Link.at_target(link.rows, link.linkage))
    return stores


class _UnshuffledLinks(LinkStore):
    def wire_positions(self, records: int) -> Indices:
        return np.arange(records, dtype=np.int32)


class _NoSeal:
    def close(self, address: Address, step: int, content: bytes) -> Part:
        return Part(Label(address=address, step=step, signature="0" * 128), content)

    def open(self, part: Part) -> Bytes:
        return part.body
