"""Whatever an owner does to a site's tables, all their means together give no record away."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from clearradius_site.agent.forget import forget
from clearradius_site.agent.policy import settings
from clearradius_site.agent.state import Site
from clearradius_site.agent.store.table_versions import live_versions, mark_approved
from clearradius_site.agent.table_store import TableStore
from clearradius_site.summarise import build
from support.federation import table_of

# Columns change in blocks that are wider than the table is long. The weights that a statistic
# gives the records can then be solved from its values, without trusting the site's own account.
RECORDS, WIDTH = 64, 66


class Approver:
    def __init__(self, site):
        self.site = site

    def serve(self, name, frame):
        frame.write_csv(path := self.site.folder.parent / f"{name}.csv")
        settings.set_table(self.site.policy, name, path, "id", None)

    def approve(self, name, frame=None, **options):
        if frame is not None:
            self.serve(name, frame)
        store = TableStore(self.site)
        version = store.reread(name, **options)
        with self.site.database.transaction() as connection:
            mark_approved(connection, version)
        return store.open(version.copy)


@pytest.fixture
def owner(tmp_path):
    with Site.create(tmp_path / "state") as site:
        yield Approver(site)


def frame_of(values, records=None, names=None):
    records = np.arange(len(values)) if records is None else np.asarray(records)
    names = names or [f"x{at}" for at in range(values.shape[1])]
    frame = pl.DataFrame(values[records], schema=names, orient="row", nan_to_null=True)
    return frame.insert_column(0, pl.Series("id", [f"r{each}" for each in records]))


def first_and_second_moments(copy):
    """The group means and the centre, and the mean square, all in the columns' own units."""
    view, offsets = copy.summary.views["classic"], copy.table.encoding.offsets
    centre = view.space.centre + offsets
    means = np.vstack([view.means / view.space.factor + centre, centre])
    return means, (centre**2 + view.space.factor**-2.0)[None]


class Study:
    """An owner who changes tables, and a partner who keeps every statistic of every version."""

    def __init__(self, owner, seed):
        self.owner, self.random, self.name = owner, np.random.default_rng(seed), "main"
        self.values = {block: [self._new_values()] for block in "abc"}
        self.labels, self.units = {block: block for block in "abc"}, dict.fromkeys("abc", 1.0)
        self.blocks, self.records, self.refit = ["a", "b", "c"], set(range(RECORDS - 8)), False
        self.equations = defaultdict(list)
        self.approve()

    def _new_values(self):
        return self.random.normal(size=(RECORDS, WIDTH)) + 2 * (np.arange(RECORDS) % 3)[:, None]

    def _block(self):
        return self.blocks[self.random.integers(len(self.blocks))]

    def forget(self):
        forget(self.owner.site, [f"r{self.random.choice(sorted(self.records))}"])

    def leave(self):
        self.records -= set(self.random.choice(RECORDS, self.random.choice([1, 14])))

    def join(self):
        self.records |= set(self.random.choice(RECORDS, 30))

    def rename(self):
        self.labels[self._block()] += "n"

    def convert(self):
        self.units[self._block()] *= 4

    def drop(self):
        self.blocks = sorted(set(self.blocks) - {self._block()}) or self.blocks

    def restore(self):
        self.blocks = ["a", "b", "c"]

    def refresh(self):
        self.values[self._block()].append(self._new_values())

    def second_name(self):
        self.name = "other" if self.name == "main" else "main"

    def larger_groups(self):
        with self.owner.site.policy.edit() as document:
            document["group_size"] = 7

    def ask_to_refit(self):
        self.refit = True

    def approve(self):
        values = np.hstack([self.values[each][-1] * self.units[each] for each in self.blocks])
        names = [f"{self.labels[each]}_{at}" for each in self.blocks for at in range(WIDTH)]
        frame = frame_of(values, sorted(self.records), names)
        copy = self.owner.approve(self.name, frame, refit=self.refit)
        self.refit = False
        blocks = np.array([each.name[0] for each in copy.table.encoding.features])
        for power, moments in enumerate(first_and_second_moments(copy), 1):
            for block in set(blocks):
                for statistic in moments[:, blocks == block]:
                    self._learn(block, power, statistic)

    def _learn(self, block, power, statistic):
        """Find the records that a statistic weighs, among all the values that a block has had."""
        for age, values in enumerate(self.values[block]):
            weights = np.linalg.lstsq(values.T**power, statistic)[0]
            if np.allclose(weights @ values**power, statistic, rtol=1e-10, atol=1e-10):
                self.equations[block, age, power].append(weights / weights.sum())
                return
        raise AssertionError("A statistic is no weighted sum of the records.")

    def determined(self):
        """List the records whose unit vector lies in the span of some block's equations."""
        found = set()
        for equations in self.equations.values():
            _, lengths, axes = np.linalg.svd(equations, full_matrices=False)
            found |= set(np.flatnonzero((axes[lengths > 1e-6] ** 2).sum(axis=0) > 1 - 1e-6))
        return found


