import numpy as np
import pytest
from sklearn.datasets import load_wine

from clearradius import CollaborativeClustering


@pytest.mark.parametrize("clusters", range(2, 9))
def test_auto_counts_well_separated_clusters(clusters):
    random = np.random.default_rng(clusters)
    points = random.normal(0, 4, (clusters, 12))[random.integers(clusters, size=400)]
    model = CollaborativeClustering("auto").fit(
        np.hsplit(points + random.normal(size=(400, 12)), 2)
    )
    assert model.n_clusters_ == clusters
    (chosen,) = (each for each in model.result_.findings.selection if each.chosen)
    assert (chosen.clusters, sum(chosen.sizes)) == (clusters, 300)
    assert chosen.clarity > 0.95


def test_auto_counts_the_cultivars_of_wine():
    assert (
        CollaborativeClustering("auto").fit(np.array_split(load_wine().data, 3, 1)).n_clusters_ == 3
    )


@pytest.mark.parametrize(("records", "shared"), [(60, 0), (600, 0), (600, 2)])
def test_one_blob_has_no_structure_even_if_correlated_across_sites(records, shared):
    random = np.random.default_rng(0)
    points = random.normal(size=(records, 8)) + shared * random.normal(size=(records, 1))
    model = CollaborativeClustering("auto").fit(np.hsplit(points, 2))
    assert model.n_clusters_ == 1
    assert not any(each.chosen for each in model.result_.findings.selection)


def test_auto_may_try_more_clusters_than_there_are_distinct_records():
    points = np.random.default_rng(0).normal(size=(2, 4))[np.arange(60) % 2]
    assert CollaborativeClustering("auto").fit(np.hsplit(points, 2)).n_clusters_ == 2
