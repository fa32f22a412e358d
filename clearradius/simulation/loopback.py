"""A real federation on 127.0.0.1: a coordinator process, and an agent process per site."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from clearradius.simulation.model import FittedSite
from clearradius.simulation.processes.parent import Children
from clearradius.simulation.state_folders import (
    ANALYST,
    UNLIMITED,
    create_sites,
    make_empty_folders,
)
from clearradius_shared.api import Invite, JobStatus, Role
from clearradius_shared.errors import ClearRadiusError, JobError
from clearradius_shared.methods import METHODS, MethodName
from clearradius_shared.plan import JobRequest
from clearradius_shared.progress import ignore_progress
from clearradius_site.agent.policy import studies
from clearradius_site.agent.state import Site
from clearradius_site.agent.store import results
from clearradius_site.agent.store.jobs import Job, list_jobs
from clearradius_site.agent.store.table_copies import TableCopy
from clearradius_site.client.connection import Connection, Unavailable, enrol
from clearradius_site.jobs.result import Result
from clearradius_site.jobs.stored import StoredModel

COORDINATOR = "the coordinator"
OnStatus = Callable[[JobStatus], None]


@contextmanager
def loopback(
    files: Mapping[str, Path],
    *,
    id_column: str | None = None,
    scale: str = "auto",
    state: Path | None = None,
    on_notice: Callable[[str], None] = ignore_progress,
    methods: Sequence[MethodName] = tuple(METHODS),
    write_files: Collection[str] | None = None,
    earlier: Mapping[str, FittedSite] | None = None,
    via: Callable[[str], str] = lambda url: url,
) -> Iterator["Federation"]:
    """Start a coordinator and a site per file.

    `state` keeps the parties' folders. `write_files` names the sites that write their result files
    during a job (default: all). `via` maps the coordinator's URL to the one that agents dial.
    """
    with ExitStack() as stack:
        if state is None:
            scratch = TemporaryDirectory(prefix="clearradius-", ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
        else:
            folder = state.absolute()
        make_empty_folders(folder, files.values())
        children = stack.enter_context(closing(Children(None if state else folder, on_notice)))
        agent_options = {
            site: {
                "methods": methods,
                "write_files": write_files is None or site in write_files,
                "earlier": (earlier or {}).get(site),
            }
            for site in files
        }
        federation = Federation(folder, children, agent_options)
        with federation.start(files, id_column, scale, via):
            yield federation


class Federation:
    """Runs jobs through the parties and reads what they kept. A party is a site or COORDINATOR."""

    def __init__(
        self, state: Path, children: Children, agent_options: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.state, self._children, self._agent_options = state, children, agent_options
        self._port = 0
        self.job = ""
        """The ID of the latest job, whose result and model the methods below read."""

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
    ) -> Connection:
        """Start and enrol every party. The caller closes the analyst's connection."""
        for party in (COORDINATOR, *files):
            self._start_process(party)
        create_sites(self.state / "sites", files, id_column, scale)
        invites = self._serve_coordinator(dict.fromkeys(files, Role.SITE) | {ANALYST: Role.ANALYST})
        url = via(self.url)
        for site in files:
            invite = Invite.decode(invites[site]).model_copy(update={"url": url})
            self._serve_site(site, invite.encode())
        self._versions = {site: self._children.reply(site) for site in files}
        credential = self.state / "analyst" / "credential.json"
        enrol(invites[ANALYST], credential)
        self.analyst = Connection(credential)
        return self.analyst

    def run(self, request: JobRequest, on_status: OnStatus = ignore_progress) -> JobStatus:
        """Approve, submit and await a job. Every site's table is named `main`."""
        self.approve(request)
        return self.wait(self.submit(request), on_status)

    def approve(self, request: JobRequest) -> None:
        """Have every site's owner approve the request's purpose, without any limit."""
        terms = studies.Terms(
            purpose=request.purpose, max_jobs=UNLIMITED, until=date.max, share_labels=True
        )
        for name in request.sites:
            with self.site(name) as site:
                studies.approve(site, site.policy.read(), terms, self._versions[name])

    def submit(self, request: JobRequest) -> str:
        self.job = self.analyst.submit(request).plan.job
        return self.job

    def wait(self, job: str, on_status: OnStatus = ignore_progress) -> JobStatus:
        """Call `on_status` at each new step. A failed job raises its site's own sentence."""
        step = -1
        while True:
            try:
                status = self.analyst.status(job, wait=0.1)
            except Unavailable:
                self._children.watch(0.05)
                continue
            self._children.watch(0)
            if status.state.ended:
                self._raise_any_failure(status)
                return status
            if status.step != step:
                step = status.step
                on_status(status)

    def kill(self, party: str) -> None:
        self._children.kill(party)

    def restart(self, party: str) -> None:
        """Start a killed party again, and return when it is ready."""
        self._start_process(party)
        if party == COORDINATOR:
            self._serve_coordinator({})
        else:
            self._serve_site(party, None)
            self._children.reply(party)

    def pid(self, party: str) -> int:
        return self._children.pid(party)

    def site(self, name: str) -> Site:
        """Open a site as its owner's commands do. Use it in a `with` block."""
        return Site(self.folder(name))

    def results_folder(self, name: str) -> Path:
        with self.site(name) as site:
            return results.results_folder(site, self.job)

    def result(self, name: str) -> Result:
        with self.site(name) as site:
            return Result.load(results.result_file(site, results.find_result(site, self.job)))

    def model(self, name: str) -> StoredModel:
        with self.site(name) as site:
            return StoredModel.load(results.model_file(site, self.job))

    def prepared(self, name: str) -> TableCopy:
        """Return the site's copy of its table, whose `table` and `summary` load when first used."""
        return TableCopy(self.folder(name) / "tables" / self._versions[name].copy)

    def _start_process(self, party: str) -> None:
        module = "coordinator" if party == COORDINATOR else "site"
        self._children.start(party, module, self.folder(party))

    def _serve_coordinator(self, members: Mapping[str, Role]) -> dict[str, str]:
        """Set the coordinator's process to work, and return the invites of its new members."""
        folder = self.folder(COORDINATOR)
        self._children.order(COORDINATOR, folder=folder, port=self._port, members=members)
        self._port, invites = self._children.reply(COORDINATOR)
        return dict(invites)

    def _serve_site(self, name: str, invite: str | None) -> None:
        options = self._agent_options[name]
        self._children.order(name, folder=self.folder(name), invite=invite, **options)

    def _raise_any_failure(self, status: JobStatus) -> None:
        ended = {name: self._ended(name, status.plan.job) for name in status.plan.sites}
        if failure := status.failure:
            job = ended.get(failure.party)
            own = job.detail if job and job.detail != str(JobError(failure.reason)) else None
            raise JobError(failure.reason, own or failure.explain())
        for name, job in ended.items():
            if job and job.detail:
                raise ClearRadiusError(f"'{name}': {job.detail}")

    def _ended(self, name: str, job: str) -> Job | None:
        """Wait until a site has seen the job end, and return its own record of the job."""
        with self.site(name) as site:
            while True:
                held = next(iter(list_jobs(site, id=job)), None)
                if held is None or held.state != "running" or name not in self._children:
                    return held
                self._children.watch(0.002)
