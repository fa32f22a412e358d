"""The estimator behaves as scikit-learn's own do, in searches, pipelines and notebooks."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from clearradius import CollaborativeClustering
from clearradius_site.summarise import build
from clearradius_site.tables.sparse import SparseValues
from support.blobs import blobs

CANNOT_APPLY = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "It takes any estimator with predict_proba for a classifier, and reads its classifier tags.",
)
TABLES = blobs()[0]


@pytest.fixture(scope="module")
def fitted():
    return CollaborativeClustering(3, stability=2).fit(TABLES)


@parametrize_with_checks([CollaborativeClustering()], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_search_by_score_finds_the_number_of_clusters():
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(CollaborativeClustering(), {"n_clusters": [2, 3, 5]}, cv=folds)
    assert search.fit(np.hstack(TABLES)).best_params_ == {"n_clusters": 3}


def test_the_score_falls_when_a_partners_records_do_not_fit(fitted):
    shuffled = np.random.default_rng(0).permutation(TABLES[1])
    assert fitted.score(TABLES) > 0.6 > fitted.score([TABLES[0], shuffled, TABLES[2]])
    assert fitted.score([TABLES[0], None, None]) > 0.6
    assert fitted.score([table[:1] for table in TABLES]) == 0


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_matrices_give_the_result_of_dense_ones(layout):
    dense = [np.where(table > 3, table, 0) for table in TABLES]
    tables = [layout(table) for table in dense]
    model, expected = CollaborativeClustering(3).fit(tables), CollaborativeClustering(3).fit(dense)
    np.testing.assert_allclose(model.memberships_, expected.memberships_, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(tables), model.predict_proba(dense), atol=1e-6)


def test_a_sparse_matrix_is_never_dense_as_a_whole(monkeypatch):
    monkeypatch.setattr(build, "_FIT_CELLS", 0)  # The sample for the space is then 1,000 rows.
    records, columns, random = 3000, 600, np.random.default_rng(0)
    rows = np.repeat(np.arange(records), 10)
    cells = rows, 2 * random.integers(columns // 2, size=len(rows)) + rows % 2
    counts = sparse.csr_array((np.ones(len(rows)), cells), shape=(records, columns))
    read, largest = SparseValues.__getitem__, []

    def spy(values, rows):
        largest.append(len(block := read(values, rows)))
        return block

    monkeypatch.setattr(SparseValues, "__getitem__", spy)
    model = CollaborativeClustering(2, keep_unrelated=True).fit([counts, counts])
    model.predict([counts, counts])
    assert max(largest) == 1000


def test_a_pickled_model_predicts_the_same(fitted):
    assert (pickle.loads(pickle.dumps(fitted)).predict(TABLES) == fitted.labels_).all()


def test_a_notebook_shows_the_findings(fitted):
    page = fitted._repr_mimebundle_()["text/html"]
    assert "CollaborativeClustering" in page and fitted.result_._repr_html_() in page
    rows = re.findall(r"<th>(\d)</th>\s*<td>(\d+)</td>\s*<td>(\d+)%", page)
    assert rows == [(label, "50", "33") for label in "012"]
    assert "Jaccard" in page and "X[2]" in page
    assert re.fullmatch(r"<Result: .*150 records.*>", repr(fitted.assign(TABLES)))
    assert "Clear radius" not in CollaborativeClustering()._repr_html_()


def test_a_warning_stays_text_in_a_notebook(fitted):
    findings = fitted.result_.findings.model_copy(update={"warnings": ("<img src=x>",)})
    assert "&lt;img src=x&gt;" in replace(fitted.result_, findings=findings)._repr_html_()
