"""What a dishonest target can work out from releases whose labels it chose."""

from itertools import combinations, product

import numpy as np
import polars as pl
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.outputs.statistics import survival
from clearradius_site.outputs.statistics.for_release import (
    releasable_labels,
    statistics_for_release,
)
from clearradius_site.outputs.statistics.small_counts import guarded_counts
from clearradius_site.outputs.table1 import share_cell, table1_rows
from clearradius_site.tables import read_table

GROUP, RECORDS, CLUSTERS = 5, 150, 4


def table_from(folder, columns, description=""):
    count = len(next(iter(columns.values())))
    frame = pl.DataFrame({"id": [f"p{k}" for k in range(count)], **columns}).fill_nan(None)
    frame.write_csv(folder / "site.csv")
    (folder / "site.table.toml").write_text(description)
    return read_table(folder / "site.csv", id_column="id")


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    return {
        "level": random.normal(50, 10, RECORDS),
        "gappy": np.where(random.random(RECORDS) < 0.3, np.nan, random.normal(size=RECORDS)),
        "smoker": random.choice(["yes", "no"], RECORDS),
        "months": random.exponential(30, RECORDS),
        "died": (random.random(RECORDS) < 0.6).astype(int),
    }


@pytest.fixture(scope="module")
def table(tmp_path_factory, columns):
    description = 'describe = ["gappy"]\n[survival]\ntime = "months"\nevent = "died"'
    return table_from(tmp_path_factory.mktemp("site"), columns, description)


def dishonest_labels(random):
    """Two or three labellings, each a small or a cunning change of those before it."""
    chosen = [random.integers(0, 2, RECORDS)]
    for _ in range(random.integers(1, 3)):
        labels = chosen[random.integers(len(chosen))].copy()
        few = random.choice(RECORDS, random.choice([1, 2, 4, 5, 6, 9, 14, 40]), replace=False)
        source = np.flatnonzero(labels == 0)[: len(few)]
        match random.integers(5):
            case 0:  # Move records within one cluster to another.
                labels[source] = 1
            case 1:  # Leave records out of the job.
                labels[few] = -1
            case 2:  # Swap records between clusters.
                labels[few] = labels[few] == 0
            case 3:  # Split both clusters, and drop a few: only three sums together give those.
                labels[(labels >= 0) & (random.random(RECORDS) < 0.5)] ^= 2
                labels[source[: random.integers(3)]] = -1
            case 4:  # Cut across the earlier clusters.
                labels = random.integers(0, 2, RECORDS)
        chosen.append(labels)
    return chosen


def released_sums(releases, columns):
    """For each kind of record, the sets of them whose sum or count the releases state."""
    sums = {name: [] for name in ("level", "gappy", "yes", "no", "events")}
    for labels, statistics in releases:
        for column, cluster in product(statistics.columns, range(CLUSTERS)):
            members = labels == cluster
            if column.numbers and column.numbers[cluster]:
                sums[column.name].append(members & ~np.isnan(columns[column.name]))
            for level, counts in column.levels.items():
                if counts[cluster] and counts[cluster].is_exact:
                    sums[level].append(members & (columns["smoker"] == level))
        for cluster, curve in enumerate(statistics.survival.curves if statistics.survival else ()):
            events = (labels == cluster) & (columns["died"] == 1)
            times = [point.time for point in curve[1:] if point.survival is not None]
            sums["events"] += [events & (columns["months"] <= time) for time in times]
            if (total := statistics.survival.events[cluster]) and total.is_exact:
                sums["events"].append(events)
    return {name: np.array(sets, float) for name, sets in sums.items() if sets}


def singled_out(sums, most):
    """Whether some combination of the sums rests on at most that many records, by brute force."""
    patterns, sizes = np.unique(sums.T, axis=0, return_counts=True)
    rank, small = np.linalg.matrix_rank(patterns), np.flatnonzero(sizes <= most)
    return any(
        np.linalg.matrix_rank(np.delete(patterns, some, axis=0)) < rank
        for count in range(1, most + 1)
        for some in combinations(small, count)
        if sizes[list(some)].sum() <= most
    )


def attack(table, columns, seed, *, remember):
    """The kinds of record that are singled out, and how many releases were given."""
    releases = []
    for labels in dishonest_labels(np.random.default_rng(seed)):
        earlier = [each for each, _ in releases] if remember else []
        try:
            statistics = statistics_for_release("site", table, labels, CLUSTERS, GROUP, earlier)
        except InputError:
            continue
        releases.append((releasable_labels(labels, GROUP), statistics))
    sums = released_sums(releases, columns)
    return {name for name, sets in sums.items() if singled_out(sets, GROUP - 1)}, len(releases)


