"""What each column is taken for, and the value of each cell."""

from datetime import date

import numpy as np
import pytest

from clearradius_shared.errors import InputError
from support.tables import assert_column, column, feature_names, note, read, read_column

JANUARY_31 = (date(2024, 1, 31) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("+5", 5),
        ("−5", -5),
        ("(5.5)", -5.5),
        ("5-", -5),
        ("1.2E+01", 12),
        ("１２.５", 12.5),
        ("'12", 12),
        ("12,5", 12.5),
        ("1,234.5", 1234.5),
        ("1,234", 1234),
        ("1.234,5", 1234.5),
        ("1\u202f234", 1234),
        ("1'234.5", 1234.5),
        ("1,23,456", 123456),
        ("<0.5", 0.5),
        *((blank, np.nan) for blank in ["", "NA", "n/a", "#DIV/0!", ".", "-", "NULL", "unknown"]),
    ],
)
def test_number_spellings(tmp_path, cell, value):
    table = read_column(tmp_path, [cell, 0.5, 2000.25, 70000.5])
    assert_column(table, [value, 0.5, 2000.25, 70000.5])
    assert note(table).stray == 0


@pytest.mark.parametrize("spelling", ["{} mg", "{}%", "${}", "{} €", "{} mmol/L"])
def test_a_unit_in_every_cell(tmp_path, spelling):
    assert_column(read_column(tmp_path, map(spelling.format, [1.5, 2, 7])), [1.5, 2, 7])


def test_another_unit_is_not_taken_for_the_same(tmp_path):
    table = read_column(tmp_path, ["3750 g", "4.2 kg", "3200 g", "3900 g"])
    assert_column(table, [3750, np.nan, 3200, 3900])
    assert "'4.2 kg' in line 3" in note(table).sentence


@pytest.mark.parametrize("numbers", [[1.5, 2.5, 3.5], [1, 2, 3] * 10, list(range(500))])
def test_a_stray_word_leaves_a_column_numeric(tmp_path, numbers):
    table = read_column(tmp_path, [*numbers, "haemolysed"])
    assert_column(table, [*numbers, np.nan])
    assert (note(table).kind, note(table).stray) == ("numeric", 1)
    assert "'haemolysed'" in note(table).sentence


def test_measurements_among_many_words(tmp_path):
    table = read_column(tmp_path, [*range(15), *["not tested"] * 40])
    assert (note(table).kind, note(table).stray) == ("numeric", 40)


def test_a_blank_is_filled_with_the_median_and_reported(tmp_path):
    table = read(tmp_path, "id,x,y\nA,1,5\nB,,6\nC,2,9\nD,9,7\nE,,\n")
    assert table.rows(slice(None))[:, 0].tolist() == [-1, 0, 0, 7, 0]
    assert table.present.tolist() == [True, True, True, True, False]
    assert note(table).sentence == "x: used as numbers; missing cells: 2 blank."


@pytest.mark.parametrize(
    ("cells", "separator"),
    [(["987", "1.234"], ";"), (["987", "1.234"], "\t"), (["2,500", "1,234"], "\t")],
)
def test_an_ambiguous_number_is_not_guessed(tmp_path, cells, separator):
    with pytest.raises(InputError, match=r"line \d: '\d.\d{3}' in the column 'x'.*set decimal"):
        read_column(tmp_path, cells, separator=separator)
    mark, other = (".", ",") if "." in cells[1] else (",", ".")
    assert column(read_column(tmp_path, cells, f'decimal = "{mark}"', separator))[
        1
    ] == pytest.approx(1.234)
    assert column(read_column(tmp_path, cells, f'decimal = "{other}"', separator))[1] == 1234


def test_the_decimal_mark_may_show_only_at_the_end(tmp_path):
    table = read_column(tmp_path, ["1.234"] * 9_000 + ["987,5"], separator=";")
    assert column(table)[[0, -1]].tolist() == [1234, 987.5]


def test_three_decimals_throughout_are_decimals(tmp_path):
    assert_column(read_column(tmp_path, ["1.234", "12.500"]), [1.234, 12.5])


