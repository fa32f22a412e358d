"""What a site knows at the end of a job. None of it is sent anywhere."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import FrozenModel, Plan
from clearradius_site.jobs.linkage import Linkage
from clearradius_site.methods.messages import StopReason
from clearradius_site.storage import load_bundle, save_bundle


class Candidate(FrozenModel):
    """One value of c that a job tried."""

    clusters: int
    fit: float
    """The criterion that chose c; higher is better."""
    clarity: float
    """The share of clear records."""
    sizes: tuple[int, ...]
    """Cluster sizes among the opened records, largest first."""
    chosen: bool
    stability: float | None = None
    """The mean adjusted Rand index between this fit and the fits from all starts."""


class Verdict(FrozenModel):
    """Whether the records form distinct groups, or are slices of one population."""

    distinct: bool
    z: float
    """The depth of the deepest valley between two clusters, in standard errors."""


class LinkCheck(FrozenModel):
    """Whether a partner's records bear any relation to the target's."""

    relation: Literal["related", "unrelated", "too_few"]
    z: float | None
    """How far the relation exceeds that of shuffled records, as a normal score. Only the target
    knows it."""
    left_out: bool
    """Whether the job did without the partner's evidence because it is unrelated."""


class Contribution(FrozenModel):
    """What one partner added, measured on the searched records that it holds."""

    alpha: float
    agreement: float | None
    """Adjusted Rand index between the labels of its last partition and the target's result."""
    distance_before: float | None
    """Pedrycz's distance between its partition and the target's, before collaboration."""
    distance_after: float | None
    agreement_without: float
    """Adjusted Rand index between the result and the result with its evidence left out."""
    moved_without: float
    """The share of records whose cluster changes when its evidence is left out."""


class Traffic(FrozenModel):
    """A count of the messages of one kind that this site sent."""

    what: str
    readable_by: str
    messages: int
    matrices: int
    size: int


class Findings(FrozenModel):
    """The result's facts. Clusters are numbered as in `Result.memberships`, largest first."""

    plan: Plan
    site: str
    clusters: int
    """1 when several values of c were tried and none showed cluster structure."""
    rounds: int
    stopped: StopReason
    movement: tuple[float, ...]
    """How much changed in each round, from 0 (nothing) upwards."""
    radii: tuple[float, ...]
    """Clear radii in the units of `Result.view`; 0 for a cluster with no clear record."""
    linked: dict[str, int]
    """Per site (the target knows all; a partner itself), the target's records that it holds."""
    bytes_sent: dict[str, int]
    released: tuple[Traffic, ...]
    """All that this site sent in the job."""
    group_size: int
    """The least number of records behind each mean in the summary; 1 when exact."""
    selection: tuple[Candidate, ...] = ()
    jaccard: tuple[float, ...] = ()
    """Per cluster, the mean Jaccard index over subsample refits."""
    contributions: dict[str, Contribution] = {}  # noqa: RUF012 - pydantic copies defaults
    verdict: Verdict | None = None
    """None in a result of format version 1, which was not tested."""
    link_checks: dict[str, LinkCheck] = {}  # noqa: RUF012
    """At the target, the check of each partner that it gives a weight."""
    linkage: dict[str, Linkage] = {}  # noqa: RUF012
    """How the records were linked with each partner or, at a partner, with the target."""
    treatments: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """This site's columns, under the name of what its space did to them."""
    components: int = 0
    """How many principal components this site clustered on, or 0 if it used the columns."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    """Arrays have one row per record of the job that this site holds, in its table's order."""

    findings: Findings
    records: NDArray[np.int32]
    """The table rows covered: all at the target, the linked ones at a partner."""
    memberships: NDArray[np.floating[Any]]
    labels: NDArray[np.int16]
    """Each record's cluster, from 0. A partner that was sent the target's labels has those."""
    tiers: NDArray[np.int8]
    """Indices into TIERS, after refinement."""
    fuzzy: NDArray[np.intp]
    """The rows that were fuzzy before refinement: the refined ones, if the job refined."""
    fuzzy_memberships: NDArray[np.floating[Any]]
    """The memberships of the rows in `fuzzy` before refinement, which changes no other row."""
    far: NDArray[np.bool_]
    """Records far from every cluster."""
    held: NDArray[np.bool_]
    """At the target, one column per partner (`plan.partners`): whether it holds the record."""
    agreement: NDArray[np.float32]
    """With stability refits, the share that kept each record in its cluster; else empty."""
    view_rows: NDArray[np.intp]
    """A sample of at most a few thousand rows, for drawing."""
    view: NDArray[np.float64]
    """The rows in `view_rows`, in coordinates where the method's distance is Euclidean."""
    prototypes: NDArray[np.float64]
    """A row per cluster, in the coordinates of `view`."""

    @property
    def refined(self) -> bool:
        """Whether the rows in `fuzzy` were refined: only a target refines."""
        plan = self.findings.plan
        return plan.refine and plan.target == self.findings.site

    def unrefined(self) -> NDArray[np.floating[Any]]:
        memberships = self.memberships.copy()
        memberships[self.fuzzy] = self.fuzzy_memberships
        return memberships

    def save(self, path: Path) -> None:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        save_bundle(path, "result", self.findings.model_dump(mode="json"), arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        facts, arrays = load_bundle(path, "result")
        return cls(Findings.model_validate(facts), **arrays)
