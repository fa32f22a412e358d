"""A site's share of a fitted model, kept so that later records can be assigned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clearradius_shared.plan import Plan
from clearradius_site.jobs.finish import ClusterLayout
from clearradius_site.jobs.result import Verdict
from clearradius_site.methods.interface import Model
from clearradius_site.methods.registry import IMPLEMENTATIONS
from clearradius_site.storage import arrays_of, arrays_under, load_bundle, save_bundle
from clearradius_site.summary.summary import Summary


@dataclass(frozen=True)
class StoredModel:
    plan: Plan
    space: str
    """The fingerprint of the space that the prototypes live in."""
    model: Model
    """The model that was fitted to the summary. All that the site sends comes from this one."""
    layout: ClusterLayout
    polished: Model
    """The model for the site's own results only, since it may have been fitted to exact rows."""
    verdict: Verdict | None = None
    """Whether the clusters were distinct groups. A model of format version 1 was not tested."""
    left_out: tuple[str, ...] = ()
    """The partners whose records bore no relation to the target's."""

    def fits(self, plan: Plan, summary: Summary) -> bool:
        """Whether `plan` may use this model: the same study's sites, or fewer, and its table."""
        return (
            (plan.target, plan.method) == (self.plan.target, self.plan.method)
            and set(plan.clustering_sites) <= set(self.plan.clustering_sites)
            and summary.views[plan.method].fingerprint == self.space
        )

    def save(self, path: Path) -> None:
        # An answer of one cluster has the simplest kind of model, whatever the plan's method.
        kind = next(
            name for name, each in IMPLEMENTATIONS.items() if type(self.model) is each.model
        )
        facts = {
            "plan": self.plan.model_dump(mode="json"),
            "space": self.space,
            "kind": kind,
            "verdict": self.verdict and self.verdict.model_dump(),
            "left_out": self.left_out,
        }
        arrays = arrays_of(self.model, "model") | arrays_of(self.polished, "polished")
        save_bundle(path, "model", facts, arrays | arrays_of(self.layout, "layout"))

    @classmethod
    def load(cls, path: Path) -> Self:
        facts, arrays = load_bundle(path, "model")
        if "verdict" not in facts:
            facts, arrays = facts | {"verdict": None, "left_out": ()}, _from_version_1(arrays)
        model_type = IMPLEMENTATIONS[facts["kind"]].model
        return cls(
            Plan.model_validate(facts["plan"]),
            facts["space"],
            model_type(**arrays_under(arrays, "model")),
            ClusterLayout(**arrays_under(arrays, "layout")),
            model_type(**arrays_under(arrays, "polished")),
            facts["verdict"] and Verdict(**facts["verdict"]),
            tuple(facts["left_out"]),
        )


def _from_version_1(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Version 1 had no doubt, and kept the squared distances from which the offsets follow."""
    arrays = {name.replace("bearings.", "layout."): each for name, each in arrays.items()}
    # The first distance was added for an exact record, and the second for a group's mean.
    for model, added in (("polished", 0), ("model", 1)):
        if (distances := arrays.pop(f"{model}.blur", None)) is not None:
            spreads, width = arrays[f"{model}.spreads"], len(arrays[f"{model}.whitening"])
            arrays[f"{model}.offsets"] = -(width * np.log(spreads) + distances[added] / spreads) / 2
            arrays[f"{model}.doubt"] = np.eye(len(spreads))
    return arrays
