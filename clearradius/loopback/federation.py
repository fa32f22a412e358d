"""Starts the parties, runs jobs through them and reads what the sites kept."""

import socket
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from multiprocessing.connection import wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from clearradius.loopback import parties
from clearradius.loopback.folders import ANALYST, UNLIMITED, create_sites, emptied
from clearradius.loopback.parties import Earlier, Notice, Party
from clearradius_shared.api import Invite, JobStatus, Role
from clearradius_shared.errors import ClearRadiusError, JobError
from clearradius_shared.plan import JobRequest, MethodName

if TYPE_CHECKING:
    from clearradius_site.agent.state import Site
    from clearradius_site.agent.store.jobs import Job
    from clearradius_site.agent.store.table_copies import TableCopy
    from clearradius_site.jobs.result import Result
    from clearradius_site.jobs.stored import StoredModel

COORDINATOR = "the coordinator"


@contextmanager
def loopback(
    files: Mapping[str, Path],
    *,
    id_column: str | None = None,
    scale: str = "auto",
    state: Path | None = None,
    say: Callable[[str], None] = lambda text: None,
    methods: Sequence[MethodName] = ("joint", "classic"),
    write_files: Collection[str] | None = None,
    earlier: Mapping[str, Earlier] | None = None,
    via: Callable[[str], str] = lambda url: url,
) -> Iterator["Federation"]:
    """Start a site per file. Start-up is quickest before this process has a thread or polars.

    `state` keeps the parties' folders. `write_files` names the sites that write their result files
    during a job (default: all). `via` maps the coordinator's URL to the one that agents dial.
    """
    with ExitStack() as stack:
        if state is None:
            scratch = tempfile.TemporaryDirectory(prefix="clearradius-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
        else:
            folder = emptied(state.absolute(), files.values())
        settings = {
            site: parties.SiteSettings(
                methods, write_files is None or site in write_files, (earlier or {}).get(site)
            )
            for site in files
        }
        federation = Federation(folder, state is None, settings, say)
        stack.callback(federation.close)
        federation.start(files, id_column, scale, via)
        yield federation


class Federation:
    """A party is a site's name or COORDINATOR."""

    def __init__(
        self,
        state: Path,
        temporary: bool,
        settings: Mapping[str, parties.SiteSettings],
        say: Callable[[str], None],
    ) -> None:
        self.state, self._temporary, self._settings, self._say = state, temporary, settings, say
        self._parties: dict[str, Party] = {}
        self._said: set[str] = set()
        self._exit = ExitStack()
        self._port = 0
        self.job = ""
        """The latest job's ID, which the methods below use."""

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._port}"

    def folder(self, party: str) -> Path:
        return self.state / "coordinator" if party == COORDINATOR else self.state / "sites" / party

    def start(
        self,
        files: Mapping[str, Path],
        id_column: str | None,
        scale: str,
        via: Callable[[str], str],
    ) -> None:
        method = parties.start_method(first=True)
        self.folder(COORDINATOR).mkdir(mode=0o700, exist_ok=True)
        self._start_coordinator(method, {**dict.fromkeys(files, Role.SITE), ANALYST: Role.ANALYST})
        parties.import_before_fork(method, parties.SITE_IMPORTS)
        create_sites(self.state / "sites", files, id_column, scale)
        invites = self._reply(COORDINATOR)
        url = via(self.url)
        for site in files:
            invite = Invite.decode(invites[site]).model_copy(update={"url": url})
            self._start_site(method, site, invite.encode())

        from clearradius_site.client.connection import Connection, enrol

        credential = self.state / "analyst" / "credential.json"
        # In the order given, so that the same files always give the same error.
        self._versions = {site: self._reply(site) for site in files}
        enrol(invites[ANALYST], credential)
        self.analyst: Connection = self._exit.enter_context(Connection(credential))

    def close(self) -> None:
        for party in self._parties.values():
            party.process.kill()  # all at once, before waiting for each
        for name in list(self._parties):
            self.kill(name)
        self._exit.close()

    def run(
        self, request: JobRequest, progress: Callable[[JobStatus], None] = lambda status: None
    ) -> JobStatus:
        """Every site's table is named `main`. A failed job raises its site's own sentence."""
        self.approve(request)
        return self.wait(self.submit(request), progress)

    def approve(self, request: JobRequest) -> None:
        from clearradius_site.agent.policy import studies

        terms = studies.Terms(
            purpose=request.purpose, max_jobs=UNLIMITED, until=date.max, share_labels=True
        )
        for name in request.sites:
            with self.site(name) as site:
                studies.approve(site, site.policy.read(), terms, self._versions[name])

    def submit(self, request: JobRequest) -> str:
        self.job = self.analyst.submit(request).plan.job
        return self.job

    def wait(
        self, job: str, progress: Callable[[JobStatus], None] = lambda status: None
    ) -> JobStatus:
        """`progress` is called whenever the job is seen at a new step."""
        from clearradius_site.client.connection import Unavailable

        step = -1
        while True:
            try:
                status = self.analyst.status(job, wait=0.1)
            except Unavailable:
                self._watch(0.05)
                continue
            self._watch(0)
            if status.state.ended:
                break
            if status.step != step:
                step = status.step
                progress(status)
        self._raise_any_failure(status)
        return status

    def kill(self, party: str) -> None:
        self._parties.pop(party).kill()

    def restart(self, party: str) -> None:
        method = parties.start_method(first=False)
        if party == COORDINATOR:
            self._start_coordinator(method, {})
        else:
            self._start_site(method, party, None)
        self._reply(party)

    def pid(self, party: str) -> int | None:
        return self._parties[party].process.pid

    def site(self, name: str) -> "Site":
        """The site as its owner's commands see it. Use it in a `with` block."""
        from clearradius_site.agent.state import Site

        return Site(self.folder(name))

    def results_folder(self, name: str) -> Path:
        from clearradius_site.agent.store.results import results_folder

        with self.site(name) as site:
            return results_folder(site, self.job)

    def result(self, name: str) -> "Result":
        from clearradius_site.agent.store.results import find_result, result_file
        from clearradius_site.jobs.result import Result

        with self.site(name) as site:
            return Result.load(result_file(site, find_result(site, self.job)))

    def model(self, name: str) -> "StoredModel":
        from clearradius_site.agent.store.results import model_file
        from clearradius_site.jobs.stored import StoredModel

        with self.site(name) as site:
            return StoredModel.load(model_file(site, self.job))

    def prepared(self, name: str) -> "TableCopy":
        """Its `table` and `summary` load when first used."""
        from clearradius_site.agent.store.table_copies import TableCopy

        return TableCopy(self.folder(name) / "tables" / self._versions[name].copy)

    def _start_coordinator(self, method: str, members: dict[str, Role]) -> None:
        parties.import_before_fork(method, parties.COMMON_IMPORTS)
        # Listening already, so that early callers queue instead of failing.
        with socket.create_server(("127.0.0.1", self._port), backlog=1024) as listener:
            self._port = listener.getsockname()[1]
            self._spawn(method, COORDINATOR, parties.run_coordinator, listener, members)

    def _start_site(self, method: str, name: str, invite: str | None) -> None:
        self._spawn(method, name, parties.run_site, invite, self._settings[name])

    def _spawn(self, method: str, party: str, work: Callable[..., None], *arguments: Any) -> None:
        temporary = self.state if self._temporary else None
        self._parties[party] = Party(method, self.folder(party), temporary, work, *arguments)

    def _reply(self, party: str) -> Any:
        pipe = self._parties[party].pipe
        exits = {each.process.sentinel: name for name, each in self._parties.items()}
        while True:
            for ready in wait([pipe, *exits]):
                message = self._receive(party if ready is pipe else exits[cast(int, ready)])
                if ready is pipe and not isinstance(message, Notice):
                    return message

    def _watch(self, seconds: float) -> None:
        """Pass notices on, and raise if a party has died."""
        ready = wait([party.pipe for party in self._parties.values()], seconds)
        for name, party in self._parties.items():
            if party.pipe in ready:
                self._receive(name)

    def _receive(self, name: str) -> Any:
        party = self._parties[name]
        try:
            message = party.pipe.recv()
        except EOFError:
            party.process.join()
            code = party.process.exitcode or 0
            cause = "was killed, perhaps for lack of memory" if code < 0 else "ended unexpectedly"
            who = name if name == COORDINATOR else f"'{name}'"
            raise ClearRadiusError(f"The process of {who} {cause} (status {code}).") from None
        if isinstance(message, Exception):
            raise message
        if isinstance(message, Notice) and message.text not in self._said:
            self._said.add(message.text)
            self._say(message.text)
        return message

    def _raise_any_failure(self, status: JobStatus) -> None:
        ended = {name: self._ended(name, status.plan.job) for name in status.plan.sites}
        if failure := status.failure:
            job = ended.get(failure.party)
            own = job.detail if job and job.detail != str(JobError(failure.reason)) else None
            raise JobError(failure.reason, own or failure.explain())
        for name, job in ended.items():
            if job and job.detail:
                raise ClearRadiusError(f"'{name}': {job.detail}")

    def _ended(self, name: str, job: str) -> "Job | None":
        """The site's own record of a job, once it has deleted the job's key."""
        from clearradius_site.agent.store.jobs import list_jobs

        with self.site(name) as site:
            while True:
                held = next(iter(list_jobs(site, id=job)), None)
                if held is None or held.state != "running" or name not in self._parties:
                    return held
                self._watch(0.002)
