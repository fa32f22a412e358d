"""How far a job has come, in words that its user knows."""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from clearradius_shared.plan import FrozenModel

Count = Annotated[int, Field(ge=0, lt=2**40)]


class Stage(StrEnum):
    """The parts of a job, in their usual order. A job skips those that it does not need."""

    SIGNING = "signing the plan"
    LINKING = "linking records"
    CLUSTERING = "clustering"
    CHOOSING = "choosing c"
    TESTING = "testing the clusters"
    REFITTING = "refit"
    ASSIGNING = "assigning records"


class Progress(FrozenModel):
    """The stage that a job is in and, where the work can be counted, its place in that stage."""

    stage: Stage = Field(description="What the job is doing.")
    done: Count = Field(default=0, description="How many units of this stage have been reached.")
    total: Count | None = Field(default=None, description="How many units there are, if known.")

    def __str__(self) -> str:
        if not self.total:
            return self.stage.value
        separator = "" if self.stage == Stage.REFITTING else ":"
        return f"{self.stage}{separator} {self.done:,} of {self.total:,}"


OnProgress = Callable[[Progress], None]


def ignore_progress(progress: object) -> None:
    """Stand in for a listener when nobody is watching."""
