"""What an analyst asks for, and the plan that every site signs."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from clearradius_shared import limits
from clearradius_shared.errors import InputError
from clearradius_shared.methods import DEFAULT_METHOD, METHODS, MethodName

_PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]+$"
Name = Annotated[str, Field(max_length=200, pattern=_PRINTABLE)]
Purpose = Annotated[str, Field(max_length=500, pattern=_PRINTABLE)]
JobId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
HexKey = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Weight = Annotated[float, Field(ge=0, le=1000)]
ClusterCount = Annotated[int, Field(ge=1, le=limits.MAX_CLUSTERS)]
AlphaMatrix = tuple[tuple[Weight, ...], ...]
AlphaByName = Weight | dict[Name, Weight | dict[Name, Weight]] | None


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

    signing: HexKey = Field(description="The Ed25519 key that verifies the site's messages.")
    sealing: HexKey = Field(description="The X25519 key to which messages for it are sealed.")

    @property
    def fingerprint(self) -> str:
        """What owners compare outside the coordinator before they pin a partner."""
        return hashlib.sha256(bytes.fromhex(self.signing + self.sealing)).hexdigest()


@dataclass(frozen=True)
class Fitting:
    """A job that finds clusters."""


@dataclass(frozen=True)
class Assignment:
    """A job that places records in the clusters of an earlier one."""

    earlier_job: str


@dataclass(frozen=True)
class Linking:
    """A job that only counts the records that the sites share."""


JobKind = Fitting | Assignment | Linking


def _alpha_matrix(
    alpha: object, sites: list[str], target: str, describing: tuple[str, ...], method: MethodName
) -> list[list[float]]:
    """Spell out a number, or weights by site name. The method supplies those that are left out."""
    default, answers_target = METHODS[method].default_alpha, METHODS[method].answers_target
    try:
        given: AlphaByName = TypeAdapter(AlphaByName).validate_python(alpha)
    except ValidationError:
        raise ValueError("It must hold weights from 0 to 1000, alone or by site name") from None
    if isinstance(given, float):
        default = given
    named = given if isinstance(given, dict) else {}
    rows = {site: row for site, row in named.items() if isinstance(row, dict)}
    columns = {site: weight for site, weight in named.items() if isinstance(weight, float)}
    clustering = set(sites) - set(describing)
    if not clustering.issuperset([*named, *(peer for row in rows.values() for peer in row)]):
        raise ValueError("It names a site that is not among those that cluster")

    def weight(site: str, peer: str) -> float:
        heard = site != peer and {site, peer} <= clustering
        heard &= target in (site, peer) or not answers_target
        return rows.get(site, {}).get(peer, columns.get(peer, default) if heard else 0.0)

    return [[weight(site, peer) for peer in sites] for site in sites]


class JobRequest(FrozenModel):
    """A job as an analyst submits it."""

    # The descriptions appear on the coordinator's API page.
    purpose: Purpose = Field(description="The study's purpose, exactly as the owners approved it.")
    tables: dict[Name, Name] = Field(
        min_length=1,
        max_length=limits.MAX_SITES,
        description="Each site's name, and the name of the table that it brings, usually `main`.",
    )
    target: Name = Field(description="The site that gets the result.")
    describing: tuple[Name, ...] = Field(
        default=(),
        description="The sites that send no evidence, and only describe the clusters in their own "
        "columns. They need `share_labels`.",
    )
    clusters: tuple[ClusterCount, ...] = Field(
        min_length=1,
        max_length=30,
        description="The number of clusters c, or a rising list of numbers to choose from.",
    )
    method: MethodName = Field(
        default=DEFAULT_METHOD, description="`classic` is the published method."
    )
    alpha: AlphaMatrix = Field(
        default_factory=dict,
        validate_default=True,
        description="How much a site's evidence weighs with its peers: by default 1 for `joint` "
        'and 0.25 for `classic`. Give one number for all, `{"lab": 0.5}` for the evidence of one '
        'site, or `{"clinic": {"lab": 0.5}}` for the weight that clinic gives lab. Replies hold '
        "a matrix, which you may also send: row i has the weights that site i gives, with the "
        "sites in name order. In `joint`, partners give each other a weight only if you name it.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="The same tables and seed give the same result."
    )
    clear_above: float = Field(
        default=0.85, gt=0, le=1, description="A record is clear above this top membership."
    )
    fuzzy_below: float = Field(
        default=0.65, gt=0, le=1, description="A record is fuzzy below this top membership."
    )
    refine: bool = Field(default=True, description="Whether to refine by the clear radius.")
    exact: bool = Field(
        default=False,
        description="Whether to skip grouping and rounding, so that partners can recover raw "
        "values. Sites refuse this unless their policy allows it.",
    )
    max_rounds: int = Field(
        default=100, ge=1, le=limits.MAX_ROUNDS, description="A fit stops after this many rounds."
    )
    tol: float = Field(
        default=1e-4, ge=0, description="A fit has converged when a round changes it by less."
    )
    starts: Annotated[int, Field(ge=1, le=limits.MAX_STARTS)] | None = Field(
        default=None, description="How many starts to try. By default the method chooses."
    )
    stability: int = Field(
        default=0, ge=0, le=limits.MAX_REFITS, description="How many subsamples to refit on."
    )
    link_only: bool = Field(default=False, description="Whether to count the overlap and stop.")
    keep_unrelated: bool = Field(
        default=False,
        description="Whether to keep a partner whose records bear no relation to the target's.",
    )
    share_labels: bool = Field(default=False, description="Whether partners get the final labels.")
    assign: JobId | None = Field(
        default=None, description="An earlier job whose stored models place this job's records."
    )
    analyst_key: HexKey | None = Field(
        default=None, description="The X25519 key to which a report for the analyst is sealed."
    )

    @field_validator("clusters", mode="before", json_schema_input_type=int | list[ClusterCount])
    @classmethod
    def _as_list(cls, clusters: object) -> object:
        return [clusters] if isinstance(clusters, int) else clusters

    @field_validator("alpha", mode="before", json_schema_input_type=AlphaByName | AlphaMatrix)
    @classmethod
    def _as_matrix(cls, alpha: object, validated: ValidationInfo) -> object:
        earlier = validated.data
        # An earlier field is missing if it was invalid, and that fault is then reported first.
        if (
            isinstance(alpha, list | tuple)
            or {"tables", "target", "describing", "method"} - earlier.keys()
        ):
            return alpha
        sites, target = sorted(earlier["tables"]), earlier["target"]
        return _alpha_matrix(alpha, sites, target, earlier["describing"], earlier["method"])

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
        if self.clusters[0] == 1 and (count > 1 or len(self.clusters) > 1):
            raise ValueError("The number of clusters must be at least 2")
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

    @cached_property
    def kind(self) -> JobKind:
        """What the job does. Code branches on this, and never on the two fields behind it."""
        if self.link_only:
            return Linking()
        return Assignment(self.assign) if self.assign else Fitting()

    def hears(self, site: str, peer: str) -> bool:
        """Whether the partitions of `peer` go to `site`."""
        if peer == self.target != site and METHODS[self.method].answers_target:
            return site not in self.describing
        return self.alpha[self.sites.index(site)][self.sites.index(peer)] > 0

    def weights(self, site: str) -> dict[str, float]:
        """The peers that `site` listens to, in name order, with their α."""
        row = self.alpha[self.sites.index(site)]
        return {peer: weight for peer, weight in zip(self.sites, row, strict=True) if weight > 0}


class Plan(JobRequest):
    """A request bound to a fresh job ID, its analyst and every site's keys."""

    job: JobId = Field(description="The job's ID.")
    analyst: Name = Field(description="Who submitted the job.")
    keys: dict[Name, PublicKeys] = Field(description="Each site's public keys.")
    protocol: int = Field(default=limits.PROTOCOL_VERSION, description="The protocol's version.")

    @model_validator(mode="after")
    def _keyed(self) -> Self:
        if self.keys.keys() != self.tables.keys():
            raise ValueError("The plan needs the keys of exactly its sites")
        return self

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(self.model_dump_json().encode()).digest()
