import numpy as np
import polars as pl
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import normalise_id, read_ids, read_table
from support.tables import feature_names, read, write


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [(" 007\u00a0", "007"), ("Zoe\u0308", "Zoë"), ("Ｐ１\u200b", "P1"), ("a B", "a B"), ("", "")],
)
def test_one_spelling(spelled, meant):
    assert normalise_id(spelled) == meant


def test_typed_ids_are_spelled_as_in_a_csv_file(tmp_path):
    pl.DataFrame({"id": [10.0, 2.5], "x": [1, 2]}).write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").ids.to_list() == ["10", "2.5"]


@pytest.mark.parametrize(
    ("text", "id_column", "ids"),
    [
        ("x,Id\n1,a\n2,b\n", "Id", "ab"),
        ("patient_id,x\n5,1\n6,2\n", "patient_id", "56"),
        ("bird,x\n6,1\n5,2\n", "bird", "65"),
        ("bird,x\na,1\nb,2\n", "bird", "ab"),
        ('"",x\na,1\nb,2\n', "id", "ab"),
        (",x\n0,1.5\n1,2\n", "id", "01"),
        (",x,SampleID\n0,1,a\n1,2,b\n", "SampleID", "ab"),
        ("Unnamed: 0,bird,x\n0,a,1\n1,b,2\n", "bird", "ab"),
        ("row,x,patient_id\n1,1,a\n2,2,b\n", "patient_id", "ab"),
    ],
)
def test_the_id_column_is_found(tmp_path, text, id_column, ids):
    table = read(tmp_path, text)
    assert (table.id_column, table.ids.to_list()) == (id_column, list(ids))
    assert feature_names(table) == ["x"]


def test_the_id_column_can_be_named(tmp_path):
    text = "x,Key,other\n1.5,a,c\n2.5,b,d\n"
    with pytest.raises(InputError, match="pass --id"):
        read(tmp_path, text)
    with pytest.raises(InputError, match="no ID column 'mrn'"):
        read(tmp_path, text, id_column="mrn")
    assert read(tmp_path, text, id_column="key").ids.to_list() == ["a", "b"]
    assert read(tmp_path, text, 'id = "other"', id_column="key").ids.to_list() == ["c", "d"]


def test_duplicate_and_blank_ids_give_their_lines(tmp_path):
    with pytest.raises(InputError, match=r"'é' in lines 3, 6"):
        read(tmp_path, "Title\nid,x\né,1\nb,2\n\n e\u0301,3\n")
    with pytest.raises(InputError, match="no ID in lines 2, 4"):
        read(tmp_path, "id,x\n,1\nb,2\n ,3\n")


def test_accented_ids_need_a_known_encoding(tmp_path):
    content = "id,x\nŁ1,1\nB,2\n".encode("cp1250")
    with pytest.raises(InputError, match=r"line 2 may be misread: set text_encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, 'text_encoding = "cp1250"').ids[0] == "Ł1"


def test_records_left_out_count_for_nothing(tmp_path):
    kept = "id,x,g,y\nA,1,a,u\nC,2,b,v\nD,4,a,u\nE,5,b,v\n"
    whole = kept.replace("C,", "B,50,secret,w\nC,")
    table = read(tmp_path, whole, 'describe = ["y"]', keep=lambda ids: ids != "B")
    assert table.digest == read(tmp_path, kept, 'describe = ["y"]').digest
    assert table.described["y"].to_list() == list("uvuv")
    with pytest.raises(InputError, match="None of the 4 records"):
        read(tmp_path, kept, keep=lambda ids: ids == "Z")


def test_without_equals_reading_again(tmp_path):
    path = write(tmp_path, "id,x\nA,1\nB,2\nC,4\n")
    table = read_table(path)
    again = read_table(path, encoding=table.encoding, keep=lambda ids: ids != "B")
    assert table.without(np.array([1])).digest == again.digest != table.digest


CROSSWALK = '[crosswalk]\nfile = "key.csv"\nlocal = "tube"\nshared = "patient"\n'


def test_a_crosswalk(tmp_path):
    write(tmp_path, "Patient;Tube\n007;02\n008;01\n008;01\n009;03\n", name="key.csv")
    text = "tube,x\n01,1\n02,2\n"
    table = read(tmp_path, text, CROSSWALK)
    assert (table.id_column, table.ids.to_list()) == ("patient", ["008", "007"])
    with pytest.raises(InputError, match=r"no shared ID for 'QC' \(t.csv, line 4\)"):
        read(tmp_path, text + "QC,3\n", CROSSWALK)
    assert (
        read(tmp_path, text + "QC,3\n", CROSSWALK + "skip_unlisted = true").digest == table.digest
    )


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("1,A\n1,B\n2,C\n", "key.csv has the ID '1' in lines 2, 3"),
        ("1,A\n2,A\n", "t.csv has the ID 'A'"),
    ],
)
def test_a_crosswalk_must_be_one_to_one(tmp_path, pairs, message):
    write(tmp_path, "tube,patient\n" + pairs, name="key.csv")
    with pytest.raises(InputError, match=message):
        read(tmp_path, "tube,x\n1,1\n2,2\n", CROSSWALK)


@pytest.mark.parametrize(
    "content",
    [
        "007\nNA\nA 1\n",
        "Patient ID\r\n007\r\n\r\n NA \r\n007\r\nA 1",
        '# consented\n"007"\n"NA"\n"A 1"\n',
        "# consented, in 2024\n007\nNA\nA 1\n",
        "Consented in March\n\nid\n007\nNA\nA 1\n",
        "007,\nNA,\nA 1,\n",
        "007\nNA\nA 1\n".encode("utf-16"),
        "consent;id\nyes;007\nyes;NA\nyes;A 1\n",
    ],
)
def test_id_lists(tmp_path, content):
    assert read_ids(write(tmp_path, content, name="eligible.txt")).to_list() == ["007", "NA", "A 1"]


def test_an_empty_list_has_no_ids(tmp_path):
    assert read_ids(write(tmp_path, "")).is_empty()
