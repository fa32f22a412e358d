"""A site's share of a fitted model, kept so that later records can be assigned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clearradius_shared.plan import Plan
from clearradius_site.jobs.finish import Bearings
from clearradius_site.methods.classic.equations import ClassicModel
from clearradius_site.methods.interface import Model
from clearradius_site.methods.joint.model import JointModel
from clearradius_site.storage import arrays_of, arrays_under, load_bundle, save_bundle
from clearradius_site.summary.summary import Summary

_KINDS = {"classic": ClassicModel, "joint": JointModel}


@dataclass(frozen=True)
class StoredModel:
    plan: Plan
    space: str
    """The fingerprint of the space that the prototypes live in."""
    model: Model
    bearings: Bearings
    polished: Model
    """For the site's own results only, since it may have been fitted to exact rows."""

    def fits(self, plan: Plan, summary: Summary) -> bool:
        """Whether `plan` may use this model: the same study's sites, or fewer, and its table."""
        return (
            (plan.target, plan.method) == (self.plan.target, self.plan.method)
            and plan.tables.keys() <= self.plan.tables.keys()
            and summary.views[plan.method].fingerprint == self.space
        )

    def save(self, path: Path) -> None:
        kind = next(name for name, kind in _KINDS.items() if isinstance(self.model, kind))
        facts = {"plan": self.plan.model_dump(mode="json"), "space": self.space, "kind": kind}
        arrays = arrays_of(self.model, "model") | arrays_of(self.bearings, "bearings")
        arrays |= arrays_of(self.polished, "polished")
        save_bundle(path, "model", facts, arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        facts, arrays = load_bundle(path, "model")
        return cls(
            Plan.model_validate(facts["plan"]),
            facts["space"],
            _KINDS[facts["kind"]](**arrays_under(arrays, "model")),
            Bearings(**arrays_under(arrays, "bearings")),
            _KINDS[facts["kind"]](**arrays_under(arrays, "polished")),
        )
