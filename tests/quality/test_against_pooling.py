"""The private default on real and generated tables, beside what pooling the columns gives."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

from clearradius import CollaborativeClustering


def fit(tables, truth, **options):
    return CollaborativeClustering(len(set(truth)), **options).fit(tables)


def pooled(tables, truth):
    kmeans = KMeans(len(set(truth)), n_init=5, random_state=0)
    return ari(truth, kmeans.fit_predict(scale(np.hstack(tables))))


def round_clusters(shares, records, widths, apart):
    random = np.random.default_rng(0)
    truth = random.choice(len(shares), records, p=shares)
    centres = [random.normal(0, apart, (len(shares), width)) for width in widths]
    return [each[truth] + random.normal(size=(records, each.shape[1])) for each in centres], truth


@pytest.fixture(scope="module")
def real():
    """Each set's tables, classes and default fit."""
    sets = []
    for load, sites in [(load_iris, 2), (load_wine, 3), (load_breast_cancer, 3), (load_digits, 2)]:
        values, truth = load(return_X_y=True)
        tables = np.array_split(values, sites, axis=1)
        sets.append((tables, truth, fit(tables, truth)))
    return sets


def test_real_sets_are_clustered_better_than_by_pooled_kmeans(real):
    gains = [ari(truth, model.labels_) - pooled(tables, truth) for tables, truth, model in real]
    assert min(gains) > -0.05
    assert np.mean(gains) > 0.05


def test_seeds_agree(real):
    agreement = []
    for tables, truth, model in real:
        runs = [model, *(fit(tables, truth, random_state=seed) for seed in (1, 2))]
        agreement += [ari(one.labels_, other.labels_) for one, other in combinations(runs, 2)]
    assert np.mean(agreement) >= 0.9


def test_two_sites_of_pure_noise_cost_little(real):
    random, costs = np.random.default_rng(0), []
    for tables, truth, model in real:
        noise = [random.normal(size=(len(truth), width)) for width in (5, 20)]
        costs.append(ari(truth, model.labels_) - ari(truth, fit(tables + noise, truth).labels_))
    assert np.mean(costs) < 0.02


def test_refinement_settles_some_fuzzy_records_at_almost_no_cost(real):
    # One flower is worth 0.02 on Iris, so every site takes a turn as the target.
    fits = [
        (truth, fit(tables, truth, target=target))
        for tables, truth, _ in real
        for target in range(len(tables))
    ]
    before = sum(len(model.result_.fuzzy) for _, model in fits)
    assert 0 < sum((model.tiers_ == "fuzzy").sum() for _, model in fits) < before
    costs = [
        ari(truth, model.result_.unrefined().argmax(axis=1)) - ari(truth, model.labels_)
        for truth, model in fits
    ]
    assert np.mean(costs) <= 0.005


def test_forty_thousand_overlapping_records_lose_little_to_pooling():
    tables, truth = round_clusters([0.2] * 5, 40_000, (5, 5, 5), apart=0.62)
    peer = pooled(tables, truth)
    assert 0.6 < peer < 0.8
    assert ari(truth, fit(tables, truth).labels_) > peer - 0.05


def test_small_clusters_are_found_beside_a_large_one():
    tables, truth = round_clusters([0.7, 0.2, 0.06, 0.04], 1500, (6, 6), apart=1.5)
    assert ari(truth, fit(tables, truth).labels_) > 0.95


def test_skewed_columns():
    tables, truth = round_clusters([0.25] * 4, 800, (6, 6), apart=1.5)
    plain = ari(truth, fit(tables, truth).labels_)
    tables = [np.exp(each) for each in tables]
    assert ari(truth, fit(tables, truth).labels_) > max(plain - 0.03, pooled(tables, truth) + 0.5)


def test_many_small_clusters_beside_a_wide_spread_that_means_nothing():
    """As faces under changing light: a record's nearest neighbours are then of other clusters."""
    random, truth = np.random.default_rng(0), np.arange(300) % 30
    tables = [
        (random.normal(size=(30, 12))[truth] + 0.3 * random.normal(size=(300, 12)))
        @ random.normal(size=(12, 80))
        + 5 * random.normal(size=(300, 3)) @ random.normal(size=(3, 80))
        for _ in range(2)
    ]
    assert pooled(tables, truth) < 0.3
    assert ari(truth, fit(tables, truth).labels_) > 0.85


