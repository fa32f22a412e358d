import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clearradius_shared.codec import Note, pack, unpack
from clearradius_shared.errors import JobError

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@quick
@given(st.integers(0, 50), st.integers(1, 9), st.sampled_from([0, 2, 4, 9, 256, 401]))
def test_a_note_comes_back_as_it_went(records, width, levels):
    random = np.random.default_rng(0)
    shape = records, width
    rows = random.integers(levels, size=shape) if levels else random.normal(size=shape)
    back = unpack(pack(Note(rows, levels, (1.25, -3.0))))
    np.testing.assert_array_equal(back.rows, rows)
    assert (back.levels, back.numbers) == (levels, (1.25, -3.0))


@quick
@given(st.integers(1, 60))
def test_a_cut_note_is_refused(cut):
    with pytest.raises(JobError, match="malformed"):
        unpack(pack(Note(np.ones((100, 3), int), 4))[:-cut])


@pytest.mark.parametrize(
    "note", [Note(np.array([[np.nan]])), Note(np.array([[3]]), 3), Note(numbers=(np.inf,))]
)
def test_impossible_values_are_refused(note):
    with pytest.raises(JobError, match="malformed"):
        unpack(pack(note))
