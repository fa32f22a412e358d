"""What `simulate` prints when it is done."""

import numpy as np

from clearradius.cli.terminal import say, table
from clearradius.simulation.transport import FinishedJob, Simulation
from clearradius_site.jobs.result import FUZZY, Result
from clearradius_site.outputs.write import REPORT

_STOPPED = {
    "converged": "Converged after {} rounds.",
    "cycle": "Stopped after {} rounds, when the partitions began to repeat.",
    "max_rounds": "Stopped at the limit of {} rounds without converging.",
}


def show_simulation(simulation: Simulation, finished: FinishedJob) -> None:
    request, result = simulation.request, finished.result
    listed = finished.linked[request.target]
    table(
        ["Site", "Linked", "Share of the target's records"],
        [
            [site, f"{finished.linked[site]:,}", f"{finished.linked[site] / listed:.1%}"]
            for site in simulation.files
        ],
    )
    if result is None or simulation.out is None:
        return
    findings = result.findings
    say()
    counts = np.bincount(result.labels, minlength=findings.clusters)
    sizes = ", ".join(f"{size:,}" for size in counts)
    if findings.stopped == "assigned":
        say(f"Assigned {listed:,} records to {findings.clusters} clusters: {sizes}.")
        say(f"Far from every cluster: {np.count_nonzero(result.far):,}.")
    elif findings.clusters == 1:
        say(f"No cluster structure was found in the {listed:,} records.")
    else:
        say(f"Found {findings.clusters} clusters in {listed:,} records: {sizes}.")
        say(_STOPPED[findings.stopped].format(findings.rounds))
    if findings.clusters > 1:
        say(fuzzy_line(result))
    for warning in findings.warnings:
        say(f"Warning: {warning}")
    say(f"Open {simulation.out / REPORT} for the report.")


def fuzzy_line(result: Result) -> str:
    before, after = len(result.fuzzy), np.count_nonzero(result.tiers == FUZZY)
    if not result.refined:
        return f"Fuzzy records: {before:,}."
    return f"Fuzzy records: {before:,} before refinement, {after:,} after."
