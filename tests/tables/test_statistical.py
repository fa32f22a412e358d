"""SPSS, Stata and SAS files are read with their value labels and declared missing values."""

import numpy as np
import polars as pl
import pyreadstat
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import read_table
from support.tables import assert_column, feature_names, write

ANSWERS = pl.DataFrame(
    {
        "id": [11, 12, 13, 14],
        "ward": [1, 2, 2, 1],
        "trust": [1, 4, 7, 8],
        "pain": [3, 1, 2, 3],
        "visits": [2, 9, 12, 1],
    }
)
LABELS = {
    "ward": {1: "North", 2: "South"},
    "trust": {1: "None at all", 7: "Complete", 8: "Refused"},
    "pain": {1: "Little", 2: "Some", 3: "Awful"},
}


def test_spss(tmp_path):
    pyreadstat.write_sav(
        ANSWERS,
        tmp_path / "t.sav",
        variable_value_labels=LABELS,
        missing_ranges={"visits": [9]},
        variable_measure={"pain": "ordinal"},
    )
    table = read_table(tmp_path / "t.sav")
    assert table.ids.to_list() == ["11", "12", "13", "14"]
    assert feature_names(table) == ["ward=north", "ward=south", "trust", "pain", "visits"]
    assert table.encoding.ordinals == {"pain": ("little", "some", "awful")}
    assert_column(table, [1, 4, 7, np.nan], "trust")
    assert_column(table, [2, np.nan, 12, 1], "visits")


def test_stata(tmp_path):
    visits = pl.Series("visits", [2, "a", 12, 1], dtype=pl.Object)
    pyreadstat.write_dta(
        ANSWERS.with_columns(visits),
        tmp_path / "t.dta",
        variable_value_labels=LABELS | {"visits": {"a": "Moved away"}},
        missing_user_values={"visits": ["a"]},
    )
    table = read_table(
        write(tmp_path, '[types]\npain = "ordinal"\nward = "numeric"', name="t.toml")
    )
    assert_column(table, [1, 2, 2, 1], "ward")
    assert_column(table, [3, 1, 2, 3], "pain")
    assert_column(table, [2, np.nan, 12, 1], "visits")


@pytest.mark.parametrize("suffix", [".sav", ".dta", ".sas7bdat", ".xpt"])
def test_a_damaged_file_is_named(tmp_path, suffix):
    with pytest.raises(InputError, match=f"t{suffix} cannot be read as a {suffix} file"):
        read_table(write(tmp_path, b"cut short", name=f"t{suffix}"))
