"""What `simulate` prints when it is done."""

import numpy as np

from clearradius.cli.terminal import say, table
from clearradius.simulation.transport import FinishedJob, Simulation
from clearradius_shared.plan import Assignment
from clearradius_site.jobs.result import Result
from clearradius_site.methods.tiers import FUZZY
from clearradius_site.outputs.report.wording import headline, verdict
from clearradius_site.outputs.write import REPORT


def show_simulation(simulation: Simulation, job: FinishedJob) -> None:
    """Print the verdict first, then the clusters, the sites and the report's warnings."""
    if job.result is None or simulation.out is None:
        _show_sites(simulation, job)
        return
    for line in _about_clusters(job.result):
        say(line)
    say()
    _show_sites(simulation, job)
    say()
    for warning in job.warnings:
        say(f"Warning: {warning}")
    say(f"Open {simulation.out / REPORT} for the report.")


def _about_clusters(result: Result) -> list[str]:
    findings, records = result.findings, len(result.labels)
    if findings.clusters == 1:
        return [f"No cluster structure was found in the {records:,} records. {verdict(findings)}"]
    sizes = ", ".join(f"{n:,}" for n in np.bincount(result.labels, minlength=findings.clusters))
    if isinstance(findings.plan.kind, Assignment):
        lines = [
            verdict(findings),
            f"Assigned {records:,} records to {findings.clusters} clusters: {sizes}.",
            f"Far from every cluster: {np.count_nonzero(result.far):,}.",
        ]
    elif findings.verdict and not findings.verdict.distinct:
        lines = [
            f"{headline(findings, records)}. {verdict(findings)}",
            f"Sizes of the slices: {sizes}.",
        ]
    else:
        found = f"Found {findings.clusters} clusters in {records:,} records: {sizes}."
        lines = [verdict(findings), found]
    return [*lines, fuzzy_line(result)]


def _show_sites(simulation: Simulation, job: FinishedJob) -> None:
    listed = job.linked[simulation.request.target]
    checks = job.result.findings.link_checks if job.result else {}
    rows = [
        [
            site,
            f"{job.linked[site]:,}",
            f"{job.linked[site] / listed:.1%}",
            "left out" if site in checks and checks[site].left_out else "",
        ]
        for site in simulation.files
    ]
    table(["Site", "Linked", "Share of the target's records", ""], rows)


def fuzzy_line(result: Result) -> str:
    before, after = len(result.fuzzy), np.count_nonzero(result.tiers == FUZZY)
    if not result.refined:
        return f"Fuzzy records: {before:,}."
    return f"Fuzzy records: {before:,} before refinement, {after:,} after."
