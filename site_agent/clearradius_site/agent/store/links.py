"""The links that a site keeps for later jobs, and its count of the IDs that each peer has listed.

A link is a file in the folder of the table copy that it was made for. So it goes when that copy
does, whether a record was forgotten or the copy is no longer needed.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from sqlalchemy import Connection, func, select
from sqlalchemy.dialects.sqlite import insert

from clearradius_shared.files import write_private
from clearradius_shared.messages import link_peers
from clearradius_site.agent.store.folder import StateFolder
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.store.schema import listings
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.jobs.linkage import Linkage
from clearradius_site.protocol.identity import derive_key
from clearradius_site.protocol.links import Link, LinkStore
from clearradius_site.storage import load_bundle, save_bundle


class StoredLinks(LinkStore):
    """The links that one job can use, and its work in progress."""

    def __init__(self, site: StateFolder, job: Job) -> None:
        self._site, self._job, self._plan = site, job, job.plan
        self._copy = TableCopy(site.copies / str(job.copy))
        super().__init__(derive_key(site.identity.secret, "wire", job.plan.purpose, job.copy))

    def kept(self) -> Mapping[str, tuple[str, ...]]:
        def jobs_with(peer: str) -> list[str]:
            files = self._copy.folder.glob(self._file(peer, "*").name)
            return sorted(file.stem.rpartition("-")[2] for file in files)

        def look() -> bytes:
            peers = link_peers(self._plan, self._site.name)
            return json.dumps({peer: jobs_with(peer) for peer in peers}).encode()

        # A job that resumes must offer what it did at first, whatever has been linked since.
        return {
            peer: tuple(jobs) for peer, jobs in json.loads(self.remembered("kept", look)).items()
        }

    def load(self, peer: str, job: str) -> Link:
        with self._site.changing_results():
            self._copy.check_not_forgotten()
            facts, arrays = load_bundle(self._file(peer, job), "link")
        return Link(arrays["rows"], arrays["records"], Linkage.model_validate(facts))

    def keep(self, peer: str, job: str, link: Link) -> None:
        arrays = {"rows": link.rows, "records": link.records}
        with self._site.changing_results():
            self._copy.check_not_forgotten()
            save_bundle(self._file(peer, job), "link", link.linkage.model_dump(), arrays)

    def remembered(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """Keep the work in the job's spool, which is erased when the job ends."""
        file = self._site.spool / self._job.id / f"link-{_file_name(name)}"
        if file.exists():
            return file.read_bytes()
        file.parent.mkdir(parents=True, exist_ok=True)
        write_private(file, result := compute())
        return result

    def _file(self, peer: str, job: str) -> Path:
        plan = self._plan
        pair = _file_name(plan.purpose, plan.target, plan.keys[peer].fingerprint)
        return self._copy.folder / f"link-{pair}-{job}.npz"


def add_listing(connection: Connection, job: Job, peer: str, records: int) -> int:
    """Count a peer's list once for this job, and return all that it has listed in the study."""
    if records:
        listing = insert(listings).values(job=job.id, peer=peer, study=job.study, records=records)
        connection.execute(listing.on_conflict_do_nothing())
    total = select(func.sum(listings.c.records)).filter_by(study=job.study, peer=peer)
    return connection.scalar(total) or 0


def _file_name(*words: str) -> str:
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:32]
