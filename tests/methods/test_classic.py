import json
from pathlib import Path

import numpy as np
import pytest
import skfuzzy
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from clearradius import CollaborativeClustering
from clearradius.request import build_request
from clearradius_site.methods import clear_radius
from clearradius_site.methods.classic import alone, equations
from clearradius_site.methods.classic.settling import Settling
from clearradius_site.methods.tiers import FUZZY
from support.blobs import blobs

VECTORS = json.loads(Path(__file__).with_name("classic_vectors.json").read_text())
DEFAULTS = build_request({"a": "main"}, purpose="test", clusters=3, method="classic")
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def local_step(points, own, peers):
    everyone = np.ones(len(points), bool)
    prototypes = equations.next_prototypes(points, own, peers, everyone)
    squared = clear_radius.squared_distances(points, prototypes)
    return prototypes, squared, equations.next_memberships(squared, peers, everyone)


def worked_rounds(count):
    partitions = [np.array(each) for each in VECTORS["initial_partitions"]]
    for _ in range(count):
        steps = [
            local_step(np.array(table), own, list(zip(alpha, partitions, strict=True)))
            for table, own, alpha in zip(
                VECTORS["tables"], partitions, VECTORS["alpha"], strict=True
            )
        ]
        partitions = [step[2] for step in steps]
    return steps


@pytest.mark.parametrize("rounds", [1, 10])
def test_rounds_match_the_worked_values(rounds):
    expected = VECTORS[f"after_round_{rounds}"]
    for site, (prototypes, _, partition) in enumerate(worked_rounds(rounds)):
        np.testing.assert_allclose(prototypes, expected["prototypes"][site], rtol=0, atol=1e-9)
        np.testing.assert_allclose(partition, expected["partitions"][site], rtol=0, atol=1e-9)


