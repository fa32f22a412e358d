"""Inputs that break fuzzy c-means libraries, with the columns split over sites."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari

from clearradius import CollaborativeClustering
from clearradius_shared.errors import ClearRadiusError
from support.blobs import blobs


def around(centres, records, spread=1.0):
    """Two sites' tables, and the true clusters."""
    truth = np.arange(records) % len(centres)
    noise = np.random.default_rng(1).normal(0, spread, (records, centres.shape[1]))
    return np.hsplit(centres[truth] + noise, 2), truth


def labels(tables, clusters, **options):
    return CollaborativeClustering(clusters, **options).fit_predict(tables)


def test_twenty_five_far_blobs_are_all_found():
    tables, truth = around(np.random.default_rng(0).uniform(-100, 100, (25, 8)), 5000, spread=2)
    assert ari(truth, labels(tables, 25)) == 1


def test_sixty_records_of_two_thousand_columns():
    tables, truth = around(np.random.default_rng(0).normal(0, 0.5, (5, 2000)), 60)
    model = CollaborativeClustering(5).fit(tables)
    assert ari(truth, model.labels_) == 1
    assert model.memberships_.max(axis=1).min() > 0.85


@pytest.mark.parametrize("exact", [False, True])
def test_fewer_distinct_records_than_clusters_is_an_error(exact):
    tables, _ = around(np.array([[0.0, 1, 2, 3], [4, 0, 1, 7]]), 40, spread=0)
    with pytest.raises(ClearRadiusError, match="fewer distinct records"):
        labels(tables, 3, exact=exact)


def test_duplicate_records_on_their_prototypes_have_whole_memberships():
    tables, truth = around(np.random.default_rng(0).normal(size=(3, 4)), 60, spread=0)
    model = CollaborativeClustering(3).fit(tables)
    assert ari(truth, model.labels_) == 1
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(model.memberships_.max(axis=1), 1, atol=1e-3)


def test_a_transposed_table_is_an_error_that_suggests_the_cause():
    with pytest.raises(ClearRadiusError, match="transposed"):
        labels(np.hsplit(np.random.default_rng(0).normal(size=(4, 150)), 2), 14)


@pytest.mark.parametrize(("factor", "offset"), [(1e-18, 0), (1, 1e9)])
def test_scale_and_offset_change_no_cluster(factor, offset):
    tables, _ = blobs(spread=2.5)
    assert ari(labels(tables, 3), labels([each * factor + offset for each in tables], 3)) == 1


def test_the_order_of_columns_changes_no_membership():
    tables, _ = blobs(spread=4)
    first, second = (
        CollaborativeClustering(3).fit([each[:, ::step] for each in tables]) for step in (1, -1)
    )
    np.testing.assert_allclose(first.memberships_, second.memberships_, atol=1e-3)


def test_a_constant_column_changes_no_cluster():
    tables, _ = blobs(spread=4)
    padded = [np.column_stack([each, np.full(len(each), 7.0)]) for each in tables]
    assert ari(labels(tables, 3), labels(padded, 3)) == 1


def test_nothing_is_records_by_records():
    tables, truth = around(np.random.default_rng(0).normal(0, 3, (4, 20)), 80_000)
    labels([each[:200] for each in tables], 4)  # compiling takes memory of its own
    tracemalloc.start()
    try:
        model = CollaborativeClustering(range(3, 6)).fit(tables)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert ari(truth, model.labels_) > 0.999
    assert peak < 200e6


@pytest.mark.parametrize("seed", range(3))
def test_a_wide_cluster_beside_two_narrow_ones_stays_whole(seed):
    random, truth = np.random.default_rng(seed), np.arange(600) % 3
    centres, spreads = np.array([[0, 0], [10, 0], [15, 0]]), np.array([[5], [1], [1]])
    tables = [centres[truth] + spreads[truth] * random.normal(size=(600, 2)) for _ in range(3)]
    assert ari(truth, labels(tables, 3)) >= 0.95


@pytest.mark.parametrize("bits", [(0, 1), (0, 0, 1)])
def test_four_clusters_of_which_each_site_sees_two_halves(bits):
    random, truth = np.random.default_rng(0), np.arange(400) % 4
    tables = [6 * (truth >> bit & 1)[:, None] + random.normal(size=(400, 2)) for bit in bits]
    assert ari(truth, labels(tables, 4, keep_unrelated=True)) >= 0.95
