import numpy as np
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import description_path, draft_description, read_table, source_files
from support.tables import assert_column, feature_names, note, read, write

TEXT = "id,age,ward,outcome,days\nA,30,1,Dead,5\nB,41,2,alive,\nC,52,1,Alive,7\nD,63,3,Alive,9\n"


def test_roles_and_types(tmp_path):
    description = 'describe = ["Outcome", "days"]\n[types]\nward = "category"'
    table = read(tmp_path, TEXT, description)
    assert feature_names(table) == ["age", "ward=1", "ward=2", "ward=3"]
    assert table.described.rows() == [("Dead", 5), ("Alive", None), ("Alive", 7), ("Alive", 9)]
    assert [note.action for note in table.notes] == ["id", "used", "used", "described", "described"]


@pytest.mark.parametrize(
    "description", ['use = ["id", "age"]', 'ignore = ["ward", "outcome", "days"]']
)
def test_choosing_columns(tmp_path, description):
    table = read(tmp_path, TEXT, description)
    assert feature_names(table) == ["age"]
    assert note(table, "ward").sentence == "ward: set aside (left out by the description)."


def test_declared_dates_and_header_row(tmp_path):
    text = "a,b\nc,d\nkey,x\nA,19700102\nB,19700201\n"
    assert_column(read(tmp_path, text, 'header_row = 3\n[types]\nx = "date"'), [1, 31])


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
def test_a_transposed_table_equals_the_upright_one(tmp_path, corner):
    description = 'describe = ["batch"]\n'
    upright = read(tmp_path, "id,TP53,TP53,batch\n01,1.5,4,a\n02,NA,6,b\n03,2,7,a\n", description)
    text = corner + "01\t02\t03\nTP53\t1.5\tNA\t2\nTP53\t4\t6\t7\n\nbatch\ta\tb\ta\n"
    table = read(tmp_path, text, description + "transposed = true")
    assert table.digest == upright.digest
    assert table.described.equals(upright.described)
    with pytest.raises(InputError, match="'01' in columns 2, 4"):
        read(tmp_path, text.replace("03", "01"), "transposed = true")


def test_a_description_can_be_the_source(tmp_path):
    path = write(tmp_path, TEXT, 'use = ["age"]')
    beside = description_path(path)
    apart = write(tmp_path, 'file = "t.csv"\nuse = ["age"]'.encode("utf-16"), name="other.toml")
    for source, name in [(beside, "t"), (apart, "other")]:
        table = read_table(source)
        assert (table.name, feature_names(table)) == (name, ["age"])
        assert source_files(source) == [source, path]


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ('describe = ["outcom"]', "no column 'outcom'"),
        ('describes = ["outcome"]', "unknown key 'describes'"),
        ('use = "age"', "'use' must be a list"),
        ('[types]\nage = "float"', "'types.age' must be one of"),
        ('[types]\ndescribe = ["outcome"]', "'types.describe' must be one of"),
        ('[sql]\nurl = "sqlite://"', "needs the key query"),
        ('text_encoding = "rot13"', "unknown text_encoding"),
        ("version = 2", "has version 2"),
        ("use = [age]", "not valid TOML.*line 1"),
    ],
)
def test_mistakes_are_named(tmp_path, description, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, TEXT, description)


def test_the_draft_changes_nothing_until_edited(tmp_path):
    path = write(tmp_path, TEXT.replace("ward", '"w""ard\nid = 1"'))
    before, draft = read_table(path), draft_description(path)
    assert "days: used as numbers; missing cells: 1 blank." in draft
    description_path(path).write_text(draft)
    assert read_table(path).digest == before.digest
    edited = draft.replace("# use =", "use =").replace("# describe = []", 'describe = ["outcome"]')
    description_path(path).write_text(edited)
    np.testing.assert_array_equal(read_table(path).values, before.values[:, [0, 1, 4]])
    assert draft_description(path) == edited


def test_an_unreadable_table_gets_a_draft_that_says_why(tmp_path):
    assert "can be read in two ways" in draft_description(write(tmp_path, "id;x\nA;1.234\nB;5\n"))
