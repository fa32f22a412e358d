"""Checks a simulation's input, runs its job over either transport, and writes the result."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from clearradius.request import assignment_request, build_request
from clearradius.simulation import checks
from clearradius.simulation.model import FittedSite, load_sites, save_sites
from clearradius.simulation.transport import FinishedJob, ShowProgress, Simulation, Transport
from clearradius_shared.api import DEFAULT_TABLE
from clearradius_shared.errors import InputError
from clearradius_shared.plan import JobRequest
from clearradius_shared.progress import OnProgress, ignore_progress
from clearradius_site.jobs.result import Result
from clearradius_site.outputs.statistics.survival_columns import read_survival
from clearradius_site.outputs.write import FILES, write_results
from clearradius_site.summary.summary import Scale

OpenTransport = Callable[[Simulation, ShowProgress], AbstractContextManager[Transport]]


def plan_simulation(
    files: Sequence[Path],
    out: Path | None,
    *,
    describe: Sequence[Path] = (),
    assign: Path | None = None,
    id_column: str | None = None,
    scale: Scale = "auto",
    **options: Any,
) -> Simulation:
    """Turn a user's options into a simulation. `options` are those of `build_request`.

    With `assign`, the folder of an earlier result, the options are that run's instead.
    """
    if out is None and not options.get("link_only"):
        raise InputError("Say where the results go: --out DIR.")
    if assign and out and assign.resolve() == out.resolve():
        raise InputError("--out would overwrite the result that --assign names; choose another.")
    if out:
        _check_writable(out, [*files, *describe])
    earlier = load_sites(assign) if assign else {}
    sites = _name_sites(files, list(earlier))
    describing = _name_sites(describe, ())
    options["describing"] = dict.fromkeys(describing, DEFAULT_TABLE)
    if earlier:
        plan = next(iter(earlier.values())).model.plan
        request = assignment_request(plan, list(sites), options["describing"])
    else:
        tables = dict.fromkeys(sites, DEFAULT_TABLE)
        request = build_request(tables, purpose="Simulation", **options)
    return Simulation(request, sites | describing, out, id_column, scale, earlier)


def simulate(
    simulation: Simulation, open_transport: OpenTransport, show: ShowProgress = ignore_progress
) -> FinishedJob:
    """Prepare the sites, run the job and write its result."""
    with open_transport(simulation, show) as transport:
        return run_and_write(simulation, transport, show)


def run_and_write(simulation: Simulation, transport: Transport, show: ShowProgress) -> FinishedJob:
    """Run the job on sites that are ready, and write its result with every site's columns."""
    request, out = simulation.request, simulation.out
    job = run_job(transport, request, show)
    if not (job.result and out):
        return job
    tables = {name: site.table for name, site in transport.sites.items()}
    checks.check_spelling(tables, request.target, job.linked)
    show("Writing the results")
    partners = [tables[partner] for partner in request.partners]
    fitted = fitted_sites(transport, job)
    treatments = {name: site.treatment_text(name) for name, site in fitted.items()}
    summary = write_results(
        out, job.result, tables[request.target], partners, treatments=treatments
    )
    if not simulation.earlier:
        save_sites(out, fitted)
    return replace(job, warnings=tuple(summary.warnings))


def run_job(
    transport: Transport, request: JobRequest, on_progress: OnProgress = ignore_progress
) -> FinishedJob:
    """Run one job, with the checks that only someone who holds every table can make."""
    tables = {name: site.table for name, site in transport.sites.items()}
    checks.check_clusterable(request, tables)
    for table in tables.values():
        # An outcome that cannot be analysed is refused now, and not after the job.
        read_survival(table)
    with checks.naming_respelled_ids(tables, request.target):
        return transport.run(request, on_progress)


def result_of(job: FinishedJob) -> Result:
    """Return the result of a job that did more than link."""
    assert job.result is not None
    return job.result


def fitted_sites(transport: Transport, job: FinishedJob) -> dict[str, FittedSite]:
    """Collect what each site needs to assign new records to the job's clusters."""
    return {
        name: FittedSite.of(site.table, site.summary, job.models[name])
        for name, site in transport.sites.items()
        if name in job.models
    }


def _name_sites(files: Sequence[Path], earlier: Sequence[str]) -> dict[str, Path]:
    """Name sites by their files' stems, or after an earlier run's sites, in their order."""
    names = [Path(file.name.removesuffix(".gz")).stem.removesuffix(".table") for file in files]
    if len(files) == len(earlier) and not set(names) & set(earlier):
        names = list(earlier)
    for file, name in zip(files, names, strict=True):
        if not file.is_file():
            raise InputError(f"{file} is not a file.")
        if names.count(name) > 1:
            raise InputError(f"Two files would both make a site named '{name}'; rename one.")
    return dict(zip(names, files, strict=True))


def _check_writable(out: Path, inputs: Sequence[Path]) -> None:
    """Find out before the job, not after it, that the results cannot be written."""
    written = {(out / name).resolve() for name in FILES}
    for file in inputs:
        if file.resolve() in written:
            raise InputError(f"The results would overwrite {file}; choose another --out.")
    if not next(path for path in (out, *out.absolute().parents) if path.exists()).is_dir():
        raise InputError(f"--out must be a folder, and {out} cannot be one.")
