"""`site release`, which shows an owner what would leave and then sends it."""

import sys
from pathlib import Path

import typer

from clearradius.cli.terminal import say, table
from clearradius_shared.errors import InputError
from clearradius_shared.formats import count_range, figure, named, p_value
from clearradius_site.agent.collecting import collect_awaited
from clearradius_site.agent.releasing import Draft, draft_release, send
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.results import find_result
from clearradius_site.outputs.table1 import WITHHELD, table1_rows
from clearradius_site.protocol.statistics import SiteStatistics, SurvivalStatistics


def release_job(site: Site, prefix: str, out: Path | None, *, dry_run: bool, ask: bool) -> None:
    """Show a release and send it. Only a terminal is asked, since a script has consented."""
    if not prefix:
        raise InputError("Say which job to release; 'site status' lists them.")
    job = find_result(site, prefix)
    collect_awaited(site, job)
    draft = draft_release(site, job)
    _show_draft(draft)
    if out:
        _write_files(draft, out)
    if dry_run or (ask and sys.stdin.isatty() and not typer.confirm("Release this?")):
        say("Nothing was sent.")
        return
    with site.connect() as connection:
        send(site, connection, draft)
    say("Released, and entered in the ledger.")


def _write_files(draft: Draft, out: Path) -> None:
    """Write the files that would leave, but never over the target's own of the same names."""
    if taken := [name for name in draft.files if (out / name).exists()]:
        raise InputError(f"{out / taken[0]} exists; choose an empty folder for --out.")
    out.mkdir(parents=True, exist_ok=True)
    for name, text in draft.files.items():
        (out / name).write_bytes(text.encode())
    say(f"The files are in {out}.")


def _show_draft(draft: Draft) -> None:
    plan, (own, *passed_on) = draft.job.plan, draft.statistics
    say(f"Job {plan.job} ({plan.purpose}): these figures of '{own.site}' would leave.")
    _show_columns(own)
    if own.survival:
        _show_survival(own.survival)
    say()
    for sentence in filter(None, (own.treatment, *own.omissions)):
        say(sentence)
    say(f"Each figure rests on at least {own.group_size} records, and {WITHHELD} is withheld.")
    if own.site != plan.target:
        say(f"They go to the target '{plan.target}', which may pass them on to '{plan.analyst}'.")
        return
    if passed_on:
        say(f"With them goes what {named([each.site for each in passed_on])} released.")
    say(f"They go to the analyst '{plan.analyst}' as {', '.join(draft.files)},")
    say("which also give the clusters' sizes and the job's checks, and no record.")
    say(f"The analyst's key is {draft.reader_key}.")
    if not draft.key_is_pinned:
        say(
            "It came through the coordinator. Ask the analyst whether 'job results' shows the same."
        )


def _show_columns(statistics: SiteStatistics) -> None:
    lines = []
    for row in table1_rows([statistics]):
        test = row.column.association
        texts = [f"{cell.text} {cell.quartiles}".strip() for cell in row.cells]
        sizes = "/".join(str(size or WITHHELD) for size in row.column.records)
        result = f"p {p_value(test.p)}, effect {test.effect_size:g}" if test else ""
        lines.append([row.name, sizes, *texts, result])
    if lines:
        say()
        say("Each cell is a count (share), or a mean (SD) and a median [quartiles].")
        clusters = [f"CLUSTER {number}" for number in range(1, len(lines[0]) - 2)]
        table(["COLUMN", "N", *clusters, "TEST"], lines)


def _show_survival(outcome: SurvivalStatistics) -> None:
    say()
    say(f"Survival ('{outcome.time}', '{outcome.event}'): log-rank p {p_value(outcome.logrank_p)}")
    lines = [
        [
            ratio.cluster,
            records or WITHHELD,
            count_range(events),
            _with_interval(ratio.hazard_ratio, ratio.low, ratio.high),
        ]
        for records, events, ratio in zip(
            outcome.records, outcome.events, outcome.hazard_ratios, strict=True
        )
    ]
    table(["CLUSTER", "N", "EVENTS", "HAZARD RATIO"], lines)
    say()
    points = [
        [cluster, f"{at.time:g}", at.at_risk, _with_interval(at.survival, at.low, at.high)]
        for cluster, curve in enumerate(outcome.curves, 1)
        for at in curve
    ]
    table(["CLUSTER", "TIME", "AT RISK", "SURVIVAL"], points)


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    text = WITHHELD if value is None else figure(value)
    return text if low is None or high is None else f"{text} ({figure(low)} to {figure(high)})"
