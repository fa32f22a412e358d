"""The clustering methods: all that the plan, the commands and the report need to know of each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

MethodName = Literal["joint", "classic"]
DEFAULT_METHOD: MethodName = "joint"
GROUPING_METHOD: MethodName = "joint"
"""Groups and openings are made in this method's space, whichever method a job uses."""


@dataclass(frozen=True)
class MethodTerms:
    default_alpha: float
    answers_target: bool
    """Whether partners answer the target alone. They then hear it whatever α is, and hear each
    other only if a full matrix α asks for that."""
    closing_rounds: int
    """The rounds over all records that follow the rounds on a sample."""
    most_matrices: Callable[[int, int, bool], int]
    """The most that a site's rounds send, from `max_rounds`, the refits and being the target."""
    description: str
    """What the method fits, as a clause of a report's Methods paragraph."""
    refinement: str
    """How it refines fuzzy records, as such a clause."""


METHODS: dict[MethodName, MethodTerms] = {
    "joint": MethodTerms(
        default_alpha=1.0,
        answers_target=True,
        closing_rounds=1,
        # The target sends labels beside its evidence, and refits without a message.
        most_matrices=lambda rounds, refits, is_target: rounds * (2 if is_target else 1),
        description="a Gaussian mixture with one covariance for each site, in which the sites are "
        "independent given the cluster",
        refinement="multiplying each membership by one plus the record's share by the clear radius",
    ),
    "classic": MethodTerms(
        default_alpha=0.25,
        answers_target=False,
        # Each round shrinks the error of equation (3) by ψ / (1 + ψ).
        closing_rounds=3,
        most_matrices=lambda rounds, refits, is_target: (1 + refits) * (rounds + is_target),
        description="Pedrycz's horizontal collaborative fuzzy c-means",
        refinement="their distances beyond each cluster's clear radius, after Gao et al.",
    ),
}
