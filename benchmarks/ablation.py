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
from labelled_sets import job_labels, read_set, set_names
from sklearn.metrics import adjusted_rand_score

from clearradius_site.summary.space import zero_filled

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
    "round": {"summarise.grouping._ROUND": 1},
    "tie floor": {"methods.joint.tuning.TIE_FLOOR": 0},
    "shrinkage": {"methods.joint.tuning.SHRINKAGE": 0},
    "drawn together": {"methods.joint.mixture.drawn_together": lambda means, *_: means},
    "spreads": {"methods.joint.tuning.USUAL_RECORDS": 1e12},
    "shared fit": {"methods.joint.tuning.OWN_GAIN": 1},
    "agreement": {"methods.joint.tuning.AGREEMENT": 0},
    "pieces": {"methods.joint.tuning.PIECES_PER_CLUSTER": 1},
    "early stop": {"methods.joint.tuning.SETTLED_MOVEMENT": 0.003},
}


def mean_ari(tables, classes, seeds, replaced):
    with ExitStack() as patches:
        for name, value in replaced.items():
            patches.enter_context(patch(f"clearradius_site.{name}", value))
        runs = job_labels(tables, classes, seeds)
    return np.mean([adjusted_rand_score(classes, labels) for labels in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--rules", nargs="*", choices=RULES, default=list(RULES))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    rows = {}
    for name in options.sets or set_names(options.data):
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
