"""Holds the linking of a job to the owner's limits."""

from clearradius_site.agent.policy import consent
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.jobs import Job
from clearradius_site.agent.store.links import StoredLinks, add_listing


class LimitedLinks(StoredLinks):
    """A job's stored links, with the policy's `max_listed` and `min_overlap` in force."""

    def __init__(self, site: Site, job: Job) -> None:
        super().__init__(site, job)
        self._policy = site.policy

    def accept_list(self, peer: str, records: int) -> None:
        # A refused list is never answered, so the rollback takes it out of the count.
        with self._site.database.transaction(write=records > 0) as connection:
            total = add_listing(connection, self._job, peer, records)
            consent.check_listed(self._policy.read(), total)

    def accept_overlap(self, linked: int) -> None:
        consent.check_overlap(self._policy.read(), linked)
