"""The analyst's client: it proposes studies, submits jobs and follows them."""

import re
import time
import weakref
from collections.abc import Iterator, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from clearradius.analyst_key import analyst_identity
from clearradius.request import assignment_request, build_request
from clearradius_shared.api import DEFAULT_TABLE, JobStatus, Member
from clearradius_shared.cost import most_matrices
from clearradius_shared.errors import ClearRadiusError, InputError
from clearradius_shared.plan import JobRequest, Plan
from clearradius_shared.study import DEFAULT_JOBS, Proposal, StudyRequest, StudyStatus, default_end
from clearradius_site.client.connection import Connection, Unavailable, enrol

if TYPE_CHECKING:
    from clearradius.released_report import ReleasedReport

CREDENTIAL_FILE = "credential.json"
POLL_SECONDS = 0.5

Folder = str | PathLike[str]
NamedTables = list[tuple[str, str | None]]
"""Pairs of a site's name and the table that was named for it, if one was."""


class JobFailed(ClearRadiusError):
    """A job ended without a result. `status.failure` says who ended it, and why."""

    def __init__(self, status: JobStatus) -> None:
        assert status.failure is not None
        super().__init__(f"The job failed: {status.failure.explain()}")
        self.status = status


class Client:
    """An analyst's connection to a coordinator, from the state folder that `join` has made.

    Wherever sites are listed, each is written "NAME" or "NAME:TABLE".
    """

    def __init__(self, state_dir: Folder) -> None:
        self.state_dir = Path(state_dir).expanduser()
        self.connection = Connection(self.state_dir / CREDENTIAL_FILE)
        # A notebook seldom closes its client.
        self.close = weakref.finalize(self, self.connection.close)

    @classmethod
    def join(
        cls, invite: str, state_dir: Folder, proxy: str | None = None, ca_file: Path | None = None
    ) -> Self:
        """Spend an analyst's invite, and keep the credential in `state_dir`."""
        path = Path(state_dir).expanduser() / CREDENTIAL_FILE
        enrol(invite, path, ca_file=Path(ca_file) if ca_file else None, proxy=proxy)
        return cls(state_dir)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        credential = self.connection.credential
        return f"<Client of {credential.url} as the {credential.role} '{credential.name}'>"

    def sites(self) -> list[Member]:
        """List the sites that have joined, each with its `name` and when it was `last_seen`."""
        return [site for site in self.connection.sites() if not site.revoked]

    def propose(
        self,
        purpose: str,
        sites: Sequence[str],
        *,
        target: str | None = None,
        describe: Sequence[str] = (),
        max_jobs: int | None = None,
        until: date | str | None = None,
        share_labels: bool = False,
        release_in_advance: bool = False,
    ) -> Proposal:
        """Propose a study. Give the result's `code` to the sites' owners, who approve it by that.

        A site that brings several tables is listed once for each. The target is the first site,
        unless named. The sites in `describe` send no evidence, and get the labels.
        """
        clustering, describing = self._named_tables(sites), self._named_tables(describe)
        if not clustering:
            raise InputError("Name the sites that take part: --site NAME, once for each.")
        if both := dict(clustering).keys() & dict(describing).keys():
            raise InputError(f"'{min(both)}' cannot both cluster and only describe; name it once.")
        tables: dict[str, list[str]] = {}
        for site, table in clustering + describing:
            tables.setdefault(site, []).append(table or DEFAULT_TABLE)
        terms = StudyRequest.checked(
            purpose=purpose,
            sites={site: tuple(dict.fromkeys(names)) for site, names in tables.items()},
            target=target or clustering[0][0],
            describing=tuple(dict(describing)),
            max_jobs=DEFAULT_JOBS if max_jobs is None else max_jobs,
            until=until or default_end(),
            share_labels=share_labels or bool(describing),
            release_in_advance=release_in_advance,
            analyst_key=self._public_key(),
        )
        if terms.until < date.today():
            raise InputError(f"The end date {terms.until} has passed; set a later --until.")
        # Only the sites' keys are taken from the reply, and each site checks its own.
        keys = self.connection.propose(terms).proposal.keys
        return Proposal.checked(**dict(terms), analyst=self.connection.credential.name, keys=keys)

    def studies(self) -> list[StudyStatus]:
        """List the proposed studies, newest first, each with its sites' `decisions`."""
        return self.connection.studies()

    def submit(
        self,
        sites: Sequence[str] = (),
        *,
        purpose: str | None = None,
        clusters: object = None,
        describe: Sequence[str] = (),
        assign: "Job | str | None" = None,
        **options: Any,
    ) -> "Job":
        """Queue a job. `options` are those of `job submit`, such as `seed` and `stability`.

        The proposed study of that purpose supplies the sites, tables and target that are left
        out. With `assign`, records are placed in an earlier job's clusters, with its options.
        """
        tables, describing = (_one_each(self._named_tables(each)) for each in (sites, describe))
        if assign:
            _refuse_fit_options(options if clusters is None else {"clusters": clusters})
            earlier = assign if isinstance(assign, Job) else self.job(assign)
            request = _assignment(earlier.plan, tables, describing, purpose, options)
        elif purpose:
            proposed = (each.proposal for each in self.studies())
            study = next((each for each in proposed if each.purpose == purpose), None)
            options["clusters"] = clusters
            request = _clustering(study, tables, describing, purpose, options)
        else:
            raise InputError("Give the --purpose of the study that the sites' owners approved.")
        request = JobRequest.checked(**request.model_dump() | {"analyst_key": self._public_key()})
        return Job(self, self.connection.submit(request).plan)

    def job(self, prefix: str = "") -> "Job":
        """Find the job whose ID starts with `prefix`; without a prefix, find the newest."""
        return Job(self, self._find(prefix).plan)

    def jobs(self, limit: int = 20) -> list[JobStatus]:
        """List the statuses of the newest jobs."""
        return self.connection.jobs(limit)

    def follow(self, prefix: str = "") -> Iterator[JobStatus | Unavailable]:
        """Yield a job's status about twice a second, ending with its last one.

        While the coordinator is away, the error is yielded instead and the job is not given up.
        """
        status = None
        while status is None or not status.state.ended:
            try:
                if status is None:
                    status = self._find(prefix)
                else:
                    status = self.connection.status(status.plan.job, POLL_SECONDS)
            except Unavailable as outage:
                yield outage
                time.sleep(outage.retry_after or POLL_SECONDS)
            else:
                yield status

    def _public_key(self) -> str:
        return analyst_identity(self.state_dir).public.sealing

    def _find(self, prefix: str) -> JobStatus:
        prefix = prefix.strip().lower()
        found = self.connection.jobs(2, prefix) if re.fullmatch("[0-9a-f]{0,32}", prefix) else []
        if not found:
            raise InputError(f"You have no job '{prefix}'." if prefix else "You have no jobs yet.")
        if prefix and len(found) > 1:
            raise InputError(f"Several jobs' IDs start with '{prefix}'; give more of it.")
        return found[0]

    def _named_tables(self, given: Sequence[str]) -> NamedTables:
        texts = [given] if isinstance(given, str) else list(given)
        # A site's own name may hold a colon.
        names = [site.name for site in self.sites()] if ":" in "".join(texts) else texts
        named: NamedTables = []
        for text in texts:
            site, _, table = text.rpartition(":")
            named.append((text, None) if text in names or not site else (site, table or None))
        return named


