"""Builds the one thing that a site sends after a job: statistics that its owner has released."""

from collections.abc import Mapping

from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_shared.limits import CHUNK_BYTES, MIN_GROUP_SIZE
from clearradius_shared.plan import Plan
from clearradius_shared.releases import reader_of
from clearradius_site.jobs.result import Release
from clearradius_site.protocol.identity import Identity
from clearradius_site.protocol.release import Outgoing
from clearradius_site.protocol.sealed_files import seal_files
from clearradius_site.protocol.statistics import SiteStatistics


def released_statistics(
    plan: Plan,
    step: int,
    identity: Identity,
    reader_key: str,
    statistics: SiteStatistics,
    files: Mapping[str, str],
) -> Outgoing:
    """Seal the `files` that state a site's `statistics`, unless those lack their guards."""
    if min([statistics.group_size, *statistics.exact_counts()]) < MIN_GROUP_SIZE:
        raise JobError(Reason.INTERNAL, "Unguarded statistics were about to leave the site.")
    payload = seal_files(plan, statistics.site, identity, reader_key, files)
    if len(payload) > CHUNK_BYTES:
        raise InputError(f"The release is too large: it may take {CHUNK_BYTES:,} bytes, sealed.")
    reader = reader_of(plan, statistics.site)
    what = f"statistics of the clusters for '{reader}' ({', '.join(files)})"
    told = Release(what=what, readable_by=reader, messages=1, matrices=0, size=len(payload))
    return Outgoing(step, "parts", payload, (told,))
