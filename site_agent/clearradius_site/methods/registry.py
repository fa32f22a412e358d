"""The code behind each method that `clearradius_shared.methods` names."""

from collections.abc import Callable
from dataclasses import dataclass

from clearradius_shared.methods import MethodName
from clearradius_site.methods.classic import rounds as classic
from clearradius_site.methods.classic.equations import ClassicModel
from clearradius_site.methods.interface import Fit, Inbound, Model, SiteContext, Steps
from clearradius_site.methods.joint import rounds as joint
from clearradius_site.methods.joint.model import JointModel
from clearradius_site.methods.joint.search import Clustering
from clearradius_site.methods.messages import Decision


@dataclass(frozen=True)
class Method:
    lead: Callable[[SiteContext, Decision, Clustering], Steps[Fit]]
    """The target's rounds, given its clustering of the openings. They first send the decision."""
    follow: Callable[[SiteContext, int, Inbound], Steps[Fit]]
    """A partner's rounds, given the number of clusters and all that came with the decision."""
    model: type[Model]
    samples_alone: bool
    """Whether a site on its own also runs its rounds on a sample of a large table."""


IMPLEMENTATIONS: dict[MethodName, Method] = {
    "joint": Method(joint.lead, joint.follow, JointModel, samples_alone=True),
    "classic": Method(classic.lead, classic.follow, ClassicModel, samples_alone=False),
}
