"""Whether jobs are right to be sure: the verdict, the link check, memberships and the choice of c.

    ./run bench confidence DATA [--parts verdict links memberships auto] [--seeds 5]

DATA is as for the quality benchmark. Every job uses the private defaults.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from labelled_sets import read_set, set_names
from sklearn.metrics import adjusted_rand_score

from clearradius import CollaborativeClustering
from clearradius.request import build_request
from clearradius.simulation.memory import tables_in_memory
from clearradius.simulation.runner import run_job
from clearradius_shared.errors import JobError, Reason
from clearradius_site.methods.comparing import accuracy, match_labels
from clearradius_site.methods.tiers import CLEAR
from support.populations import SINGLE_POPULATIONS, gaussian_classes, single_population


def cluster(tables, clusters, seed=0):
    sites = dict.fromkeys(tables, "main")
    request = build_request(sites, clusters=clusters, purpose="confidence benchmark", seed=seed)
    return run_job(tables_in_memory(request, tables), request).result


def says_distinct(tables, clusters):
    """A job that stops has found groups at some site, which is as wrong about one population."""
    try:
        return CollaborativeClustering(clusters).fit(tables).distinct_
    except JobError as error:
        assert error.reason == Reason.UNRELATED
        return True


def verdict(sets, seeds):
    rows = {}
    for kind in SINGLE_POPULATIONS:
        drawn = [single_population(kind, n, seed) for n in (300, 2000) for seed in range(seeds)]
        rows[kind] = {c: np.mean([says_distinct(each, c) for each in drawn]) for c in (3, "auto")}
    table = pd.DataFrame(rows).T.add_prefix("c = ")
    table.loc["all"] = table.mean()
    print("The share of jobs on one population that report distinct groups")
    print(table.round(3).to_string())
    missed = [
        name
        for name, (tables, classes) in sets.items()
        if not cluster(tables, len(set(classes))).findings.verdict.distinct
    ]
    print(f"Distinct at the true c: {len(sets) - len(missed)} of {len(sets)} sets; not {missed}")


def left_out(tables, clusters):
    try:
        checks = cluster(tables, clusters).findings.link_checks
    except JobError as error:
        assert error.reason == Reason.UNRELATED
        return list(tables)[1:]
    return [partner for partner, check in checks.items() if check.left_out]


def links(sets, seeds):
    wrongly, caught = [], []
    for name, (tables, classes) in sets.items():
        clusters, partners = len(set(classes)), list(tables)[1:]
        wrongly += [f"{name}/{partner}" for partner in left_out(tables, clusters)]
        for seed in range(seeds if len(classes) >= 150 else 0):
            partner = partners[seed % len(partners)]
            permuted = replace(tables[partner], ids=tables[partner].ids.shuffle(seed))
            caught.append(partner in left_out(tables | {partner: permuted}, clusters))
    print(f"Permuted partners caught: {sum(caught)} of {len(caught)}")
    print(f"Rightly linked partners left out: {wrongly or 'none'}")


def kept_in_refits(tables, result, seeds):
    """The share of clear records that keep their cluster when all is redone on 80% of them."""
    target, shares = next(iter(tables.values())), []
    for seed in range(seeds):
        drawn = np.random.default_rng(seed).random(len(target.ids)) < 0.8
        gone = target.ids.filter(~drawn).implode()
        fewer = {
            site: table.without(np.flatnonzero(table.ids.is_in(gone).to_numpy()))
            for site, table in tables.items()
        }
        clusters, ours = result.findings.clusters, result.labels[drawn]
        again = cluster(fewer, clusters, seed).labels
        stayed = match_labels(again, np.eye(clusters)[ours], clusters)[again] == ours
        clear = result.tiers[drawn] == CLEAR
        shares.append(stayed[clear].mean() if clear.any() else 1.0)
    return np.mean(shares)


def memberships(sets, seeds):
    rows = {}
    for name, (tables, classes) in sets.items():
        result = cluster(tables, len(set(classes)))
        clear = np.mean(result.tiers == CLEAR)
        rows[name] = {"clear": clear, "kept": kept_in_refits(tables, result, seeds)}
    table = pd.DataFrame(rows).T
    print(table.round(2).to_string())
    print(f"Sets on which 90% of clear records keep their cluster: {(table.kept >= 0.9).sum()}")
    print(f"Mean share of clear records: {table.clear.mean():.2f}")

    for shape in [(600, 15, 3, 0.45), (600, 15, 3, 0.8), (300, 9, 4, 1.2), (3000, 24, 5, 0.5)]:
        figures = []
        for seed in range(seeds):
            tables, truth = gaussian_classes(*shape, seed)
            model = CollaborativeClustering(shape[2], keep_unrelated=True).fit(tables)
            figures.append([model.memberships_.max(axis=1).mean(), accuracy(truth, model.labels_)])
        top, right = np.mean(figures, axis=0)
        words = "{} × {}, {} classes, centres of sd {}".format(*shape)
        print(f"{words}: mean top membership {top:.3f}, accuracy {right:.3f}")


def auto(sets, seeds):
    rows = []
    for name, (tables, classes) in sets.items():
        if (count := len(set(classes))) <= 10:
            chosen, told = cluster(tables, "auto"), cluster(tables, count)
            scores = [adjusted_rand_score(classes, each.labels) for each in (chosen, told)]
            rows.append([name, count, chosen.findings.clusters, *scores])
    table = pd.DataFrame(rows, columns=["set", "classes", "auto", "ARI", "ARI at the true c"])
    print(table.round(2).to_string(index=False))
    print(f"Within one: {((table.auto - table.classes).abs() <= 1).sum()} of {len(table)}")
    print(f"Mean ARI lost: {(table['ARI at the true c'] - table.ARI).mean():.3f}")


PARTS = {part.__name__: part for part in (verdict, links, memberships, auto)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: every folder in DATA")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # The estimator names every partner that it leaves out.
    sets = {name: read_set(options.data / name) for name in options.sets or set_names(options.data)}
    for part in options.parts:
        PARTS[part](sets, options.seeds)
        print(flush=True)


if __name__ == "__main__":
    main()
