"""What the coordinator knows of a release: sealed statistics that a site sends after a job."""

from pydantic import Field

from clearradius_shared.plan import FrozenModel, JobId, Name, Plan


class WaitingRelease(FrozenModel):
    """A release that its reader has not collected yet."""

    job: JobId = Field(description="The job whose clusters it describes.")
    sender: Name = Field(description="The site that released it.")


def reader_of(plan: Plan, sender: str) -> str:
    """A partner releases to the target, and the target to the analyst."""
    return plan.analyst if sender == plan.target else plan.target
