"""How well a site can predict another's rows from all that it receives.

    ./run bench disclosure DATA [--jobs plain thorough study exact] [--sets iris wine] [--seeds 3]

DATA is as for the quality benchmark. "plain" is a job at the true number of classes, "thorough" is
`--clusters auto --stability 50`, "study" is twenty varied jobs whose messages are pooled, and
"exact" is a plain job with `--exact`. Figures are R², averaged over a set's sites and the seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from labelled_sets import read_set, set_names

from clearradius.request import build_request
from clearradius.simulation.driver import run_machines
from clearradius.simulation.memory import tables_in_memory
from clearradius_site.disclosure import measure
from clearradius_site.numerics.sampling import evenly
from clearradius_site.outputs.conclude import conclude
from clearradius_site.summarise.ids import find

MOST_COLUMNS = 300
JOBS = {
    "plain": lambda classes, seed: [{"clusters": classes, "seed": seed}],
    "thorough": lambda classes, seed: [{"clusters": "auto", "stability": 50, "seed": seed}],
    "study": lambda classes, seed: [
        {"clusters": clusters, "alpha": alpha, "seed": 20 * seed + 2 * number + int(alpha)}
        for number, clusters in enumerate([*range(2, 11), "auto"])
        for alpha in (0.5, 1)
    ],
    "exact": lambda classes, seed: [{"clusters": classes, "seed": seed, "exact": True}],
}


class Study:
    """Some real jobs on one set, and attacks on what was sent in them."""

    def __init__(self, tables, jobs, method):
        sites = dict.fromkeys(tables, "main")
        requests = [
            build_request(sites, purpose="disclosure", method=method, **job) for job in jobs
        ]
        self.tables, self.target = tables, requests[0].target
        prepared = tables_in_memory(requests[0], tables).sites
        self.summaries = {name: site.summary for name, site in prepared.items()}
        self.jobs = [run_machines(each, self.summaries, keep_sent=True) for each in requests]
        listed = self.summaries[self.target]
        results = (
            conclude(job[self.target].outcome, listed, tables[self.target]) for job in self.jobs
        )
        self.labels = [result.labels[listed.rows] for result, _ in results]

    def attack(self, reader, victim, seed):
        """R² for the victim's rows from the final labels, the reader's messages and all groups."""
        listed, summary = self.summaries[self.target].digests, self.summaries[victim]
        places = find(listed, summary.digests)
        held = places >= 0
        rows = self.tables[victim].rows(summary.rows[places[held]])
        rows = rows[:, evenly(np.arange(rows.shape[1]), MOST_COLUMNS)]
        labels = np.hstack([measure.indicators(each[held]) for each in self.labels])
        heard = {sender: self._heard(reader, sender, listed[held]) for sender in self.tables}
        everything = [matrix for sender in (victim, *self.tables) for matrix in heard[sender]]
        # Other sites' messages can also mislead, so the attacker may leave them out.
        choices = (
            [everything, heard[victim]]
            if 0 < 2 * len(heard[victim]) < len(everything)
            else [everything]
        )
        return (
            measure.predictability(labels, rows, seed),
            max(measure.disclosed(each, rows, seed) for each in choices),
            measure.ceiling(summary.groups[places[held]], rows),
        )

    def _heard(self, reader, sender, digests):
        """The matrices that `reader` got from `sender`, for the records with these digests."""
        places, heard = find(self.summaries[sender].digests, digests), []
        for matrix in (each for job in self.jobs for each in job[sender].sent):
            if reader in matrix.readers:
                records = places[matrix.records]
                kept = records >= 0
                heard.append(replace(matrix, records=records[kept], values=matrix.values[kept]))
        return heard

    def figures(self, seed):
        target, *partners = self.tables
        labels, told, ceiling = np.mean([self.attack(target, each, seed) for each in partners], 0)
        figures = {"labels": labels, "messages": told, "to the target": told - labels}
        victims = {"to a partner": target, "between partners": partners[1:] and partners[1]}
        for direction, victim in victims.items():
            if victim:
                labels, told, _ = self.attack(partners[0], victim, seed)
                figures[direction] = told - labels
        return figures | {"all groups": ceiling}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="joint")
    options = parser.parse_args()
    sets = {name: read_set(options.data / name) for name in options.sets or set_names(options.data)}
    for kind in options.jobs:
        rows = {}
        for name, (tables, classes) in sets.items():
            runs = (
                Study(tables, JOBS[kind](len(set(classes)), seed), options.method).figures(seed)
                for seed in range(options.seeds)
            )
            rows[name] = pd.DataFrame(runs).mean()
        table = pd.DataFrame(rows).T
        table.loc["mean"] = table.mean()
        print(f"{kind}\n{table.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
