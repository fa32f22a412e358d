"""Groups hide records: they are large enough, made once, and carried over to changed tables."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clearradius.simulation.memory import prepare
from clearradius_shared.errors import Reason
from clearradius_site.summarise import passes
from clearradius_site.summarise.build import summarise
from clearradius_site.summarise.history import Grouping, History
from clearradius_site.summarise.next_version import NextVersion
from support.federation import blobs, plan_of, run_job, table_of

VALUES = blobs(records=400, columns=4)
CHANGES = {
    "nothing else": ({}, [0, 1, 2]),
    "a column added": ({}, [0, 1, 2, 3]),
    "a column dropped": ({}, [0, 2]),
    "scale": ({"scale": "none"}, [0, 1, 2]),
    "group size": ({"group_size": 12}, [0, 1, 2]),
    "everything": ({"scale": "none", "group_size": 7}, [3, 1, 0]),
}
every_change = pytest.mark.parametrize("change", CHANGES)


class Version:
    """Some records of `values`, read and summarised as an agent would after `before`."""

    def __init__(self, records, before=None, change="nothing else", values=VALUES):
        options, self.columns = CHANGES[change]
        records = np.asarray(records)
        encoding = before.table.encoding if before and before.columns == self.columns else None
        names = ["abcd"[column] for column in self.columns]
        self.table = table_of(values[records][:, self.columns], records, names, encoding)
        if before:
            self.table, self.summary, self.history = before.next(self.table, **options)
        else:
            self.summary = summarise(self.table, **options)
            grouping = Grouping.behind(self.summary, self.table)
            self.history = History().with_grouping("main", grouping)
        self.group = dict(zip(records[self.summary.rows], self.summary.groups, strict=True))
        self.sizes = np.bincount(self.summary.groups)

    def next(self, table, scale="auto", group_size=5):
        previous = self.summary, self.table
        return NextVersion("main", self.history, previous, None, scale, group_size).prepare(table)

    def members(self):
        groups = range(len(self.sizes))
        return [{r for r, group in self.group.items() if group == each} for each in groups]

    def means(self):
        """In the columns' own units, as a persistent partner would learn them."""
        view, encoding = self.summary.views["classic"], self.table.encoding
        values = view.means / view.space.factor + view.space.centre
        return dict(zip(self.columns, (values * encoding.units + encoding.offsets).T, strict=True))


@pytest.fixture(scope="module")
def first():
    return Version(range(300))


def assert_kept_together(before, after):
    for members in before.members():
        assert len({after.group[record] for record in members & after.group.keys()}) <= 1


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(5, 12), st.integers(0, 200), st.integers(1, 6), st.sampled_from([2, 3, 10**6]))
def test_every_group_has_its_size_and_its_members_mean(size, more, columns, distinct):
    values = np.random.default_rng(more).integers(distinct, size=(size + more, columns)) * 1.0
    values[:2] = [[0], [1]]
    table = table_of(values)
    summary = summarise(table, group_size=size)
    sizes = np.bincount(summary.groups)
    assert sizes.min() >= size
    view = summary.views["classic"]
    points = view.space.place(table.rows(summary.rows))
    means = [points[summary.groups == group].mean(axis=0) for group in range(len(sizes))]
    assert np.allclose(view.means, means)


def test_a_table_cut_into_cells_has_no_small_group(monkeypatch):
    monkeypatch.setattr(passes, "_CELL_RECORDS", 200)
    values = np.concatenate([blobs(records=3000), np.zeros((900, 3)), [[9, 9, 9]]])
    assert np.bincount(summarise(table_of(values)).groups).min() >= 5


def test_groups_do_not_depend_on_the_job_or_the_row_order():
    shuffled = np.random.default_rng(0).permutation(len(VALUES))
    jobs = [{}, {"clusters": 7}, {"method": "classic"}, {"seed": 9}, {"target": "lab"}]
    for values in (VALUES, VALUES.round()):
        expected = summarise(table_of(values)).groups
        for table in (table_of(values), table_of(values[shuffled], shuffled)):
            for options in jobs:
                member = prepare(plan_of(**options), "lab", table, "auto")
                assert (member.summary.groups == expected).all()