class Job:
    """A submitted job. It runs on whether or not this object is kept."""

    def __init__(self, client: Client, plan: Plan) -> None:
        self._client, self.plan, self.id = client, plan, plan.job

    def __repr__(self) -> str:
        return f"<Job {self.id} of '{self.plan.purpose}' at {', '.join(self.plan.sites)}>"

    @property
    def cost(self) -> dict[str, int]:
        """Map each site to the most matrices that the job can count against its table's cap."""
        return {site: most_matrices(self.plan, site) for site in self.plan.tables}

    def status(self) -> JobStatus:
        return self._client.connection.status(self.id)

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Return the last status once the job has finished, whatever outages come between.

        Raises `JobFailed` if it fails, and `TimeoutError` if it still runs after `timeout` seconds.
        """
        began = time.monotonic()
        for news in self._client.follow(self.id):
            if isinstance(news, JobStatus) and news.state.ended:
                if news.failure:
                    raise JobFailed(news)
                return news
            if timeout is not None and time.monotonic() - began > timeout:
                break
        raise TimeoutError(f"The job {self.id} has not ended after {timeout} s.")

    def cancel(self) -> JobStatus:
        return self._client.connection.cancel(self.id)

    def results(self, out: Folder | None = None) -> "ReleasedReport":
        """Fetch the report that the target's owner has released, and save its files in `out`.

        Raises `NotReleased` until there is one. A later call may find more sites in it.
        """
        # Polars and the report's code would slow every other command of the analyst.
        from clearradius.released_report import fetch_report

        report = fetch_report(self._client.connection, self._client.state_dir, self.plan)
        if out is not None:
            report.save(out)
        return report


def _one_each(named: NamedTables) -> dict[str, str | None]:
    sites = [site for site, _ in named]
    if repeated := [site for site in sites if sites.count(site) > 1]:
        raise InputError(f"The site '{repeated[0]}' is named twice; it brings one table to a job.")
    return dict(named)


def _with_defaults(tables: dict[str, str | None], defaults: dict[str, str]) -> dict[str, str]:
    return {site: table or defaults.get(site, DEFAULT_TABLE) for site, table in tables.items()}


def _clustering(
    study: Proposal | None,
    tables: dict[str, str | None],
    describing: dict[str, str | None],
    purpose: str,
    options: dict[str, Any],
) -> JobRequest:
    if study and not tables:
        tables = {site: None for site in study.sites if site not in study.describing}
        describing = describing or dict.fromkeys(study.describing)
    if not tables:
        raise InputError("Name the sites that take part: --site NAME, once for each.")
    if study and study.target in tables and not options.get("target"):
        options = options | {"target": study.target}
    first_tables = {site: names[0] for site, names in study.sites.items()} if study else {}
    return build_request(
        _with_defaults(tables, first_tables),
        describing=_with_defaults(describing, first_tables),
        purpose=purpose,
        **options,
    )


def _refuse_fit_options(options: dict[str, Any]) -> None:
    for name in options:
        if name not in ("link_only", "share_labels"):
            flag = name.replace("_", "-")
            raise InputError(f"--assign takes --{flag} from the earlier job, so leave it out.")


def _assignment(
    earlier: Plan,
    tables: dict[str, str | None],
    describing: dict[str, str | None],
    purpose: str | None,
    options: dict[str, Any],
) -> JobRequest:
    chosen = _with_defaults(tables or dict.fromkeys(earlier.clustering_sites), earlier.tables)
    return assignment_request(
        earlier,
        list(chosen),
        _with_defaults(describing, earlier.tables),
        tables=chosen,
        purpose=purpose or earlier.purpose,
        **{"link_only": False} | options,
    )
