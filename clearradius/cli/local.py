"""The commands that run a whole federation on this machine."""

from enum import StrEnum
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clearradius.cli import options
from clearradius.cli.terminal import say
from clearradius_shared.errors import InputError
from clearradius_shared.methods import DEFAULT_METHOD

if TYPE_CHECKING:
    from clearradius.simulation.runner import OpenTransport


class TransportName(StrEnum):
    memory = "memory"
    http = "http"


def demo(
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("out"),
    paper: Annotated[
        bool, Option("--paper", help="Rerun the experiments of the clear-radius paper instead.")
    ] = False,
) -> None:
    """Cluster a real data set through a coordinator and three site agents on this machine."""
    from clearradius.cli import demo_views
    from clearradius.cli.progress import progress_display
    from clearradius.demo.paper import run_experiments
    from clearradius.demo.wines import run_demo

    if not paper:
        with progress_display() as show:
            alone, together = run_demo(out, show)
        demo_views.show_demo(alone, together, out)
        return
    with progress_display() as show:
        experiments = run_experiments(out, show)
    demo_views.show_experiments(experiments)
    if find_spec("matplotlib"):
        from clearradius.demo.figures import draw_figures

        draw_figures(experiments, out)
        say(f"The figures and tables are in {out}.")
    else:
        say(f"The tables are in {out}. For the figures too, install 'clearradius[paper]'.")


def simulate(
    files: Annotated[
        list[Path], Argument(help="One table per site: CSV, TSV, Excel, Parquet or a description.")
    ],
    clusters: options.Clusters = None,
    out: Annotated[Path | None, Option(help="The folder for the results.")] = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column that links records.")
    ] = None,
    describe: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A site that only describes the clusters. Repeatable."),
    ] = None,
    target: options.Target = None,
    method: options.MethodOption = DEFAULT_METHOD,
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
    keep_unrelated: options.KeepUnrelated = False,
    assign: Annotated[
        Path | None,
        Option(metavar="DIR", help="Place these records in the clusters of that earlier result."),
    ] = None,
    transport: Annotated[
        TransportName | None,
        Option(help="'http' starts a real coordinator and agents. Default: memory."),
    ] = None,
    keep_state: Annotated[
        Path | None,
        Option(metavar="DIR", help="Keep the coordinator's and sites' folders. Implies http."),
    ] = None,
) -> None:
    """Cluster files that hold different columns about the same records, one site per file."""
    from clearradius.cli.progress import progress_display
    from clearradius.cli.result_views import show_simulation
    from clearradius.simulation import runner

    simulation = runner.plan_simulation(
        files,
        out,
        describe=describe or (),
        assign=assign,
        id_column=id_column,
        scale=scale.value,
        clusters=clusters,
        target=target,
        method=method,
        alpha=alpha,
        seed=seed,
        delta=delta,
        refine=refine,
        exact=exact,
        stability=stability,
        max_rounds=max_rounds,
        link_only=link_only,
        keep_unrelated=keep_unrelated,
    )
    with progress_display() as show:
        job = runner.simulate(simulation, _opener(transport, keep_state), show)
    show_simulation(simulation, job)


def _opener(transport: TransportName | None, keep_state: Path | None) -> "OpenTransport":
    """Load only the chosen transport, since a job in memory needs no database or web client."""
    if keep_state and transport == TransportName.memory:
        raise InputError("--keep-state needs --transport http: in memory there are no folders.")
    if keep_state or transport == TransportName.http:
        from clearradius.simulation.http import files_over_http

        return partial(files_over_http, state=keep_state)
    from clearradius.simulation.memory import files_in_memory

    return files_in_memory
