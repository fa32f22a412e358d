from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clearradius_site.outputs.labels import carry_labels
from clearradius_site.outputs.profile_suppression import suppress
from clearradius_site.outputs.profiles import profiles_frame
from clearradius_site.outputs.statistics.moments import Measure, Moments, table_moments
from support.made_results import blobs, job_of, result_of, table_of


def cells(frame, column, figure, level=None):
    rows = frame.filter(pl.col("column") == column, pl.col("level").eq_missing(level))
    return rows[figure].to_list()


def profiled(folder, labels, columns, described=None, site="clinic"):
    labels = np.array(labels)
    table = table_of(folder, "t", {"id": [f"p{k}" for k in range(len(labels))], **columns})
    table = replace(table, described=pl.DataFrame(described))
    findings = result_of(labels[:, None] * 1.0, labels, site=site).findings
    return profiles_frame(findings, {site: table_moments(table, labels, findings.clusters)})


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-18, 0), (1, 1e9), (1e100, 0)])
def test_means_are_in_original_units_and_leave_blanks_out(tmp_path, scale, offset):
    rows, truth = blobs(300, 3, 2)
    rows[::7, 0] = np.nan
    values = pl.Series(rows[:, 0] * scale + offset).fill_nan(None)
    frame = profiled(tmp_path, truth, {"x": values, "y": rows[:, 1]})
    column = pd.Series(rows[:, 0])
    groups = [*(group for _, group in column.groupby(truth)), column]
    assert cells(frame, "x", "cluster") == ["1", "2", "3", "all"]
    assert cells(frame, "x", "records") == [group.count() for group in groups]
    means, sds = (np.array(cells(frame, "x", figure)) for figure in ("mean", "sd"))
    assert (means - offset) / scale == pytest.approx([group.mean() for group in groups], abs=1e-5)
    assert sds / scale == pytest.approx([group.std() for group in groups], abs=1e-5)
    differences = [(group.mean() - column.mean()) / column.std() for group in groups[:3]]
    assert cells(frame, "x", "difference")[:3] == pytest.approx(differences, abs=1e-3)


def test_categories_are_shares_and_dates_are_dates(tmp_path):
    ward = ["a", "a", "a", "b"] * 3 + ["b", "c"] * 6
    seen = ["2024-01-01", "2024-01-03"] * 6 + ["2024-03-10", "2024-03-20"] * 6
    frame = profiled(tmp_path, [0] * 12 + [1] * 12, {"ward": ward, "seen": seen})
    assert cells(frame, "ward", "share", "a") == [0.75, 0, 0.375]
    assert cells(frame, "ward", "count", "b") == [3, 6, 9]
    assert [str(day) for day in cells(frame, "seen", "mean_date")[:2]] == [
        "2024-01-02",
        "2024-03-15",
    ]


def test_describe_only_columns_are_cross_tabulated_or_averaged(tmp_path):
    described = {
        "outcome": ["well", "well", None, "ill", "ill", "well"],
        "grade": [1, 1, 2, 2, 2, 2],
        "cost": [1.0, 2.0, None, -4.0, -5.0, -6.0],
        "seen": ["2024-01-01", "2024-01-03", None, None, None, None],
        "empty": pl.Series([None] * 6, dtype=pl.String),
    }
    frame = profiled(tmp_path, [0, 0, 0, 1, 1, 1], {"x": np.arange(6.5, 12)}, described)
    assert cells(frame, "outcome", "count", "well") == [2, 1, 3]
    assert cells(frame, "outcome", "share", "ill") == [0, 0.666667, 0.4]
    assert cells(frame, "grade", "count", "2") == [1, 3, 4]
    assert cells(frame, "cost", "mean") == [1.5, -5, -2.4]
    assert list(map(str, cells(frame, "seen", "mean_date"))) == ["2024-01-02", "None", "2024-01-02"]


def test_free_text_is_cut_to_its_commonest_values(tmp_path):
    remarks = ["usual"] * 100 + [f"remark {k}" for k in range(100)]
    frame = profiled(tmp_path, [0, 1] * 100, {"x": np.arange(200) / 3}, {"remark": remarks})
    assert cells(frame, "remark", "count", "usual")[-1] == 100
    assert cells(frame, "remark", "count", "(all others)")[-1] == 51


def test_other_tables_are_matched_by_id(tmp_path):
    result, table = job_of(tmp_path)
    numbers = np.random.default_rng(0).permutation(np.arange(30, 130))
    values = np.where(numbers < 90, numbers % 3 * 10.5, 15)
    lab = table_of(tmp_path, "lab", {"id": [f"p{k}" for k in numbers], "y": values})
    labels = carry_labels(result.labels, table, {"lab": lab})["lab"]
    frame = profiles_frame(result.findings, {"lab": table_moments(lab, labels, 3)})
    assert cells(frame, "y", "site")[0] == "lab"
    assert cells(frame, "y", "records") == [20, 20, 20, 60]
    assert cells(frame, "y", "mean") == [0, 10.5, 21, 10.5]


def test_a_partners_small_cells_and_their_complements_are_suppressed(tmp_path):
    labels = [0] * 30 + [1] * 30 + [2] * 3
    stage = ["i"] * 20 + ["ii"] * 8 + ["iii"] * 2 + ["i", "ii", "iii"] * 11
    columns = {"x": np.arange(63) / 2, "dose": [2.5] * 29 + [7.5] + [2.5, 7.5] * 16 + [2.5]}
    described = {"stage": stage, "illness": ["common"] * 62 + ["rare"]}
    frame = profiled(tmp_path, labels, columns, described, site="lab")
    assert cells(frame, "x", "mean") == [7.25, 22.25, None, None]
    assert cells(frame, "dose", "mean") == [None, 5, None, None]
    assert cells(frame, "stage", "count", "i") == [20, 10, None, None]
    assert cells(frame, "stage", "count", "ii") == [None, 10, None, None]
    assert cells(frame, "stage", "count", "iii") == [None, 10, None, None]
    assert cells(frame, "stage", "difference", "iii") == [None] * 4
    assert "rare" not in frame["level"]
    figures = frame.filter("suppressed").select("records", "mean", "sd", "share", "difference")
    assert figures.null_count().row(0) == (len(figures),) * 5
    assert not profiled(tmp_path, labels, columns, described)["suppressed"].any()


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1, max_size=5))
def test_no_small_count_can_be_read_or_worked_out_from_a_clusters_size(rows):
    counts = np.array(rows)
    measures = [Measure("c", "described", "category", str(k)) for k in range(len(rows))]
    kept, hidden = suppress(Moments.from_sums(measures, (counts.sum(axis=0), counts, counts)), 5)
    shown = counts[[int(measure.level) for measure in kept.measures]] * ~hidden
    assert not ((shown > 0) & (shown < 5)).any()
    for size, rest in zip(counts.sum(axis=0), counts.sum(axis=0) - shown.sum(axis=0), strict=True):
        assert rest in (0, size) or rest >= 5
