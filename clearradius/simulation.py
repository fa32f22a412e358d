"""A run with one site per file on one machine, whichever transport carries it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clearradius_shared.errors import InputError
from clearradius_shared.messages import Step, round_of
from clearradius_shared.plan import JobRequest

# Over HTTP the agents are forked from this process, so nothing here may load polars yet.
if TYPE_CHECKING:
    from clearradius.fitted import FittedSite
    from clearradius.local_job import Finished
    from clearradius_site.summary.summary import Scale
    from clearradius_site.tables import Table


@dataclass(frozen=True)
class Simulation:
    request: JobRequest
    files: Mapping[str, Path]
    out: Path | None
    """None only when the job just links."""
    id_column: str | None = None
    scale: "Scale" = "auto"
    earlier: "Mapping[str, FittedSite] | None" = None
    """The fitted sites, when records are being assigned."""
    progress: Callable[[str], None] = lambda text: None

    def on_step(self, step: int) -> None:
        if step == Step.LINK or step >= Step.ROUNDS:
            self.progress(f"Round {round_of(step)}" if round_of(step) else "Linking records")

    def check_out(self) -> None:
        """Find out before the job, not after it, that the results cannot be written."""
        from clearradius_site.outputs.write import FILES

        if (out := self.out) is None:
            return
        written = {(out / name).resolve() for name in FILES}
        for file in self.files.values():
            if file.resolve() in written:
                raise InputError(f"The results would overwrite {file}; choose another --out.")
        if not next(path for path in (out, *out.absolute().parents) if path.exists()).is_dir():
            raise InputError(f"--out must be a folder, and {out} cannot be one.")

    def write(self, finished: "Finished", tables: "Mapping[str, Table]") -> None:
        from clearradius.diagnosis import check_spelling
        from clearradius.fitted import save_sites
        from clearradius_site.outputs.write import write_results

        if not (finished.result and finished.sites and self.out):
            return
        check_spelling(tables, self.request.target, finished.linked)
        self.progress("Writing the results")
        others = [tables[partner] for partner in self.request.partners]
        write_results(self.out, finished.result, tables[self.request.target], others)
        if not self.earlier:
            save_sites(self.out, finished.sites)


def name_sites(files: Sequence[Path], earlier: Sequence[str] = ()) -> dict[str, Path]:
    """Sites are named by their files' stems, or after an earlier run's sites, in their order."""
    names = [Path(file.name.removesuffix(".gz")).stem.removesuffix(".table") for file in files]
    if len(files) == len(earlier) and not set(names) & set(earlier):
        names = list(earlier)
    for file, name in zip(files, names, strict=True):
        if not file.is_file():
            raise InputError(f"{file} is not a file.")
        if names.count(name) > 1:
            raise InputError(f"Two files would both make a site named '{name}'; rename one.")
    return dict(zip(names, files, strict=True))