@pytest.mark.parametrize(
    ("cell", "days"),
    [
        *(
            (cell, 0)
            for cell in [
                *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.24", "31-Jan-24"),
                *("31 Jan 2024", "January 31st, 2024", "31JAN2024", "45322", "20240131"),
            ]
        ),
        ("2024-01", -30),
        ("1.2.2024", 1),
        ("2024-01-31 06:00:00.000", 0.25),
        ("2024-01-31T08:30+02:30", 0.25),
        ("1/31/2024 6:00 PM", 0.75),
        ("1/31/2024 12:00 AM", 0),
        ("2024-02-31", np.nan),
    ],
)
def test_date_spellings(tmp_path, cell, days):
    table = read_column(tmp_path, [cell, "2024-01-30", "2024-02-02", "2024-03-01"])
    assert_column(table, JANUARY_31 + np.array([days, -1, 2, 30]))
    assert note(table).kind == "date"


def test_day_or_month_first(tmp_path):
    cells = ["01/02/2024", "02/02/2024"]
    with pytest.raises(InputError, match=r"line 2: '01/02/2024'.*set date_order"):
        read_column(tmp_path, cells)
    assert column(read_column(tmp_path, cells, 'date_order = "mdy"'))[0] == JANUARY_31 - 29
    assert column(read_column(tmp_path, [*cells, "13/02/2024"]))[0] == JANUARY_31 + 1
    assert read_column(tmp_path, cells, 'describe = ["x"]').described["x"].to_list() == cells


@pytest.mark.parametrize("words", [("Yes", "no"), ("TRUE", "FALSE"), ("y", "N"), (1, 0), ("ja", 0)])
def test_yes_and_no(tmp_path, words):
    table = read_column(tmp_path, [words[0], words[1], "", words[1], words[1]])
    assert_column(table, [1, 0, np.nan, 0, 0])
    assert (note(table).kind, table.encoding.features[0].offset) == ("boolean", 0.25)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["F"] * 20 + ["M"], ["f", "m"]),
        (["Male", " MALE", "male.", "female", "."], ["female", "male"]),
        (["None", "left", "right"] * 2, ["left", "none", "right"]),
        (["yes", "no", "maybe"] * 2, ["maybe", "no", "yes"]),
        ([1, "2.0", "3a", "3b"] * 3, ["1", "2", "3a", "3b"]),
        (["<18", "18-65", ">65"] * 2, ["18-65", "<18", ">65"]),
        (["<=50K", ">50K"] * 2, ["<=50k", ">50k"]),
    ],
)
def test_categories(tmp_path, cells, levels):
    table = read_column(tmp_path, cells)
    assert feature_names(table) == [*(f"x={level}" for level in levels), "n"]
    one_hot = table.original(slice(None))[:, :-1]
    np.testing.assert_allclose(one_hot.sum(axis=1), [np.nan if c == "." else 1 for c in cells])


@pytest.mark.parametrize(
    ("cells", "why"),
    [
        ([5, 5, ""], "same value"),
        ([0.1 + 0.2, 0.3], "same value"),
        (["ward", "Ward"], "same value"),
        (["", "NA"], "no values"),
        ([f"seen by doctor {at}" for at in range(30)], "free text"),
        ([f"{at}f{at * 7:x}" for at in range(300)], "free text"),
        (["No blood was taken.", "The nest was not found."] * 4 + [""] * 20, "free text"),
    ],
)
def test_columns_set_aside(tmp_path, cells, why):
    table = read_column(tmp_path, cells)
    assert feature_names(table) == ["n"]
    assert note(table).action == "set aside"
    assert why in note(table).sentence


def test_row_numbers_and_second_ids_are_not_features(tmp_path):
    text = "X,id,sample_id,count\n1,A,501,7\n2,B,977,8\n3,C,640,9\n"
    assert feature_names(read(tmp_path, text)) == ["count"]
    assert feature_names(read(tmp_path, text, 'use = ["X", "count"]')) == ["X", "count"]
