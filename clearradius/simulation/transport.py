"""What the runner gives a transport, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from clearradius.simulation.model import FittedSite
from clearradius_shared.plan import JobRequest
from clearradius_shared.progress import OnProgress, Progress
from clearradius_site.jobs.result import Result
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.summary.summary import Scale, Summary
from clearradius_site.tables import Table

ShowProgress = Callable[[Progress | str], None]
"""A listener to a job's progress, and to short notes on the work before and after the job."""


@dataclass(frozen=True)
class Simulation:
    """A job with one site per file, and the folder for its result."""

    request: JobRequest
    files: Mapping[str, Path]
    out: Path | None
    """A job that only links needs no folder."""
    id_column: str | None = None
    scale: Scale = "auto"
    earlier: Mapping[str, FittedSite] = field(default_factory=dict)
    """A job that assigns records uses these sites of an earlier run."""


@dataclass(frozen=True)
class PreparedSite:
    """A site that has read and summarised its table."""

    table: Table
    summary: Summary


@dataclass(frozen=True)
class FinishedJob:
    """What a job gave. One that only linked has no result and no models."""

    linked: Mapping[str, int]
    """How many of the target's records each site holds."""
    result: Result | None = None
    models: Mapping[str, StoredModel] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    """The warnings of the report, once it has been written."""


class Transport(Protocol):
    """Sites that are ready for a job, and a way to carry their messages."""

    @property
    def sites(self) -> Mapping[str, PreparedSite]:
        """Every site by name, in the order in which the user gave the tables."""

    def run(self, request: JobRequest, on_progress: OnProgress) -> FinishedJob:
        """Run one job to its end. A failure raises the sentence of the site that failed."""