def test_faint_clusters_among_many_columns_survive_grouping():
    tables, truth = round_clusters([0.2] * 5, 2000, (20, 20, 20), apart=0.36)
    assert ari(truth, fit(tables, truth).labels_) > pooled(tables, truth) - 0.12


def test_a_batch_column_does_not_take_over():
    tables, truth = round_clusters([0.5, 0.5], 400, (5, 5), apart=1.5)
    tables[0] = np.column_stack([tables[0], np.arange(400) % 2])
    assert ari(truth, fit(tables, truth).labels_) > 0.95


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_a_partner_that_holds_some_records_helps_with_those(share):
    tables, truth = round_clusters([0.25] * 4, 2000, (3, 12), apart=1.6)
    held = np.random.default_rng(1).random(2000) < share
    tables[1][~held] = np.nan
    alone, together = fit(tables[:1], truth).labels_, fit(tables, truth).labels_
    assert ari(truth[held], together[held]) > ari(truth[held], alone[held])
    assert ari(truth[~held], together[~held]) > ari(truth[~held], alone[~held]) - 0.05


def test_a_blank_is_filled_from_the_records_other_columns():
    """The median lies in the middle cluster, and would pull the others' records towards it."""
    random = np.random.default_rng(0)
    truth = random.integers(3, size=900)
    tables = [6 * truth[:, None] + random.normal(size=(900, 4)), random.normal(size=(900, 2))]
    tables[0][:, 1:][random.random((900, 3)) < 0.4] = np.nan
    model = fit(tables, truth, keep_unrelated=True)
    assert ari(truth, model.labels_) > 0.97
    assert ari(truth, model.predict(tables)) > 0.97


@pytest.mark.parametrize(
    ("shares", "width", "noise", "target"),
    [([0.6, 0.2, 0.2], 3, 2, 0), ([0.5, 0.5], 10, 1, 1), ([0.125] * 8, 30, 3, 1)],
)
def test_clusters_that_one_site_sees_survive_a_narrow_site_of_noise(shares, width, noise, target):
    tables, truth = round_clusters(shares, 900, (width,), apart=12 / width**0.5)
    tables.append(np.random.default_rng(1).normal(size=(900, noise)))
    assert ari(truth, fit(tables, truth, target=target, keep_unrelated=True).labels_) > 0.95


def test_unrelated_yes_no_columns_do_not_become_the_clusters():
    random, truth = np.random.default_rng(0), np.arange(600) % 4 == 0
    measured = 3 * truth[:, None] + random.normal(size=(2, 600, 1))
    tables = [np.hstack([each, random.random((600, 3)) < 0.4]) for each in measured]
    assert ari(truth, fit(tables, truth).labels_) > 0.85


def test_a_rare_cluster_is_not_mistaken_for_skew():
    random, truth = np.random.default_rng(0), np.arange(1000) % 25 == 0
    tables = list(np.array([5, 0]) * truth[:, None] + random.normal(size=(2, 1000, 2)))
    assert ari(truth, fit(tables, truth).labels_) > 0.95


def rare_codes(random, truth):
    """Which of 300 codes each record has. Some records have many more than others."""
    raised = np.where(random.random((truth.max() + 1, 300)) < 0.06, 6, 1)
    chances = np.exp(random.normal(-3.8, 1, 300) + random.normal(0, 0.4, (len(truth), 1)))
    return random.random(chances.shape) < chances * raised[truth]


def test_rare_codes_are_clustered_by_kind_rather_than_by_number():
    random = np.random.default_rng(0)
    truth = random.integers(5, size=800)
    tables = [rare_codes(random, truth) for _ in range(2)]
    model = fit(tables, truth)
    assert ari(truth, model.labels_) > max(0.8, pooled(tables, truth) + 0.2)
    assert ari(model.labels_, model.predict(tables)) > 0.9


def test_measurements_still_count_beside_many_rare_codes():
    tables, truth = round_clusters([0.4, 0.3, 0.3], 800, (8, 8), apart=1.2)
    random = np.random.default_rng(0)
    tables = [np.hstack([each, rare_codes(random, 0 * truth)]) for each in tables]
    assert ari(truth, fit(tables, truth).labels_) > max(0.8, pooled(tables, truth) - 0.05)
