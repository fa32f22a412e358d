"""One site per file on one machine: from files to the target's result folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from clearradius import diagnosis
from clearradius.fitted import FittedSite, save_sites
from clearradius.local_job import Finished, prepare, run_locally
from clearradius.memory import Member, side_by_side
from clearradius_shared.errors import InputError, JobError, Reason
from clearradius_shared.messages import Step, round_of
from clearradius_shared.plan import JobRequest
from clearradius_site.compiled import announce_compiling
from clearradius_site.results.write import FILES, write_results
from clearradius_site.summary.summary import Scale
from clearradius_site.tables import Table, read_table


@dataclass(frozen=True)
class Simulation:
    request: JobRequest
    files: Mapping[str, Path]
    out: Path | None
    """None only when the job just links."""
    id_column: str | None = None
    scale: Scale = "auto"
    earlier: Mapping[str, FittedSite] | None = None
    """The fitted sites, when records are being assigned."""
    progress: Callable[[str], None] = lambda text: None


def name_sites(files: Sequence[Path], earlier: Sequence[str] = ()) -> dict[str, Path]:
    """Sites are named by their files' stems, or after an earlier run's sites, in their order."""
    names = [file.name.removesuffix(".table.toml") for file in files]
    names = [
        name if name != file.name else file.stem for name, file in zip(names, files, strict=True)
    ]
    if len(files) == len(earlier) and not set(names) & set(earlier):
        names = list(earlier)
    for file, name in zip(files, names, strict=True):
        if not file.is_file():
            raise InputError(f"{file} is not a file.")
        if names.count(name) > 1:
            raise InputError(f"Two files would both make a site named '{name}'; rename one.")
    return dict(zip(names, files, strict=True))


def check_out(simulation: Simulation) -> None:
    """Find out before the job, not after it, that the results cannot be written."""
    if (out := simulation.out) is None:
        return
    written = {(out / name).resolve() for name in FILES}
    for file in simulation.files.values():
        if file.resolve() in written:
            raise InputError(f"The results would overwrite {file}; choose another --out folder.")
    if not next(folder for folder in (out, *out.absolute().parents) if folder.exists()).is_dir():
        raise InputError(f"--out must be a folder, and {out} cannot be one.")


def simulate_in_memory(simulation: Simulation) -> Finished:
    request, progress, earlier = simulation.request, simulation.progress, simulation.earlier

    def load(site: str) -> tuple[Table, Member]:
        folder = Path(scratch, str(request.sites.index(site)))
        folder.mkdir()
        table = read_table(
            simulation.files[site],
            id_column=simulation.id_column,
            encoding=earlier[site].encoding if earlier else None,
            scratch=folder,
        )
        if earlier:
            return table, earlier[site].member(table)
        return table, prepare(request, site, table, simulation.scale)

    def on_step(step: int) -> None:
        if step == Step.LINK or step >= Step.ROUNDS:
            progress(f"Round {round_of(step)}" if round_of(step) else "Linking records")

    check_out(simulation)
    with TemporaryDirectory(prefix="clearradius-") as scratch, announce_compiling(progress):
        progress("Reading and summarising the tables")
        loaded = dict(zip(simulation.files, side_by_side(load, simulation.files), strict=True))
        tables = {site: table for site, (table, _) in loaded.items()}
        members = {site: member for site, (_, member) in loaded.items()}
        try:
            finished = run_locally(request, tables, members, on_step)
        except JobError as error:
            if error.reason == Reason.NO_OVERLAP:
                diagnosis.check_spelling(tables, request.target, {})
            raise
        if finished.result and finished.sites and simulation.out:
            diagnosis.check_spelling(tables, request.target, finished.linked)
            progress("Writing the results")
            others = [tables[partner] for partner in request.partners]
            write_results(simulation.out, finished.result, tables[request.target], others)
            if not earlier:
                save_sites(simulation.out, finished.sites)
    return finished
