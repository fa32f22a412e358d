"""What a description can make of a column: ordinal, counted, adjusted for, linking, an outcome."""

import json

import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import Survival, Table, read_description, read_table

CLINIC = """\
id,first,born,zip,sex,pain,mood,g1,g2,months,dead
T-01-A,Ann,31/01/1980,01234,F,some,Agree,0,5,12.5,1
T-02-A,Bo ,02/03/1975,99999,M,none,Strongly disagree,1,0,3,0
T-03-B,,19600704,,F,a lot,Neutral,0,9,40,1
T-04-A,Di,soon,00501,M,some,Don't know,1,2,7,0
"""


@pytest.fixture
def read(tmp_path):
    def read(description, text=CLINIC, **options):
        (tmp_path / "t.csv").write_text(text)
        (tmp_path / "t.table.toml").write_text(description)
        table = read_table(tmp_path / "t.csv", **options)
        table.save(tmp_path / "stored")
        stored = Table.load(tmp_path / "stored")
        assert stored.encoding == table.encoding
        assert stored.without([]).digest == table.digest
        return stored

    return read


def test_ordinal_levels_become_ranks_and_later_records_keep_them(read):
    description = 'use = ["pain", "mood"]\n[types]\npain = ["None", "some", "a lot"]'
    table = read(description)
    assert [feature.kind for feature in table.encoding.features] == ["ordinal", "ordinal"]
    assert table.original(slice(3)).tolist() == [[2, 4], [1, 1], [3, 3]]
    assert table.encoding.ordinals["pain"] == ("none", "some", "a lot")
    later = read("", "id,pain,mood\nx,a lot,strongly agree\n", encoding=table.encoding)
    assert later.original(slice(None)).tolist() == [[3, 5]]


def test_an_ordinal_column_of_unknown_words_needs_its_levels(read):
    with pytest.raises(InputError, match="order of the levels of 'pain'"):
        read('[types]\npain = "ordinal"')


def test_a_pattern_sets_the_treatment_of_many_columns(read):
    use = 'use = ["sex", "g1", "g2", "months"]\n'
    table = read(use + '[types]\n"*" = "count"\nmonths = "measurement"')
    assert table.encoding.treatments == {"g1": "count", "g2": "count", "months": "measurement"}
    assert table.digest != read(use).digest


def test_adjusted_columns_are_flagged_features(read):
    table = read('use = ["g2"]\nadjust = ["sex"]')
    assert [feature.name for feature in table.encoding.features] == ["sex=f", "sex=m", "g2"]
    assert table.encoding.is_covariate.tolist() == [True, True, False]


def test_person_fields_stay_text_and_are_not_clustered_on(read):
    table = read('[link]\ngiven_name = "first"\nbirth_date = "born"\npostcode = "zip"')
    assert table.people.rows() == [
        ("Ann", "1980-01-31", "01234"),
        ("Bo", "1975-03-02", "99999"),
        (None, "1960-07-04", None),
        ("Di", None, "00501"),
    ]
    assert not {"first", "born", "zip"} & {feature.column for feature in table.encoding.features}
    assert table.without([0]).people["given_name"].to_list() == ["Bo", None, "Di"]


def test_birth_dates_that_cannot_be_read_are_refused(read):
    with pytest.raises(InputError, match="birth dates under 'born'"):
        read('[link]\nbirth_date = "born"', "id,born,x\nA,31011980,1\nB,28021975,2\n")


def test_id_pattern_takes_the_shared_id_out_of_a_barcode(read):
    assert read("id_pattern = '^(T-\\d+)-'").ids.to_list() == ["T-01", "T-02", "T-03", "T-04"]
    with pytest.raises(InputError, match=r"finds no ID in 'T-03-B' .*line 4"):
        read("id_pattern = '^(.*)-A'")


def test_a_table_of_outcomes_alone_is_readable(read):
    description = 'use = []\n[survival]\ntime = "Months"\nevent = "dead"\nadjust = ["sex"]'
    table = read(description)
    assert table.survival == Survival("months", "dead", ("sex",))
    assert table.described.columns == ["sex", "months", "dead"]
    assert table.values.shape == (4, 0)
    assert table.digest != read(description, CLINIC.replace("12.5", "13")).digest
    with pytest.raises(InputError, match="no column to cluster on"):
        table.require_features()


def test_a_description_without_the_newer_keys_keeps_its_stored_choices(read, tmp_path):
    read('ignore = ["first"]')
    assert read_description(tmp_path / "t.csv").choices == json.dumps([None, ["first"], [], {}])
