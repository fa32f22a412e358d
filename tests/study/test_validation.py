from dataclasses import replace

import numpy as np
import pytest

from clearradius_shared.errors import JobError
from clearradius_site.outputs.validation import recurrences
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.transfer import transferred
from support.made_results import result_of, table_of

CENTRES = 3.5 * np.eye(3, 6)


def assigned(rows):
    labels = np.linalg.norm(rows[:, None] - CENTRES, axis=2).argmin(axis=1)
    return recurrences(replace(result_of(rows, labels), prototypes=CENTRES))


def test_clusters_recur_in_a_cohort_that_has_them():
    found = assigned(CENTRES[np.arange(150) % 3] + np.random.default_rng(0).normal(size=(150, 6)))
    assert all(each.recurs and each.records == pytest.approx(50, abs=3) for each in found)
    assert min(each.profile_correlation for each in found) > 0.95
    assert min(each.in_group_proportion for each in found) > 0.85


def test_slices_of_one_population_resemble_the_clusters_but_do_not_recur():
    cohorts = np.random.default_rng(0).normal(CENTRES.mean(axis=0), 2, size=(20, 150, 6))
    found = [each for rows in cohorts for each in assigned(rows)]
    assert np.mean([each.profile_correlation for each in found]) > 0.9
    assert np.mean([each.recurs for each in found]) <= 0.05


def test_a_cluster_that_the_cohort_lacks_has_no_figures():
    rows = CENTRES[[0, 1] * 50 + [2]] + np.random.default_rng(0).normal(0, 0.5, (101, 6))
    *_, lacking = assigned(rows)
    assert (lacking.records, lacking.in_group_proportion, lacking.recurs) == (1, None, False)


def cohort(folder, name, shift, wards, order=("x", "ward", "y")):
    random = np.random.default_rng(shift)
    columns = {"x": random.normal(shift, 1, 60), "y": random.normal(size=60), "ward": wards * 20}
    return table_of(folder, name, {"id": range(60), **{key: columns[key] for key in order}})


def test_a_cohort_keeps_its_groups_and_takes_the_models_columns_and_scale(tmp_path):
    fitted = cohort(tmp_path, "first", 0, ["a", "b", "c"])
    later = cohort(tmp_path, "later", 3, ["b", "c", "d"], ("y", "ward", "x"))
    view, own = summarise(fitted).views["classic"], summarise(later)
    table, summary = transferred(later, own, fitted.encoding, "classic", view)
    x, *wards, _ = table.original(slice(None)).T
    assert x == pytest.approx(later.original(slice(None))[:, -1], abs=1e-5)
    assert [ward.sum() for ward in wards] == pytest.approx([0, 20, 20], abs=1e-4)
    assert summary.groups is own.groups
    members = table.with_gaps(summary.rows[summary.groups == 0])
    expected = view.space.place(members).mean(axis=0)
    assert summary.views["classic"].means[0] == pytest.approx(expected, abs=1e-4)


def test_a_cohort_without_a_column_of_the_model_is_refused(tmp_path):
    fitted = cohort(tmp_path, "first", 0, ["a", "b", "c"])
    later = cohort(tmp_path, "later", 3, ["a", "b", "c"], ("x", "ward"))
    view = summarise(fitted).views["classic"]
    with pytest.raises(JobError, match="lacks the model's column 'y'"):
        transferred(later, summarise(later), fitted.encoding, "classic", view)
