"""All that a site may send once records are linked: who sends it, and how wide and fine it is.

The bounds follow from the plan alone. A method cannot declare its own, and a message of any other
type is refused. Every site also holds what it receives to the same bounds.
"""

from dataclasses import dataclass
from typing import Literal

from clearradius_shared.methods import METHODS
from clearradius_shared.plan import Plan
from clearradius_site.methods import messages
from clearradius_site.methods.classic.equations import parts_in_a_row
from clearradius_site.methods.joint import evidence, opening


@dataclass(frozen=True)
class Bound:
    what: str
    """The words that the ledger uses for the message."""
    sender: Literal["target", "partner", "either"]
    scores: int = 0
    """The most numbers beside the matrix. They leave rounded to 0.01."""
    width: int = 0
    """The most cells for each record."""
    levels: int = 0
    """How many values a cell can take, unless the owners have allowed an exact job."""
    matrices: int = 0
    """What the message counts against the owner's cap."""


def bounds_for(plan: Plan) -> dict[type[messages.Message], Bound]:
    c, sites = plan.clusters[-1], len(plan.sites)
    axes = opening.opened_components(c)
    bounds: dict[type[messages.Message], Bound] = {
        messages.Subset: Bound("which records are used", "target", width=1, levels=2),
        messages.Opening: Bound(
            "opening partition",
            "partner",
            scores=axes,
            width=axes + 1,
            levels=opening.LEVELS,
            matrices=1,
        ),
        messages.Decision: Bound("number of clusters and verdict", "target", scores=3 + sites),
        messages.Doubt: Bound("doubt between clusters", "target", scores=c * c),
        messages.Labels: Bound("working labels", "target", width=1, levels=c + 1, matrices=1),
        messages.Agreement: Bound("agreement score", "partner", scores=1),
        messages.Stop: Bound("end of the rounds", "target", scores=1),
    }
    if METHODS[plan.method].answers_target:
        levels = len(evidence.SHORTFALLS)
        bounds[messages.Evidence] = Bound(
            "evidence partition", "either", scores=1, width=c, levels=levels, matrices=1
        )
    else:
        bounds[messages.Memberships] = Bound(
            "membership partition", "either", width=c, levels=parts_in_a_row(c) + 1, matrices=1
        )
    if plan.share_labels:
        bounds[messages.FinalLabels] = Bound(
            "final labels", "target", scores=c + 2, width=1, levels=c + 1, matrices=1
        )
    return bounds
