"""Survival and other outcomes, on the German Breast Cancer Study Group's trial (GBSG2)."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sksurv.compare import compare_survival
from sksurv.datasets import load_gbsg2
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator

from clearradius_site.outputs.statistics.for_release import statistics_for_release
from clearradius_site.tables import read_table

DESCRIPTION = """
describe = ["tgrade", "tsize"]
[survival]
time = "time"
event = "cens"
adjust = ["age", "horTh"]
"""


@pytest.fixture(scope="module")
def trial():
    covariates, outcome = load_gbsg2()
    frame = covariates.assign(time=outcome["time"], cens=outcome["cens"].astype(int))
    return frame, outcome, np.digitize(frame["pnodes"], [4, 10])


def released(folder, frame, labels):
    frame.rename(index="p{}".format).to_csv(folder / "site.csv", index_label="id")
    (folder / "site.table.toml").write_text(DESCRIPTION)
    table = read_table(folder / "site.csv", id_column="id")
    return statistics_for_release("site", table, labels, labels.max() + 1, 5)


@pytest.fixture(scope="module")
def statistics(tmp_path_factory, trial):
    return released(tmp_path_factory.mktemp("site"), trial[0], trial[2])


def test_the_log_rank_test_and_hazard_ratios_match_scikit_survival(trial, statistics):
    frame, outcome, labels = trial
    assert statistics.survival.logrank_p == pytest.approx(
        compare_survival(outcome, labels)[1], rel=1e-3, abs=0
    )
    design = np.column_stack([labels == 1, labels == 2, frame["age"], frame["horTh"] == "yes"])
    ratios = np.exp(CoxPHSurvivalAnalysis(ties="efron").fit(design, outcome).coef_[:2])
    found = statistics.survival.hazard_ratios
    assert [each.hazard_ratio for each in found] == pytest.approx([1, *ratios], rel=1e-3)
    assert all(1 < each.low < each.hazard_ratio < each.high for each in found[1:])


def test_the_curves_match_scikit_survival_at_round_times(trial, statistics):
    _, outcome, labels = trial
    for cluster, curve in enumerate(statistics.survival.curves):
        members = outcome[labels == cluster]
        times, survival, (low, high) = kaplan_meier_estimator(
            members["cens"], members["time"], conf_type="log-log"
        )
        estimates = [point for point in curve[1:] if point.survival is not None]
        assert len(estimates) >= 5
        assert estimates[-1] == curve[-1]
        for point in estimates:
            at = np.searchsorted(times, point.time, side="right") - 1
            assert point.time % 200 == 0
            assert (point.survival, point.low, point.high) == pytest.approx(
                (survival[at], low[at], high[at]), abs=1e-3
            )
            assert 0 <= point.at_risk - np.sum(members["time"] >= point.time) < 5


def test_a_few_events_after_a_curves_end_make_the_total_a_range(trial, statistics):
    _, outcome, labels = trial
    survival, ranges = statistics.survival, 0
    for cluster, (curve, events) in enumerate(zip(survival.curves, survival.events, strict=True)):
        times = outcome["time"][outcome["cens"] & (labels == cluster)]
        later = np.sum(times > max(point.time for point in curve if point.survival is not None))
        assert events.low <= len(times) <= events.high
        assert events.is_exact == (not 0 < later < 5)
        ranges += not events.is_exact
    assert ranges


def test_only_columns_without_a_say_are_tested_and_follow_up_has_no_mean(trial, statistics):
    frame, _, labels = trial
    tests = {column.name: column.association for column in statistics.columns}
    assert {name for name, test in tests.items() if test} == {"tgrade", "tsize", "age", "horTh"}
    assert tests.keys().isdisjoint({"time", "cens"})
    sizes = [frame["tsize"][labels == cluster] for cluster in range(3)]
    assert tests["tsize"].p == pytest.approx(stats.kruskal(*sizes).pvalue, rel=1e-3, abs=0)
    table = pd.crosstab(frame["horTh"], labels)
    assert tests["horTh"].p == pytest.approx(stats.chi2_contingency(table).pvalue, rel=1e-3)
    assert tests["horTh"].effect_size == pytest.approx(stats.contingency.association(table), 1e-3)


def test_a_cluster_without_events_gets_a_bound_and_no_ratio(tmp_path, trial):
    frame, outcome, labels = trial
    spared = np.flatnonzero(~outcome["cens"])[:60]
    survival = released(tmp_path, frame, np.where(np.isin(frame.index, spared), 3, labels)).survival
    assert survival.events[3] == (0, 4)
    assert [each.hazard_ratio is None for each in survival.hazard_ratios] == [False] * 3 + [True]
    assert all(point.survival is None and 0 < point.low < 1 for point in survival.curves[3][1:])


@pytest.mark.parametrize("codes", [("0:LIVING", "1:DECEASED"), ("Alive", "Dead"), ("no", "yes")])
def test_events_may_be_words(tmp_path, trial, statistics, codes):
    frame, _, labels = trial
    worded = frame.assign(cens=np.array(codes)[frame["cens"]])
    assert released(tmp_path, worded, labels).survival == statistics.survival


@pytest.mark.parametrize(("column", "shift"), [("cens", 1), ("time", -100)])
def test_an_ambiguous_outcome_is_left_out_with_the_reason(tmp_path, trial, column, shift):
    frame, _, labels = trial
    statistics = released(tmp_path, frame.assign(**{column: frame[column] + shift}), labels)
    assert statistics.survival is None
    assert f"'{column}' under [survival] must" in statistics.omissions[0]
