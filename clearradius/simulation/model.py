"""What a simulation keeps of each site, so that new records can be assigned later."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from clearradius_shared.errors import InputError
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.outputs.conclude import components_used
from clearradius_site.outputs.report.treatment_wording import treatment_text
from clearradius_site.summarise.carry import without_records
from clearradius_site.summarise.treatments import columns_by_treatment
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Encoding, Table

FOLDER = "model"


@dataclass(frozen=True)
class FittedSite:
    """One site's share of a fitted model."""

    encoding: Encoding
    summary: Summary
    """The summary holds the site's spaces and group means, but no record."""
    model: StoredModel

    @classmethod
    def of(cls, table: Table, summary: Summary, model: StoredModel) -> Self:
        return cls(table.encoding, without_records(summary), model)

    def treatment_text(self, name: str) -> str:
        """Say what was done to this site's columns, as its release would."""
        space = self.summary.views[self.model.plan.method].space
        treatments = columns_by_treatment(space, self.encoding, self.summary.scale)
        return treatment_text(name, treatments, components_used(space, self.model.model))


def save_sites(out: Path, sites: Mapping[str, FittedSite]) -> None:
    """Write each site into a numbered folder of the result in `out`."""
    for number, site in enumerate(sites.values(), 1):
        folder = out / FOLDER / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "encoding.json").write_text(site.encoding.to_json(), encoding="utf-8")
        site.summary.save(folder / "groups.npz")
        site.model.save(folder / "model.npz")


def load_sites(out: Path) -> dict[str, FittedSite]:
    """Read the sites of the run that wrote `out`, in the order of its files."""
    if not (out / FOLDER / "1").is_dir():
        raise InputError(f"{out} holds no model; give the --out folder of an earlier run.")
    plan = StoredModel.load(out / FOLDER / "1" / "model.npz").plan
    clustering_sites = [name for name in plan.tables if name not in plan.describing]
    sites = {}
    for number, name in enumerate(clustering_sites, 1):
        folder = out / FOLDER / str(number)
        model = StoredModel.load(folder / "model.npz")
        if model.plan.job != plan.job:
            raise InputError(f"The model in {out} mixes two runs; fit it again.")
        if name != plan.target:
            # Version 0.1.0 saved the target's refitted model here. Only a target's is ever needed.
            model = replace(model, polished=model.model)
        encoding = Encoding.from_json((folder / "encoding.json").read_bytes())
        sites[name] = FittedSite(encoding, Summary.load(folder / "groups.npz"), model)
    return sites
