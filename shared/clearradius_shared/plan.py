"""What an analyst asks for, and the plan that every site signs."""

import hashlib
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from clearradius_shared import limits
from clearradius_shared.errors import InputError

_PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]+$"
Name = Annotated[str, Field(max_length=200, pattern=_PRINTABLE)]
JobId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
HexKey = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Weight = Annotated[float, Field(ge=0, le=1000)]
ClusterCount = Annotated[int, Field(ge=2, le=limits.MAX_CLUSTERS)]
MethodName = Literal["joint", "classic"]


class FrozenModel(BaseModel):
    """An immutable value that refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **fields: Any) -> Self:
        """Build from a user's options, turning the first fault into one sentence."""
        try:
            return cls(**fields)
        except ValidationError as error:
            fault = error.errors()[0]
            text = fault["msg"].removeprefix("Value error, ")
            where = f"Invalid {fault['loc'][0]}: " if fault["loc"] else "Invalid options: "
            raise InputError(f"{where}{text[0].lower()}{text[1:]}.") from None


class PublicKeys(FrozenModel):
    """A site's Ed25519 and X25519 public keys."""

    signing: HexKey
    sealing: HexKey

    @property
    def fingerprint(self) -> str:
        """What owners compare outside the coordinator before they pin a partner."""
        return hashlib.sha256(bytes.fromhex(self.signing + self.sealing)).hexdigest()


class JobRequest(FrozenModel):
    """A job as an analyst submits it."""

    purpose: Annotated[str, Field(max_length=500, pattern=_PRINTABLE)]
    tables: Annotated[dict[Name, Name], Field(min_length=1, max_length=limits.MAX_SITES)]
    """Each site's name, and the name of the table it brings."""
    target: Name
    clusters: Annotated[tuple[ClusterCount, ...], Field(min_length=1, max_length=30)]
    """One value of c, or several to choose from."""
    alpha: tuple[tuple[Weight, ...], ...]
    """Row i holds the weights that site i gives its peers; sites are in name order."""
    method: MethodName = "joint"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    clear_above: Annotated[float, Field(gt=0, le=1)] = 0.85
    fuzzy_below: Annotated[float, Field(gt=0, le=1)] = 0.65
    refine: bool = True
    exact: bool = False
    max_rounds: Annotated[int, Field(ge=1, le=limits.MAX_ROUNDS)] = 100
    tol: Annotated[float, Field(ge=0)] = 1e-4
    starts: Annotated[int, Field(ge=1, le=limits.MAX_STARTS)] | None = None
    stability: Annotated[int, Field(ge=0, le=limits.MAX_REFITS)] = 0
    link_only: bool = False
    keep_unrelated: bool = False
    """Whether to keep a partner whose records bear no relation to the target's."""
    share_labels: bool = False
    assign: JobId | None = None
    """An earlier job whose stored models place this job's records."""
    describing: tuple[Name, ...] = ()
    """The sites that send no evidence, and only describe the clusters in their own columns."""
    analyst_key: HexKey | None = None
    """The X25519 key to which the target may seal its report for the analyst."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count = len(self.tables)
        if self.target not in self.tables:
            raise ValueError("The target must be one of the sites")
        if len(self.alpha) != count or any(len(row) != count for row in self.alpha):
            raise ValueError("The matrix alpha needs one row and one column per site")
        if any(row[i] for i, row in enumerate(self.alpha)):
            raise ValueError("The diagonal of alpha must be zero")
        if self.fuzzy_below > self.clear_above:
            raise ValueError("The fuzzy threshold cannot be above the clear threshold")
        if list(self.clusters) != sorted(set(self.clusters)):
            raise ValueError("The numbers of clusters must rise")
        return self

    @model_validator(mode="after")
    def _describing_sites_stand_aside(self) -> Self:
        for site in self.describing:
            if site not in self.partners:
                raise ValueError("A site that only describes must be a site other than the target")
            if self.weights(site) or any(self.hears(peer, site) for peer in self.sites):
                raise ValueError("A site that only describes neither gives nor gets a weight")
        if self.describing and not self.share_labels:
            raise ValueError("A site can only describe the clusters if the labels are shared")
        return self

    @cached_property
    def sites(self) -> tuple[str, ...]:
        return tuple(sorted(self.tables))

    @cached_property
    def partners(self) -> tuple[str, ...]:
        return tuple(site for site in self.sites if site != self.target)

    @cached_property
    def clustering_sites(self) -> tuple[str, ...]:
        """The sites whose columns have a say in the clusters, the target among them."""
        return tuple(site for site in self.sites if site not in self.describing)

    def hears(self, site: str, peer: str) -> bool:
        return self.alpha[self.sites.index(site)][self.sites.index(peer)] > 0

    def weights(self, site: str) -> dict[str, float]:
        """The peers that `site` listens to, in name order, with their α."""
        row = self.alpha[self.sites.index(site)]
        return {peer: weight for peer, weight in zip(self.sites, row, strict=True) if weight > 0}


class Plan(JobRequest):
    """A request bound to a fresh job ID, its analyst and every site's keys."""

    job: JobId
    analyst: Name
    keys: dict[Name, PublicKeys]
    protocol: int = limits.PROTOCOL_VERSION

    @model_validator(mode="after")
    def _keyed(self) -> Self:
        if self.keys.keys() != self.tables.keys():
            raise ValueError("The plan needs the keys of exactly its sites")
        return self

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.model_dump_json().encode()).digest()
