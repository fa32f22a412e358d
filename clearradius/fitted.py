"""What a local run keeps of each site so that new records can be assigned later."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clearradius.memory import Member
from clearradius_shared.errors import InputError
from clearradius_site.jobs.stored import StoredModel
from clearradius_site.summarise.ids import Ordered
from clearradius_site.summarise.versions import as_newcomers, without_records
from clearradius_site.summary.summary import Summary
from clearradius_site.tables import Encoding, Table

FOLDER = "model"


@dataclass(frozen=True)
class FittedSite:
    encoding: Encoding
    summary: Summary
    """Spaces and group means, without any record."""
    model: StoredModel

    @classmethod
    def of(cls, table: Table, summary: Summary, model: StoredModel) -> Self:
        return cls(table.encoding, without_records(summary), model)

    def member(self, table: Table, order: Ordered | None = None) -> Member:
        """This site, ready for a job that assigns the records of `table`."""
        return Member(as_newcomers(table, self.summary, order), self.model)


def save_sites(out: Path, sites: Mapping[str, FittedSite]) -> None:
    for number, site in enumerate(sites.values(), 1):
        folder = out / FOLDER / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "encoding.json").write_text(site.encoding.to_json())
        site.summary.save(folder / "groups.npz")
        site.model.save(folder / "model.npz")


def load_sites(out: Path) -> dict[str, FittedSite]:
    """The sites of the run that wrote `out`, in the order of its files."""
    if not (out / FOLDER / "1").is_dir():
        raise InputError(f"{out} holds no model; give the --out folder of an earlier run.")
    plan = StoredModel.load(out / FOLDER / "1" / "model.npz").plan
    sites = {}
    for number, name in enumerate(plan.tables, 1):
        folder = out / FOLDER / str(number)
        sites[name] = FittedSite(
            Encoding.from_json((folder / "encoding.json").read_bytes()),
            Summary.load(folder / "groups.npz"),
            StoredModel.load(folder / "model.npz"),
        )
        if sites[name].model.plan.job != plan.job:
            raise InputError(f"The model in {out} mixes two runs; fit it again.")
    return sites