def test_no_pair_or_triple_of_releases_isolates_a_value_or_an_event(table, columns, monkeypatch):
    # The Cox model takes most of the time, and gives no sum that the search could use.
    monkeypatch.setattr(survival, "_cox", lambda *_: None)
    attacks = [attack(table, columns, seed, remember=True) for seed in range(150)]
    assert [seed for seed, (exposed, _) in enumerate(attacks) if exposed] == []
    assert {given for _, given in attacks} == {1, 2, 3}


def test_the_same_attacks_succeed_against_a_site_that_forgets_its_releases(table, columns):
    exposed = set().union(*(attack(table, columns, seed, remember=False)[0] for seed in range(5)))
    assert exposed == {"level", "gappy", "yes", "no", "events"}


def test_the_same_clusters_can_be_released_again_and_other_ones_too(table):
    halves, across = np.arange(RECORDS) % 2, np.arange(RECORDS) // 75
    first = statistics_for_release("site", table, halves, 2, GROUP)
    assert statistics_for_release("site", table, halves, 2, GROUP, [1 - halves]) == first
    second = statistics_for_release("site", table, across, 2, GROUP, [halves])
    assert len(second.columns) == 3
    assert second.survival.logrank_p is not None


def test_a_separate_cohort_is_released_as_if_it_were_the_first(table):
    first, second = (
        np.where(np.arange(RECORDS) // 100 == k, np.arange(RECORDS) % 2, -1) for k in (0, 1)
    )
    alone = statistics_for_release("site", table, second, 2, GROUP)
    assert statistics_for_release("site", table, second, 2, GROUP, [first]) == alone


def test_a_record_that_has_left_the_table_cannot_be_found_by_subtraction(table):
    halves = np.arange(RECORDS + 1) % 2
    with pytest.raises(InputError, match="differ from those of an earlier release"):
        statistics_for_release("site", table, halves[:-1], 2, GROUP, [halves])


def test_event_times_can_move_without_any_change_in_the_release(tmp_path, table, columns):
    labels, ranks = np.arange(RECORDS) % 3, columns["months"].argsort().argsort()
    moved = np.floor(columns["months"]) + (ranks + 1) / (RECORDS + 1)
    description = 'describe = ["gappy"]\n[survival]\ntime = "months"\nevent = "died"'
    other = table_from(tmp_path, columns | {"months": moved}, description)
    first, second = (
        statistics_for_release("site", each, labels, 3, GROUP) for each in (table, other)
    )
    assert first == second


@pytest.mark.parametrize(("levels", "most"), [(2, 40), (3, 24)])
def test_no_small_count_can_be_read_or_worked_out_from_the_total(levels, most):
    """Every table is released, and those that look alike must differ in each small count."""
    alike = {}
    for counts in product(range(most + 1), repeat=levels):
        if sum(counts) <= most and (shown := guarded_counts(counts, GROUP)):
            assert all(
                low <= count <= high for count, (low, high) in zip(counts, shown, strict=True)
            )
            alike.setdefault((sum(counts), *shown), []).append(counts)
    for tables in alike.values():
        for possible in map(set, zip(*tables, strict=True)):
            assert len(possible) > 1 or not 0 < min(possible) < GROUP
        assert len(tables) > 1 or max(tables[0]) < sum(tables[0])


def test_a_count_that_defines_a_cluster_is_given_as_a_range():
    texts = [share_cell(count, 42).text for count in guarded_counts([41, 1], GROUP)]
    assert texts == ["over 90%", "under 10%"]
    assert guarded_counts([42, 0], GROUP) == guarded_counts([38, 4], GROUP)


def test_rare_levels_and_lone_values_are_not_released(tmp_path):
    columns = {
        "x": np.arange(60) / 7,
        "illness": ["common"] * 40 + ["usual"] * 17 + ["rare", "rare", "rarer"],
        "dose": [0.0] * 29 + [87.5] + [k / 3 for k in range(30)],
    }
    table = table_from(tmp_path, columns, 'describe = ["illness", "dose"]')
    labels = np.array([0] * 30 + [1] * 28 + [2] * 2)
    statistics = statistics_for_release("site", table, labels, 3, GROUP)
    assert "rare" not in statistics.model_dump_json()
    assert min(statistics.exact_counts()) >= GROUP
    rows = {row.name: [cell.brief for cell in row.cells] for row in table1_rows([statistics])}
    assert rows["dose"] == ["mostly 0.00", "4.50", "–"]
    assert rows["illness: (all others)"] == ["<14%", "<15%", "–"]