def test_refinement_matches_the_worked_values():
    _, squared, u = worked_rounds(10)[0]
    distances, tiers = np.sqrt(squared), clear_radius.tiers_of(u, DEFAULTS)
    radii = clear_radius.radii_from(clear_radius.clear_sums(u, distances, tiers))
    fuzzy = np.flatnonzero(tiers == FUZZY)
    u[fuzzy] = clear_radius.beyond_radii(u[fuzzy], distances[fuzzy], radii)
    expected = VECTORS["refinement"]
    assert fuzzy.tolist() == expected["fuzzy_records"]
    np.testing.assert_allclose(radii, expected["radii"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(u, expected["partition"], rtol=0, atol=1e-9)


def test_one_site_reaches_the_optimum_of_scikit_fuzzy():
    points = load_iris().data
    theirs = skfuzzy.cmeans(scale(points).T, 3, 2, error=1e-12, maxiter=1000, seed=0)[1].T
    model = CollaborativeClustering(3, method="classic", refine=False, tol=1e-10, max_rounds=1000)
    ours = model.fit([points]).memberships_
    columns = (ours.T @ theirs).argmax(axis=1)
    np.testing.assert_allclose(ours, theirs[:, columns], atol=1e-7)


def test_the_fused_pass_is_the_separate_equations():
    (points,), _ = blobs(1300, widths=(7,), spread=4)
    prototypes, radii = points[:3] / 2 + 3, np.array([5.0, 9.0, 7.0])
    fused = alone._round(alone._tiled(points), prototypes, radii, DEFAULTS, frozen=False)
    squared = clear_radius.squared_distances(points, prototypes)
    np.testing.assert_allclose(squared, ((points[:, None] - prototypes) ** 2).sum(axis=2))
    u, distances = clear_radius.inverse_shares(squared), np.sqrt(squared)
    tiers = clear_radius.tiers_of(u, DEFAULTS)
    next_radii = clear_radius.radii_from(clear_radius.clear_sums(u, distances, tiers))
    u = np.where((tiers == FUZZY)[:, None], clear_radius.beyond_radii(u, distances, radii), u)
    assert len(set(tiers)) == 3
    np.testing.assert_allclose(fused[0], (u**2).T @ points / (u**2).sum(axis=0)[:, None])
    np.testing.assert_allclose(fused[1], next_radii)


@quick
@given(st.integers(0, 10**6), st.integers(2, 6), st.floats(0, 3))
def test_a_local_step_never_raises_the_objective(seed, clusters, alpha):
    random = np.random.default_rng(seed)
    points = random.normal(size=(40, 3))
    u, theirs = random.dirichlet(np.ones(clusters), (2, 40))
    values = []
    for _ in range(6):
        _, squared, after = local_step(points, u, [(alpha, theirs)])
        values += [((v**2 + alpha * (v - theirs) ** 2) * squared).sum() for v in (u, after)]
        u = after
        np.testing.assert_allclose(u.sum(axis=1), 1)
    assert (np.diff(values) <= 1e-9).all()


@quick
@given(st.integers(0, 10**6), st.integers(2, 150))
def test_a_rounded_row_is_whole_parts_by_largest_remainder(seed, clusters):
    u = np.random.default_rng(seed).dirichlet(np.full(clusters, 0.3), 20)
    present = np.arange(20) > 0
    rows, parts = equations.to_message(u, present, exact=False).cells, max(8, 2 * clusters)
    assert rows.sum(axis=1).tolist() == [0] + [parts] * 19
    assert np.abs(rows - u * parts)[present].max() < 1


def test_clear_spheres_share_the_records_inside_them():
    u = np.array([[0.3, 0.5, 0.2], [0.3, 0.5, 0.2]])
    distances = np.array([[0.5, 3.0, 3.0], [0.5, 3.0, 1.0]])
    refined = clear_radius.beyond_radii(u, distances, np.ones(3))
    np.testing.assert_allclose(refined, [[1, 0, 0], [0.6, 0, 0.4]], atol=1e-12)


def test_a_cluster_without_a_clear_record_has_radius_zero():
    u, distances = (
        np.array([[0.9, 0.1], [0.95, 0.05], [0.4, 0.6]]),
        np.array([[1.0, 9], [3, 9], [5, 4]]),
    )
    sums = clear_radius.clear_sums(u, distances, clear_radius.tiers_of(u, DEFAULTS))
    assert clear_radius.radii_from(sums).tolist() == [2, 0]


def test_coinciding_prototypes_share_a_record_that_sits_on_them():
    shares = clear_radius.inverse_shares(np.array([[0.0, 4, 1], [0, 0, 1]]))
    np.testing.assert_allclose(shares, [[1, 0, 0], [0.5, 0.5, 0]], atol=1e-20)


def test_a_peer_that_lacks_a_record_does_not_move_it():
    random = np.random.default_rng(0)
    points, u = random.normal(size=(10, 2)), random.dirichlet([1, 1], 10)
    silent, single = local_step(points, u, [(0.5, np.zeros((10, 2)))]), local_step(points, u, [])
    np.testing.assert_array_equal(silent[0], single[0])
    np.testing.assert_array_equal(silent[2], single[2])


def test_labels_are_matched_before_the_first_round():
    tables, truth = blobs(clusters=5, spread=0.5)
    model = CollaborativeClustering(5, method="classic", alpha=1, max_rounds=1, refine=False)
    assert adjusted_rand_score(truth, model.fit_predict(tables)) == 1
    assert model.memberships_.max(axis=1).mean() > 0.9


@pytest.mark.parametrize("sites", [1, 2])
def test_collapse_on_a_wide_table_is_an_error_that_names_joint(sites):
    tables = np.random.default_rng(0).normal(size=(sites, 60, 500))
    with pytest.raises(ValueError, match=r"collapsed.*joint"):
        CollaborativeClustering(5, method="classic", exact=True).fit(list(tables))


def test_a_cycling_loop_freezes_its_tiers_and_then_says_why_it_stopped():
    settling = Settling(DEFAULTS)
    while settling.stop(len(settling.movement)) is None:
        settling.record(0.1, bytes([len(settling.movement) % 2]))
    assert settling.frozen
    assert settling.stop(len(settling.movement)) == "cycle"


def test_a_large_table_is_searched_on_a_sample_and_every_record_is_placed():
    tables, truth = blobs(25_000, widths=(2, 2))
    model = CollaborativeClustering(3, method="classic").fit(tables)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
