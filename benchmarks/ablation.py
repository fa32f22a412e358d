"""What each rule of the `joint` method is worth: the ARI that is lost when it is switched off.

    ./run bench ablation DATA [--sets iris wine] [--rules depth clipping] [--seeds 3]

DATA is as for the quality benchmark. The first column is the adjusted Rand index (ARI) with every
rule on, and the others are its change without one rule. A rule stays only if it helps two real
sets or mends a case that a test names. To add one, give RULES the names that it replaces.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from clearradius.request import build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.runner import run_job
from clearradius_site.summary.space import zero_filled
from clearradius_site.tables import read_table

# For each rule, the values that switch it off, by their names within `clearradius_site`.
RULES = {
    "logarithms": {"summarise.logarithms._LEAST_GAIN": np.inf},
    "least gain": {"summarise.logarithms._LEAST_GAIN": -np.inf},
    "clipping": {"summarise.spaces._CLIP": 1e9},
    "tie discount": {"summarise.spaces.graded_variances": lambda ties: np.ones_like(ties)},
    "chi-square": {"summarise.spaces.level_variances": lambda shares: shares * (1 - shares)},
    "counts": {
        "summarise.treatments._COUNT_COLUMNS": np.inf,
        "summarise.treatments._SPARSE_COLUMNS": np.inf,
    },
    "depth": {"summary.components.depths": lambda counts, _: np.ones(len(counts))},
    "rarity": {"summarise.spaces.rarities": lambda holders, _: np.ones(len(holders))},
    "blanks": {
        "summarise.spaces._REFITS": 0,
        "summary.components.with_blanks_expected": lambda points, _: zero_filled(points),
    },
    "local units": {"summarise.grouping._LOCAL_PASSES": 0},
    "local ties": {"summarise.grouping._TIED_SHARE": 0},
    "emphasis": {"summarise.grouping._LEAST_SIGNAL": 1},
    "Ward": {"summarise.grouping._SMALL_TABLE": 0},
    "crowding": {"summarise.grouping._CROWDING": 1.0},
}


def read_set(folder):
    """Return the sites' tables, and the classes of the target's records."""
    files = sorted(file for file in folder.glob("*.csv") if file.name != "labels.csv")
    tables = {file.stem: read_table(file, id_column="id") for file in files}
    classes = pd.read_csv(folder / "labels.csv", index_col="id")["label"]
    return tables, classes[tables[files[0].stem].ids.to_list()].to_numpy()


def mean_ari(tables, classes, seeds, replaced):
    sites, clusters = dict.fromkeys(tables, "main"), len(set(classes))
    requests = [
        build_request(sites, clusters=clusters, purpose="ablation benchmark", seed=seed)
        for seed in range(seeds)
    ]
    with ExitStack() as patches:
        for name, value in replaced.items():
            patches.enter_context(patch(f"clearradius_site.{name}", value))
        transport = tables_in_memory(requests[0], tables)
        results = [run_job(transport, request).result for request in requests]
    return np.mean([adjusted_rand_score(classes[each.records], each.labels) for each in results])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--rules", nargs="*", choices=RULES, default=list(RULES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = {}
    for name in options.sets or sorted(f.parent.name for f in options.data.glob("*/labels.csv")):
        tables, classes = read_set(options.data / name)
        with_all = mean_ari(tables, classes, options.seeds, {})
        rows[name] = {"all rules": with_all} | {
            rule: mean_ari(tables, classes, options.seeds, RULES[rule]) - with_all
            for rule in options.rules
        }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
