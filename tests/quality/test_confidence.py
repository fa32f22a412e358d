"""A job is never sure of noise: not of one population, of the wrong people, or of a faint split."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score as ari

from clearradius import CollaborativeClustering
from clearradius_site.jobs.link_check import relation_z
from clearradius_site.jobs.verdict import valley_z
from clearradius_site.methods.comparing import accuracy
from clearradius_site.methods.joint.mixture import SitePoints
from support.populations import (
    SINGLE_POPULATIONS,
    gaussian_classes,
    latent_classes,
    single_population,
)

NAMED_POPULATIONS = list(SINGLE_POPULATIONS)[:6]


def shuffled(table, seed=0):
    return np.random.default_rng(seed).permutation(table)


def relations(model):
    return [(each.relation, each.left_out) for each in model.result_.findings.link_checks.values()]


@pytest.mark.parametrize("records", [300, 2000])
@pytest.mark.parametrize("kind", NAMED_POPULATIONS)
def test_one_population_is_one_cluster_and_its_slices_are_not_distinct(kind, records):
    tables = single_population(kind, records, seed=3)
    chosen = CollaborativeClustering("auto").fit(tables)
    assert (chosen.n_clusters_, chosen.distinct_) == (1, False)
    sliced = CollaborativeClustering(3, stability=2).fit(tables)
    assert (sliced.n_clusters_, sliced.distinct_) == (3, False)


@pytest.mark.parametrize("options", [{"method": "classic"}, {"exact": True}], ids=str)
@pytest.mark.parametrize("sites", [1, 2])
def test_every_kind_of_job_gives_a_verdict(options, sites):
    one = single_population("a factor in four columns", 300, seed=0)[:sites]
    three = gaussian_classes(300, 6, 3, apart=4, seed=0, sites=2)[0][:sites]
    assert not CollaborativeClustering(3, **options).fit(one).distinct_
    assert CollaborativeClustering("auto", **options).fit(one).n_clusters_ == 1
    assert CollaborativeClustering(3, **options).fit(three).distinct_


def test_classes_that_overlap_in_many_columns_are_distinct():
    tables, truth = gaussian_classes(3000, 24, 5, apart=0.6, seed=1)
    model = CollaborativeClustering(5).fit(tables)
    assert model.distinct_ and 0.6 < ari(truth, model.labels_) < 0.95


def test_auto_counts_latent_classes():
    counts = [
        CollaborativeClustering("auto").fit(latent_classes(s)[0]).n_clusters_ for s in (0, 1, 2)
    ]
    assert counts == [3, 3, 3]


def test_a_valley_is_measured_against_the_lower_hump():
    # Two far spikes are smoothed to √2 times their counts, with nothing between them.
    lower = 50 * np.sqrt(2)
    assert valley_z(np.repeat([-0.5, 0.5], [200, 50]), 0.05) == pytest.approx(
        lower / np.sqrt(lower + 10)
    )
    assert valley_z(2 * np.linspace(0, 1, 1000) ** 3 - 1, 0.05) < 0.1


def test_the_relation_of_unrelated_sites_is_about_a_standard_normal_score():
    random, none = np.random.default_rng(0), np.zeros((4, 4))
    pairs = random.standard_t(3, (150, 2, 150, 4))
    scores = [
        relation_z(*(SitePoints(points, np.ones(150, bool), none, none) for points in pair))
        for pair in pairs
    ]
    assert_allclose([np.mean(scores), np.std(scores)], [0, 1], atol=0.2)


@pytest.mark.parametrize("method", ["joint", "classic"])
def test_a_partner_with_permuted_ids_is_left_out_and_changes_nothing(method):
    target, partner, other = np.split(load_wine().data, [5, 9], axis=1)
    model = CollaborativeClustering(3, method=method).fit([target, partner, shuffled(other)])
    assert relations(model) == [("related", False), ("unrelated", True)]
    without = CollaborativeClustering(3, method=method).fit([target, partner])
    assert ari(without.labels_, model.labels_) > 0.9
    assert model.result_.findings.contributions["X[2]"].moved_without == 0
    # Later records do without it too.
    proper, wrong = ([target, partner, table] for table in (other, shuffled(other, 1)))
    assert_allclose(model.predict_proba(proper), model.predict_proba(wrong))


def test_two_firms_that_each_number_their_own_customers_stop_the_job():
    firms = [gaussian_classes(500, 5, 3, apart=4, seed=seed, sites=1)[0][0] for seed in (1, 2)]
    with pytest.raises(ValueError, match="IDs may not mean the same people"):
        CollaborativeClustering("auto").fit(firms)
    insisted = CollaborativeClustering(3, keep_unrelated=True).fit(firms)
    assert relations(insisted) == [("unrelated", False)]


def test_unrelated_sites_of_noise_get_the_verdict_instead():
    model = CollaborativeClustering(3).fit(list(np.random.default_rng(0).normal(size=(2, 300, 5))))
    assert not model.distinct_ and relations(model) == [("unrelated", True)]


def test_a_partner_may_be_related_through_another_site():
    random, truth = np.random.default_rng(0), np.arange(400) % 4
    first, second = (
        8.0 * side[:, None] + random.normal(size=(400, 2)) for side in divmod(truth, 2)
    )
    both = np.hstack([first, second]) + random.normal(size=(400, 4))
    model = CollaborativeClustering(4).fit([first, second, both])
    assert relations(model) == [("related", False)] * 2


def test_a_partner_is_kept_where_records_are_too_few_to_tell():
    (target, partner), _ = gaussian_classes(45, 6, 3, apart=4, seed=0, sites=2)
    model = CollaborativeClustering(3).fit([target, shuffled(partner)])
    assert relations(model) == [("too_few", False)]


@pytest.mark.parametrize("apart", [0.45, 0.8])
def test_memberships_are_as_sure_as_they_are_right(apart):
    figures = []
    for seed in range(4):
        tables, truth = gaussian_classes(600, 15, 3, apart, seed)
        model = CollaborativeClustering(3, keep_unrelated=True).fit(tables)
        figures.append([model.memberships_.max(axis=1).mean(), accuracy(truth, model.labels_)])
    top, right = np.mean(figures, axis=0)
    assert top == pytest.approx(right, abs=0.05)


def test_doubt_takes_no_cluster_away():
    tables = single_population("a factor in four columns", 300, seed=0)
    model = CollaborativeClustering(5).fit(tables)
    assert len(set(model.labels_)) == 5 and (model.tiers_ == "clear").mean() < 0.2
