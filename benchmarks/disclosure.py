"""How well the target can predict a partner's rows from all that it receives in one job.

    ./run bench disclosure DATA [--sets iris wine] [--seeds 3] [--quick] [--page]

DATA has a folder per set, with a CSV per site (the first by name is the target) and labels.csv.
Figures are R², averaged over a set's partners and the seeds. "target" is the other direction: what
the target's messages tell a partner about the target's rows, above the labels alone.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

from clearradius.request import build_request
from clearradius.simulation.driver import run_machines
from clearradius.simulation.memory import tables_in_memory
from clearradius_site.disclosure import measure
from clearradius_site.disclosure.rehearsal import rehearse
from clearradius_site.outputs.conclude import conclude
from clearradius_site.summarise.ids import find
from clearradius_site.tables import read_table


def heard_by(reader, machine, places):
    """List the matrices of a machine that `reader` got, for the records that have new `places`."""
    heard = []
    for matrix in machine.sent:
        if reader in matrix.readers:
            records = places[matrix.records]
            kept = records >= 0
            heard.append(replace(matrix, records=records[kept], values=matrix.values[kept]))
    return heard


def attack(tables, truth, seed, options, *, exact=False):
    """One real job, and its figures."""
    request = build_request(
        dict.fromkeys(tables, "main"),
        clusters=options.clusters or len(set(truth.values())),
        method=options.method,
        purpose="disclosure benchmark",
        seed=seed,
        exact=exact,
    )
    sites = tables_in_memory(request, tables).sites
    summaries = {name: site.summary for name, site in sites.items()}
    machines = run_machines(request, summaries, keep_sent=True)
    target, listed = request.target, summaries[request.target]
    result, _ = conclude(machines[target].outcome, listed, tables[target])
    labels = result.labels[listed.rows]

    figures = defaultdict(list)
    for partner in request.partners:
        summary = summaries[partner]
        places = find(listed.digests, summary.digests)
        held = places >= 0
        rows = tables[partner].rows(summary.rows[places[held]])
        heard = {
            name: heard_by(target, machines[name], find(each.digests, listed.digests[held]))
            for name, each in summaries.items()
        }
        # Other partners' messages can also mislead, so the attacker may leave them out.
        everything = [matrix for name in request.partners for matrix in heard[name]]
        choices = [heard[partner], everything][: len(request.partners)]
        scores = [measure.disclosed(each, rows, seed) for each in choices]
        figures["exact" if exact else "private"].append(max(scores))
        if not exact:
            figures["labels"].append(
                measure.predictability(measure.indicators(labels[held]), rows, seed)
            )
            figures["all groups"].append(measure.ceiling(summary.groups[places[held]], rows))
        if options.page and seed == 0 and not exact:
            trial = rehearse(tables[partner], summary, request.clusters[0], run_machines)
            figures["page"].append(trial.messages)
    if not exact:
        rows = tables[request.target].rows(listed.rows)
        said = heard_by(request.partners[0], machines[target], np.arange(len(rows)))
        told = measure.disclosed(said, rows, seed)
        figures["target"] = [told - measure.predictability(measure.indicators(labels), rows, seed)]
    classes = [truth[record] for record in tables[request.target].ids]
    ari = adjusted_rand_score(classes, result.labels)
    means = {name: np.mean(values) for name, values in figures.items()}
    return means | {"ARI exact" if exact else "ARI private": ari}


def measure_set(folder, options):
    files = sorted(file for file in folder.glob("*.csv") if file.name != "labels.csv")
    tables = {file.stem: read_table(file, id_column="id") for file in files}
    truth = dict(pl.read_csv(folder / "labels.csv", infer_schema=False).iter_rows())
    runs = []
    for seed in range(options.seeds):
        runs.append(attack(tables, truth, seed, options))
        if not options.quick:
            runs[-1] |= attack(tables, truth, seed, options, exact=True)
    row = {name: np.mean([run[name] for run in runs if name in run]) for name in runs[0]}
    return row | {"above labels": row["private"] - row["labels"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", choices=["joint", "classic"], default="joint")
    parser.add_argument("--clusters", help="as in a job; default: the number of classes")
    parser.add_argument("--quick", action="store_true", help="leave out the exact jobs")
    parser.add_argument("--page", action="store_true", help="add the figure of 'site disclosure'")
    options = parser.parse_args()
    names = options.sets or sorted(file.parent.name for file in options.data.glob("*/labels.csv"))
    if not names:
        parser.error(f"{options.data} has no folder with a labels.csv")

    columns = ["labels", "private", "above labels", "target", "page", "all groups", "exact"]
    columns += ["ARI private", "ARI exact"]
    rows = []
    for name in names:
        rows.append(measure_set(options.data / name, options))
        if len(rows) == 1:
            columns = [column for column in columns if column in rows[0]]
            print(f"{'':18}" + "".join(f"{column:>13}" for column in columns))
        print(f"{name:18}" + "".join(f"{rows[-1][each]:13.2f}" for each in columns), flush=True)
    print(f"{'mean':18}" + "".join(f"{np.mean([r[c] for r in rows]):13.3f}" for c in columns))


if __name__ == "__main__":
    main()
