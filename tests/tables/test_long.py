"""A table with one row per measurement is read as the table with one row per record."""

import numpy as np
import pytest

from clearradius_shared.errors import InputError
from support.tables import assert_column, feature_names, read

LONG = '[long]\nname = "test"\nvalue = "result"\ntime = "taken"\n'
HEADER = "patient_id,sex,taken,test,result,unit\n"
ROWS = """\
A,f,2024-01-21,CRP,9,mg/L
A,f,2024-01-01,CRP,1,mg/L
A,f,2024-01-11,crp. ,<2,mg/l
A,f,2024-01-31,CRP,-999,mg/L
A,f,2024-01-01,urine,clear,
A,f,2024-01-11,urine,clear,
A,f,2024-01-21,urine,cloudy,
B,m,2024-01-01,CRP,5,mg/L
B,m,2024-01-03,CRP,7 H,mg/L
B,m,2024-01-05,CRP,NA,mg/L
B,m,2024-01-01,urine,cloudy,
C,f,2024-01-01,CRP,3,mg/L
"""


@pytest.mark.parametrize(
    ("repeats", "crp"),
    [
        ("first", [1, 5, 3]),
        ("last", [9, 7, 3]),
        ("mean", [4, 6, 3]),
        ("median", [2, 6, 3]),
        ("min", [1, 5, 3]),
        ("max", [9, 7, 3]),
        ("slope", [0.4, 1, np.nan]),
    ],
)
def test_repeats_are_summarised_in_any_row_order(tmp_path, repeats, crp):
    description = f'{LONG}repeats = "{repeats}"'
    table = read(tmp_path, HEADER + ROWS, description)
    assert table.ids.to_list() == ["A", "B", "C"]
    assert_column(table, crp, "CRP")
    assert_column(table, [1, 0, 1], "sex=f")
    assert ("urine=clear" in feature_names(table)) == (repeats != "last")
    reversed_rows = "".join(reversed(ROWS.splitlines(keepends=True)))
    assert read(tmp_path, HEADER + reversed_rows, description).digest == table.digest


def test_a_long_table_equals_the_wide_one(tmp_path):
    wide = read(tmp_path, "id;x2;x10\nA;1,5;1.234\nB;;7\nC;2;9\n")
    text = "id;k;v\nC;x10;9\nA;x10;1.234\nA;x2;1,5\nB;x10;7\nC;x2;2\nC;x2;2\nTotal;;1253,5\n"
    assert read(tmp_path, text, '[long]\nname = "k"\nvalue = "v"').digest == wide.digest


def test_records_that_are_left_out_affect_no_other(tmp_path):
    description = LONG + 'repeats = "last"'
    more = "X,f,,CRP,1,mg/dL\nX,m,2024-01-01,rare test,1,\n"
    table = read(tmp_path, HEADER + ROWS + more, description, keep=lambda ids: ids != "X")
    expected = read(tmp_path, HEADER + ROWS, description)
    assert (table.digest, table.notes[1:]) == (expected.digest, expected.notes[1:])


def test_later_records_may_lack_a_measurement(tmp_path):
    description = LONG + 'repeats = "mean"'
    first = read(tmp_path, HEADER + ROWS, description)
    later = read(tmp_path, HEADER + "Z,m,2025-01-01,CRP,4,\n", description, encoding=first.encoding)
    assert_column(later, [4], "CRP")
    assert_column(later, [np.nan], "urine=clear")


@pytest.mark.parametrize(
    ("description", "more", "message"),
    [
        ("", "", r"lines 2, 3.*set \[long\]"),
        (LONG, "", r"'CRP' more than once for the ID 'A' \(lines 2, 3, 4, 5\): set repeats"),
        (LONG + 'repeats = "mean"', "C,f,,CRP,1,mg/dL\n", r"units 'mg/L', 'mg/dL' \(lines 2, 14"),
        (LONG + 'repeats = "last"', "C,f,,CRP,1,\n", "no date or number under 'taken' in line 14"),
        (LONG + 'repeats = "mean"', "C,f,,,1,\n", "a value without a name in line 14"),
        ('[long]\nname = "test"\nvalue = "result"\nrepeats = "last"', "", "needs the key time"),
        ('[long]\nname = "assay"\nvalue = "result"', "", "no column 'assay'"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, description, more, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, HEADER + ROWS + more, description)
