"""The agent's part in releases: it collects partners' statistics, and releases in advance."""

import logging
import threading
from contextlib import suppress
from functools import partial

from clearradius_shared.api import MAX_WAIT_SECONDS
from clearradius_shared.errors import ClearRadiusError, InputError, JobError
from clearradius_site.agent.backoff import Stopped, retry
from clearradius_site.agent.collecting import collect_releases
from clearradius_site.agent.releasing import due_in_advance, release_in_advance
from clearradius_site.agent.state import Site
from clearradius_site.client.connection import Connection, Unavailable

log = logging.getLogger(__name__)


class ReleaseService:
    def __init__(self, site: Site, connection: Connection, stopping: threading.Event) -> None:
        self._site, self._connection, self._stopping = site, connection, stopping
        self._releasing = threading.Lock()

    def run(self) -> None:
        """Work until the agent stops. Each poll also catches up on what an outage held back."""
        collect = partial(collect_releases, self._site, self._connection, MAX_WAIT_SECONDS)

        def always(error: Exception) -> bool:
            self._log_error(error)
            return True

        with suppress(Stopped):
            while True:
                retry(collect, self._stopping, when=always)
                self.release_what_is_due()

    def release_what_is_due(self) -> None:
        """Release the jobs whose studies allow that in advance. Any thread may call this."""
        with self._releasing:
            try:
                for job in due_in_advance(self._site):
                    try:
                        release_in_advance(self._site, self._connection, job)
                    except (InputError, JobError) as refusal:
                        log.warning("Nothing is released: %s", refusal, extra={"job": job.id})
                    else:
                        log.info("Statistics released", extra={"job": job.id})
            except Exception as error:
                self._log_error(error)

    def _log_error(self, error: Exception) -> None:
        # The agent's poll for work already logs an outage.
        if not (self._stopping.is_set() or isinstance(error, Unavailable)):
            log.warning("%s", error, exc_info=not isinstance(error, ClearRadiusError))
