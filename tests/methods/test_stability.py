"""Stability, and what each partner added."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clearradius import CollaborativeClustering
from clearradius_site.jobs.stability import stability
from clearradius_site.methods.comparing import accuracy, adjusted_rand
from clearradius_site.methods.interface import Refit
from support.blobs import blobs


@pytest.mark.parametrize("clusters", [1, 2, 7])
def test_the_adjusted_rand_index_agrees_with_scikit_learn(clusters):
    first, second = np.random.default_rng(0).integers(clusters, size=(2, 200))
    second[:100] = first[:100]
    assert adjusted_rand(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_accuracy_ignores_how_clusters_are_numbered():
    assert accuracy(np.array([0, 0, 1, 1, 2]), np.array([2, 2, 0, 1, 1])) == 0.8


def test_stability_by_hand():
    labels = np.array([0, 0, 0, 1, 1, 1])
    refits = [
        Refit(np.arange(5), np.array([1, 1, 1, 0, 0])),
        Refit(np.arange(5), np.array([0, 0, 1, 1, 1])),
    ]
    jaccard, agreement = stability(labels, refits, 2)
    assert jaccard == pytest.approx([(1 + 2 / 3) / 2] * 2)
    np.testing.assert_array_equal(agreement, [1, 1, 0.5, 1, 1, np.nan])


@pytest.mark.parametrize("method", ["joint", "classic"])
def test_real_clusters_are_stable(method):
    tables, _ = blobs()
    result = CollaborativeClustering(3, method=method, stability=4).fit(tables).result_
    assert min(result.findings.jaccard) > 0.98
    assert np.nanmean(result.agreement) > 0.99


def test_clusters_cut_from_noise_are_not_stable():
    tables = list(np.random.default_rng(0).normal(size=(2, 200, 4)))
    result = CollaborativeClustering(4, stability=5).fit(tables).result_
    assert np.mean(result.findings.jaccard) < 0.7


def test_contributions_tell_a_needed_partner_from_noise():
    random, truth = np.random.default_rng(0), np.arange(400) % 4
    halves = [8.0 * side[:, None] + random.normal(size=(400, 2)) for side in divmod(truth, 2)]
    model = CollaborativeClustering(4, keep_unrelated=True)
    model.fit([*halves, random.normal(size=(400, 2))])
    needed, noise = model.result_.findings.contributions.values()
    assert needed.agreement_without < 0.7 and needed.moved_without > 0.2
    assert noise.agreement_without > 0.98 and abs(noise.agreement) < 0.05
    assert needed.distance_after < needed.distance_before
