"""The estimator matches the rows of DataFrames by their indexes."""

import numpy as np
import pandas as pd
import pytest

from clearradius import CollaborativeClustering
from support.blobs import blobs

ARRAYS = blobs(spread=3)[0]
NUMBERS = np.arange(150)
INDEXES = {
    "text": pd.Index([f"p{number}" for number in NUMBERS]),
    "named numbers": pd.RangeIndex(150, name="id"),
    "other numbers": pd.Index(NUMBERS + 1000),
    "two levels": pd.MultiIndex.from_arrays([NUMBERS // 3, NUMBERS % 3]),
}


def frames(index=INDEXES["text"]):
    return [pd.DataFrame(array, index) for array in ARRAYS]


def shuffled(frame, seed=0):
    return frame.sample(frac=1, random_state=seed)


@pytest.fixture(scope="module")
def fitted():
    return CollaborativeClustering(3).fit(ARRAYS)


@pytest.mark.parametrize("index", INDEXES)
def test_shuffled_partners_give_the_same_result_in_the_targets_order(fitted, index):
    target, lab, registry = frames(INDEXES[index])
    tables = [target, shuffled(lab, 1), shuffled(registry, 2)]
    model = CollaborativeClustering(3).fit(tables)
    np.testing.assert_allclose(model.memberships_, fitted.memberships_)
    np.testing.assert_allclose(model.predict_proba(tables), fitted.predict_proba(ARRAYS))


def test_a_partner_may_lack_records_and_hold_others(fitted):
    target, lab, _ = frames()
    gaps = np.where(NUMBERS[:, None] < 30, np.nan, ARRAYS[1])
    np.testing.assert_allclose(
        fitted.predict_proba([target[:120], shuffled(lab[30:]), None]),
        fitted.predict_proba([ARRAYS[0][:120], gaps[:120], None]),
    )


def test_equal_indexes_are_matched_by_position_even_with_repeats(fitted):
    target, lab, _ = frames(NUMBERS // 2)
    assert (fitted.predict([target, lab, ARRAYS[2]]) == fitted.predict(ARRAYS)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: [t[0], t[1].reset_index(drop=True), t[2]], r"X\[1\] has only row numbers"),
        (lambda t: [shuffled(f, i) for i, f in enumerate(frames(None))], "only row numbers"),
        (lambda t: [t[0], shuffled(t[1]), ARRAYS[2]], r"X\[2\] has no index"),
        (lambda t: [t[0], t[1].rename({"p1": "p0"}), t[2]], "'p0' twice"),
        (lambda t: [t[0], t[1].rename({"p1": None}), t[2]], "a blank in its index"),
        (lambda t: [t[0], t[1].rename(str.upper), t[2]], "share no ID.*'p0' and 'P0'"),
        (lambda t: [t[0], frames(INDEXES["two levels"])[1], t[2]], "share no ID"),
    ],
)
def test_an_ambiguous_match_is_refused(fitted, change, message):
    for call in (CollaborativeClustering(3).fit, fitted.predict):
        with pytest.raises(ValueError, match=message):
            call(change(frames()))
