"""The commands that run a whole federation on this machine."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clearradius.cli import options, terminal
from clearradius_shared.errors import InputError


class Transport(StrEnum):
    memory = "memory"
    http = "http"


def demo(
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("out"),
    paper: Annotated[
        bool, Option("--paper", help="Rerun the experiments of the clear-radius paper instead.")
    ] = False,
) -> None:
    """Cluster a real data set through a coordinator and three site agents on this machine."""
    if paper:
        from clearradius.paper.experiments import rerun

        rerun(out)
    else:
        from clearradius.demo import run_demo

        run_demo(out)


def simulate(
    files: Annotated[
        list[Path], Argument(help="One table per site: CSV, TSV, Excel, Parquet or a description.")
    ],
    clusters: options.Clusters = None,
    out: Annotated[Path | None, Option(help="The folder for the results.")] = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column that links records.")
    ] = None,
    target: options.Target = None,
    method: options.MethodOption = options.Method.joint,
    alpha: options.Alpha = None,
    seed: options.Seed = 0,
    delta: options.Delta = "0.15",
    refine: options.Refine = True,
    scale: Annotated[
        options.Scale, Option(help="'none' keeps the columns' own units.")
    ] = options.Scale.auto,
    exact: options.Exact = False,
    stability: options.Stability = 0,
    max_rounds: options.MaxRounds = 100,
    link_only: options.LinkOnly = False,
    assign: Annotated[
        Path | None,
        Option(metavar="DIR", help="Place these records in the clusters of that earlier result."),
    ] = None,
    transport: Annotated[
        Transport | None,
        Option(help="'http' starts a real coordinator and agents. Default: memory."),
    ] = None,
    keep_state: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep the coordinator's and sites' folders. Implies http."),
    ] = None,
) -> None:
    """Cluster files that hold different columns about the same records, one site per file."""
    if out is None and not link_only:
        raise InputError("Say where the results go: --out DIR.")
    if keep_state and transport == Transport.memory:
        raise InputError("--keep-state needs --transport http: in memory there are no folders.")
    if assign and out and assign.resolve() == out.resolve():
        raise InputError("--out would overwrite the result that --assign names; choose another.")

    from clearradius.request import assignment_request, build_request
    from clearradius.simulation import Simulation, name_sites

    earlier = None
    if assign:
        from clearradius.fitted import load_sites

        earlier = load_sites(assign)
    sites = name_sites(files, list(earlier or ()))
    if earlier:
        request = assignment_request(next(iter(earlier.values())).model.plan, list(sites))
    else:
        request = build_request(
            dict.fromkeys(sites, "main"),
            purpose="Simulation",
            clusters=clusters,
            target=target,
            method=method.value,
            alpha=alpha,
            seed=seed,
            delta=delta,
            refine=refine,
            exact=exact,
            stability=stability,
            max_rounds=max_rounds,
            link_only=link_only,
        )
    with terminal.progress() as progress:
        simulation = Simulation(request, sites, out, id_column, scale.value, earlier, progress)
        if keep_state or transport == Transport.http:
            from clearradius.simulation_http import simulate_over_http

            finished = simulate_over_http(simulation, keep_state)
        else:
            from clearradius.simulation_memory import simulate_in_memory

            finished = simulate_in_memory(simulation)
    from clearradius.cli.outcome import show

    show(simulation, finished)