STEPS = (
    "forget leave join rename convert drop restore refresh second_name larger_groups ask_to_refit"
)
KNOWN_LEAKS = [
    "forget rename",
    "forget drop",
    "forget convert",
    "drop approve forget restore",
    "forget refresh",
    "forget second_name",
    "forget ask_to_refit",
    "second_name drop approve forget restore approve second_name rename",
]


def random_steps(seed):
    steps = np.random.default_rng(seed).choice(STEPS.split(), (5, 2))
    return " approve ".join(f"forget {first} {second}" for first, second in steps)


@pytest.mark.parametrize(
    ("seed", "steps"), list(enumerate([*KNOWN_LEAKS, *map(random_steps, range(6))]))
)
def test_the_statistics_of_all_versions_determine_no_record(owner, seed, steps):
    study = Study(owner, seed)
    for step in [*steps.split(), "approve"]:
        getattr(study, step)()
    assert study.determined() == set()


def test_the_check_finds_a_record_when_a_site_keeps_no_history(owner, monkeypatch):
    monkeypatch.setattr("clearradius_site.agent.table_store._history", lambda site: None)
    study = Study(owner, 0)
    study.forget()
    study.rename()
    study.approve()
    assert study.determined()


def members(copy):
    ids = copy.table.ids.gather(copy.summary.rows).to_numpy()
    return {frozenset(ids[copy.summary.groups == group]) for group in set(copy.summary.groups)}


def test_other_columns_of_the_same_people_get_their_own_groups_but_a_shared_one_is_set_aside(owner):
    values = np.random.default_rng(0).normal(size=(300, 12))
    values[:, 4:] += 8 * (np.arange(300) % 2)[:, None]
    owner.approve("labs", frame_of(values[:, :4]))
    scans = owner.approve("scans", frame_of(values[:, 3:], names=list("abcdefghi")))
    assert all(len({int(each[1:]) % 2 for each in group}) == 1 for group in members(scans))
    (aside,) = [note for note in scans.table.notes if note.action == "set aside"]
    assert aside.name == "a" and "averaged in other groups" in aside.sentence
    assert owner.approve("scans").summary.views["classic"].means.shape[1] == 8
    assert [version.number for version in live_versions(owner.site, "scans")] == [1]


def test_a_second_name_that_was_read_before_the_first_was_approved_shares_its_groups(owner):
    values = np.random.default_rng(0).normal(size=(100, 3))
    owner.serve("other", frame_of(values[:, :2]))
    TableStore(owner.site).current("other")
    assert members(owner.approve("main", frame_of(values))) == members(owner.approve("other"))


def test_two_cohorts_are_not_regrouped_when_they_are_put_into_one_table(owner):
    values = np.random.default_rng(0).normal(size=(300, 3))
    first = owner.approve("main", frame_of(values, range(100))).summary.views["classic"].means
    owner.approve("validation", frame_of(values, range(100, 300)))
    assert (owner.approve("main", frame_of(values)).summary.views["classic"].means == first).all()


def test_a_wholly_new_measurement_of_the_same_people_is_grouped_anew_in_the_same_space(owner):
    before, after = np.random.default_rng(0).normal(size=(2, 200, 3))
    after += 8 * (np.arange(200) % 2)[:, None]
    first = owner.approve("main", frame_of(before)).summary.views["joint"].fingerprint
    second = owner.approve("main", frame_of(after))
    assert all(len({int(each[1:]) % 2 for each in group}) == 1 for group in members(second))
    assert second.summary.views["joint"].fingerprint == first


def test_the_value_that_fills_blanks_does_not_depend_on_a_record_outside_the_whole_sets(tmp_path):
    values = np.random.default_rng(0).integers(2, size=(120, 3)).astype(float)
    values[::9, 0] = np.nan
    offsets = []
    for newcomer in (0, 1):
        with Site.create(tmp_path / str(newcomer) / "state") as site:
            values[-1] = newcomer
            Approver(site).approve("main", frame_of(values[:-1]))
            renamed = Approver(site).approve("main", frame_of(values, names=list("abc")))
            offsets.append(renamed.table.encoding.offsets.tolist())
    assert offsets[0] == offsets[1]


def test_a_sample_never_leaves_out_just_a_few_records(monkeypatch):
    monkeypatch.setattr(build, "_FIT_RECORDS", 100)
    table = table_of(np.random.default_rng(0).normal(size=(101, 2)))
    assert np.allclose(build.summarise(table).views["classic"].space.centre, table.values.mean(0))
