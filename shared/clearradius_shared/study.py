"""A study's terms, and the code by which its sites' owners confirm them."""

import base64
import hashlib
import json
import re
from datetime import date, timedelta
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from clearradius_shared.errors import InputError
from clearradius_shared.limits import MAX_SITES
from clearradius_shared.plan import FrozenModel, HexKey, Name, PublicKeys, Purpose

DEFAULT_JOBS = 20
DEFAULT_DAYS = 180
MAX_TABLES_A_SITE = 10

# A code is base 32. Its first 40 characters are 200 bits of a hash of the terms and all keys, so
# making two studies share a code takes about 2**100 attempts. The rest only name a mismatch: four
# characters hash the terms without the keys, and the last four are a checksum against mistyping.
_DIGEST_LENGTH = 40
_TAG_LENGTH = 4
_GROUP_LENGTH = 8
CODE_PATTERN = r"^[a-z2-7]{8}(-[a-z2-7]{8}){5}$"

TableNames = Annotated[tuple[Name, ...], Field(min_length=1, max_length=MAX_TABLES_A_SITE)]


def default_end() -> date:
    return date.today() + timedelta(DEFAULT_DAYS)


class StudyRequest(FrozenModel):
    """The terms of a study, as an analyst proposes them."""

    purpose: Purpose = Field(description="The study's name, which each of its jobs must state.")
    sites: dict[Name, TableNames] = Field(
        min_length=1,
        max_length=MAX_SITES,
        description="Each site's name, and the names of the tables that it may bring to a job.",
    )
    target: Name = Field(description="The site that gets the results.")
    describing: tuple[Name, ...] = Field(
        (), description="The sites that only describe the clusters. They need `share_labels`."
    )
    max_jobs: int = Field(DEFAULT_JOBS, ge=1, le=10**9, description="The most jobs to be run.")
    until: date = Field(
        default_factory=default_end,
        description=f"The last day for a job. By default it is {DEFAULT_DAYS} days from now.",
    )
    share_labels: bool = Field(
        False, description="Whether the other sites may get the target's final labels."
    )
    release_in_advance: bool = Field(
        False, description="Whether sites release their statistics without a further command."
    )
    analyst_key: HexKey | None = Field(
        None, description="The analyst's X25519 public key, to which a released report is sealed."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.target not in self.sites or self.target in self.describing:
            raise ValueError("The target must be one of the sites, and cannot only describe")
        if not set(self.describing) <= set(self.sites):
            raise ValueError("Every describing site must be one of the sites")
        if self.describing and not self.share_labels:
            raise ValueError("Describing sites need the labels to be shared")
        return self


class Proposal(StudyRequest):
    """A study's terms, bound to its analyst and to every site's keys."""

    analyst: Name = Field(description="The one member who may submit the study's jobs.")
    keys: dict[Name, PublicKeys] = Field(description="Each site's public keys.")

    @model_validator(mode="after")
    def _keyed(self) -> Self:
        if self.keys.keys() != self.sites.keys():
            raise ValueError("The proposal needs the keys of exactly its sites")
        return self

    @property
    def code(self) -> str:
        """Compute the study code. Each party does so, and never takes the coordinator's word."""
        body = _hash(self._canonical())[:_DIGEST_LENGTH] + self._terms_tag()
        return _grouped(body + _hash(body)[:_TAG_LENGTH])

    def has_terms_of(self, code: str) -> bool:
        """Guess whether `code` was made for these terms, whatever the keys, to name a fault."""
        return code.replace("-", "")[_DIGEST_LENGTH:].startswith(self._terms_tag())

    def _terms_tag(self) -> str:
        return _hash(self._canonical("keys", "analyst_key"))[:_TAG_LENGTH]

    def _canonical(self, *left_out: str) -> str:
        fields = self.model_dump(mode="json", exclude=set(left_out))
        return json.dumps(["clearradius study 1", fields], sort_keys=True)


def checked_code(text: str) -> str:
    """Check a code as someone typed it, and return it in its usual spelling."""
    characters = re.sub(r"[\s-]", "", text).lower()
    body, checksum = characters[:-_TAG_LENGTH], characters[-_TAG_LENGTH:]
    if len(body) != _DIGEST_LENGTH + _TAG_LENGTH or _hash(body)[:_TAG_LENGTH] != checksum:
        raise InputError(
            "That study code is wrong: it is mistyped or incomplete. A code is the six groups of "
            "eight characters that 'job propose' prints."
        )
    return _grouped(characters)


def _hash(text: str) -> str:
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()


def _grouped(characters: str) -> str:
    starts = range(0, len(characters), _GROUP_LENGTH)
    return "-".join(characters[start : start + _GROUP_LENGTH] for start in starts)


class OwnerDecision(StrEnum):
    """What a site's owner has done about a proposed study."""

    WAITING = "waiting"
    APPROVED = "approved"
    WITHDRAWN = "withdrawn"


class DecisionUpdate(FrozenModel):
    """A site's news for the analyst. It grants nothing: each site enforces its own approval."""

    decision: OwnerDecision = Field(description="What the site's owner has done.")


class StudyStatus(FrozenModel):
    """A proposed study, and which of its sites have approved it."""

    proposal: Proposal = Field(description="The terms and every party's keys.")
    code: str = Field(description="The study code, as the coordinator computes it.")
    decisions: dict[Name, OwnerDecision] = Field(description="What each site last reported.")

    def sites_that(self, decision: OwnerDecision) -> list[str]:
        return [site for site in self.proposal.sites if self.decisions.get(site) == decision]