def test_a_private_job_refuses_a_summary_without_groups(tables, summaries):
    job = run_job(plan_of(), summaries | {"lab": summarise(tables["lab"], group_size=1)})
    assert [kind for _, kind, _ in job.plain["lab"]] == ["failure"]
    assert job.failure[2].reason == Reason.INTERNAL


@every_change
def test_unchanged_records_stay_together_in_groups_of_full_size(first, change):
    after = Version([*range(40, 300), *range(350, 380)], first, change)
    assert_kept_together(first, after)
    assert after.sizes.min() >= after.summary.group_size
    assert len(after.sizes) >= 10


@every_change
def test_newcomers_move_no_mean_then_or_later(first, change):
    """Whatever a newcomer's values are, the means of the old columns come out the same."""
    nudged = VALUES + 1e-3 * (np.arange(400) >= 300)[:, None]
    means = []
    for values in (VALUES, nudged):
        grown = Version(range(330), first, values=values)
        for name, view in grown.summary.views.items():
            assert (view.means == first.summary.views[name].means).all()
        later = Version(range(330), grown, change, values)
        means.append([later.means()[column] for column in later.columns if column < 3])
    assert np.allclose(*means, rtol=0, atol=1e-9)


@pytest.mark.parametrize("change", ["nothing else", "a column added", "a column dropped", "scale"])
def test_a_record_that_leaves_or_changes_moves_no_mean(change):
    before = Version(range(304))
    leaver, changer = [min(members) for members in before.members() if len(members) > 5][:2]
    values = VALUES.copy()
    values[changer] += 5
    after = Version(np.delete(np.arange(304), leaver), before, change, values)
    for column in set(before.columns) & set(after.columns):
        moved = abs(after.means()[column][:, None] - before.means()[column]).min(axis=1)
        assert moved.max() < 1e-9
    assert not before.members()[before.group[changer]] <= after.members()[after.group[changer]]


def test_a_new_column_is_averaged_over_the_same_groups(first):
    after = Version(range(300), first, "a column added")
    assert after.members() == first.members()
    assert np.allclose(after.means()[3], [VALUES[list(each), 3].mean() for each in first.members()])


@every_change
def test_a_group_that_falls_under_five_merges_whole(first, change):
    leaver, *rest = next(members for members in first.members() if len(members) == 5)
    after = Version(np.delete(np.arange(300), leaver), first, change)
    assert set(rest) < after.members()[after.group[rest[0]]]
    assert after.sizes.min() >= after.summary.group_size


@every_change
def test_groups_that_all_fall_under_five_merge_with_each_other(first, change):
    after = Version([r for each in first.members() for r in sorted(each)[:3]], first, change)
    assert_kept_together(first, after)
    assert after.sizes.min() >= after.summary.group_size
    assert len(after.sizes) >= 6


def test_a_crowd_of_newcomers_forms_groups_of_its_own():
    before = Version(range(100))
    after = Version(range(400), before)
    assert after.members()[: len(before.sizes)] == before.members()
    assert len(after.sizes) > len(before.sizes) and after.sizes.min() >= 5


def test_a_table_that_outgrows_float64_keeps_its_groups():
    values = blobs(records=300, columns=3).round(1)
    before = Version(range(300), values=values)
    table = replace(before.table, values=before.table.values.astype(np.float32))
    after = before.next(table).summary
    assert (after.groups == before.summary.groups).all()


def test_stored_models_outlive_a_larger_group_size(first):
    after = Version(range(300), first, "group size")
    assert after.summary.views["joint"].fingerprint == first.summary.views["joint"].fingerprint


def test_a_new_population_forms_its_own_groups_and_moves_no_mean(first):
    values = VALUES.copy()
    values[300:] += 3 * VALUES.std(axis=0) * [1, -1, 1, 0]
    grown = Version(range(400), first, values=values)
    old = len(first.sizes)
    assert {grown.group[record] >= old for record in range(300, 400)} == {True}
    assert grown.sizes.min() >= 5
    assert np.array_equal(grown.means()[0][:old], first.means()[0])
