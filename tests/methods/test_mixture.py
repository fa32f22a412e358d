"""Each statistic of the `joint` method, against values worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from clearradius_site.methods.comparing import mean_agreement
from clearradius_site.methods.joint import evidence, mixture
from clearradius_site.methods.joint.mixture import SitePoints, Stack
from clearradius_site.methods.joint.model import JointModel
from clearradius_site.methods.joint.rounds import drawn_labels, moved_share
from clearradius_site.methods.seeding import kmeans


def site(points, present=None, alpha=1.0):
    points = np.array(points, float).reshape(len(points), -1)
    none = np.zeros((points.shape[1],) * 2)
    present = np.ones(len(points), bool) if present is None else np.array(present)
    return SitePoints(points, present, none, none, alpha)


HALVES = np.array([[[1, 1, 0, 0], [0, 0, 1, 1]]], np.float32)


def test_cluster_shares_count_one_more_record_in_each():
    assert_allclose(mixture.cluster_shares(np.array([[1, 1, 1], [0, 0, 0]])), [4 / 5, 1 / 5])


def test_cluster_means_skip_the_records_that_a_site_lacks():
    stack = Stack([site([0, 2, 10, 14]), site([1, 99, 5, 7], [True, False, True, True])])
    sizes, means = mixture.cluster_means(stack, HALVES)
    assert_allclose(sizes[0], [[2, 2], [1, 2]])
    assert_allclose(means[0, :, :, 0], [[1, 12], [1, 6]])


def test_the_covariance_within_clusters():
    stack = Stack([site([0, 2, 10, 14])])
    within = mixture.within_covariance(stack.moments, *mixture.cluster_means(stack, HALVES))
    assert within.item() == pytest.approx((1 + 1 + 4 + 4) / 4, abs=1e-6)


def test_a_covariance_moves_towards_a_sphere_of_the_same_trace():
    shrunk = mixture.towards_sphere(np.array([[3.0, 1], [1, 1]]), np.eye(2), np.array(0.25))
    assert_allclose(shrunk, [[2.75, 0.75], [0.75, 1.25]])


@pytest.mark.parametrize(("size", "drawn"), [(2, 0.75), (0.5, 0), (0.1, 0)])
def test_means_are_drawn_together_by_the_share_that_chance_explains(size, drawn):
    means = mixture.drawn_together(
        np.array([[-1.0], [1]]), np.full(2, size), np.eye(1), np.array(1)
    )
    assert_allclose(means[:, 0], [-drawn, drawn], atol=1e-8)


def test_the_e_step_multiplies_the_sites_densities_raised_to_alpha():
    stack = Stack([site([0.0, 1.0]), site([2.0, 9.0], [True, False], alpha=0.5)])
    means = np.array([[[[0.0], [2]], [[0], [2]]]])
    fitted = mixture.Mixture(np.array([[0.75, 0.25]]), means, np.ones((1, 2, 1, 1)))
    # The first record's log-odds are log 3 + 2 − 0.5 × 2, and the second one's are log 3.
    first = 3 * np.e / (3 * np.e + 1)
    assert_allclose(mixture.e_step(stack, fitted)[0, 0], [first, 0.75], rtol=1e-6)


def test_the_log_likelihood_agrees_with_scipy(monkeypatch):
    monkeypatch.setattr(mixture.tuning, "LEAST_VARIANCE", 0)
    random = np.random.default_rng(0)
    sites = [site(random.normal(size=(50, width))) for width in (3, 2)]
    stack, u = Stack(sites), random.dirichlet([0.1, 0.1], 50).T[None].astype("f4")
    fitted = mixture.m_step(stack, u)
    densities = np.tile(fitted.shares[0], (50, 1))
    for i, width in enumerate((3, 2)):
        covariance = np.linalg.inv(fitted.precisions[0, i, :width, :width])
        for k in range(2):
            normal = multivariate_normal(fitted.means[0, i, k, :width], covariance)
            densities[:, k] *= normal.pdf(sites[i].points)
    # The padded sixth coordinate adds a constant too.
    constant = (5 * np.log(2 * np.pi) - 1) / 2
    expected = np.log(densities.sum(axis=1)).mean() + constant
    assert mixture.log_likelihood(stack, fitted).item() == pytest.approx(expected, abs=1e-5)


def test_clusters_share_information_only_if_two_sites_see_them():
    def information(second_site):
        stack = Stack([site([0, 0, 20, 20]), site([0, 0, 20, 20])])
        means = np.array([[[[0.0], [20]], second_site]])
        fitted = mixture.Mixture(np.full((1, 2), 0.5), means, np.ones((1, 2, 1, 1)))
        return mixture.shared_information(stack, fitted).item()

    assert information([[0], [20]]) == pytest.approx(np.log(2), abs=1e-4)
    assert information([[10], [10]]) == pytest.approx(0, abs=1e-4)


def test_a_spread_is_drawn_towards_the_usual_one():
    memberships = np.repeat(np.eye(2), 20, axis=0)
    assert_allclose(mixture.cluster_spreads(memberships, memberships * [1, 3]), [0.75, 1.25])


def test_a_stored_model_without_spreads_gives_the_memberships_of_the_e_step():
    random = np.random.default_rng(0)
    u = np.eye(3, dtype="f4")[np.arange(60) % 3]
    own = replace(site(2 * u + random.normal(size=(60, 3))), are_counts=True)
    stack = Stack([own])
    expected = mixture.e_step(stack, mixture.m_step(stack, u.T[None]))[0].T
    model = JointModel.fit(stack, u, np.eye(3))
    assert_allclose(model.memberships(own.points, own.present, [])[0], expected, atol=1e-5)


def one_column_model(doubt):
    return JointModel(
        np.array([[0.0], [20]]), np.eye(1), np.full(2, 0.5), np.ones(2), np.zeros(2), doubt
    )


def test_doubt_between_clusters_lowers_even_a_sure_membership():
    model = one_column_model(np.array([[0.7, 0.3], [0, 1]]))
    memberships = model.memberships(np.array([[0.0], [10], [20]]), np.ones(3, bool), [])[0]
    assert_allclose(memberships, [[0.7, 0.3], [0.35, 0.65], [0, 1]], atol=1e-9)


def test_refinement_at_most_doubles_the_odds_and_so_makes_no_fuzzy_record_clear():
    u, inside_the_first = np.array([[0.64, 0.36]]), np.array([[0.5, 9.0]])
    refined = one_column_model(np.eye(2)).refined(u, inside_the_first, np.ones(2))
    assert_allclose(refined, [[1.28 / 1.64, 0.36 / 1.64]])


def test_evidence_is_rounded_to_the_nearest_of_four_shortfalls():
    rounded = evidence.rounded(np.array([[-1.0, -1.5, -2.0, -3.5, -30]]), scale=1)
    assert rounded.tolist() == [[0, 0, 1, 2, 3]]


def test_labels_are_drawn_in_proportion_and_an_unknown_record_gets_none():
    memberships = np.array([[0.25, 0.75], [0.25, 0.75], [0, 0]])
    assert drawn_labels(memberships, np.array([0.2, 0.3, 0.5])).tolist() == [0, 1, -1]


def test_movement_is_the_share_of_membership_that_changed_clusters():
    before, after = np.array([[1.0, 0], [1, 0], [0, 0]]), np.array([[0.5, 0.5], [1, 0], [0, 1]])
    assert moved_share(before, after) == 0.25


def test_agreement_between_starts_agrees_with_scikit_learn():
    labels = np.random.default_rng(0).integers(3, size=(4, 50))
    expected = [np.mean([adjusted_rand_score(ours, each) for each in labels]) for ours in labels]
    assert_allclose(mean_agreement(labels), expected)


def test_kmeans_finds_what_scikit_learns_does():
    random = np.random.default_rng(0)
    points = random.normal(0, 3, (6, 7))[np.arange(500) % 6] + random.normal(size=(500, 7))
    theirs = KMeans(6, n_init=4, random_state=0).fit_predict(points)
    assert adjusted_rand_score(theirs, kmeans(points, 6, random, tries=4)) > 0.99
