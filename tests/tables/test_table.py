"""Row order, precision, storage, later records, and data in memory."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clearradius_shared.errors import InputError
from clearradius_site.tables import (
    ColumnsChanged,
    Encoding,
    Table,
    read_table,
    scratch,
    table_from_data,
)
from clearradius_site.tables.inference import values
from clearradius_site.tables.sources import delimited
from support.tables import feature_names, note, read, write


def mixed(records):
    rng = np.random.default_rng(0)
    x = rng.normal(size=records).round(2)
    x[:3] = 999999, np.nan, -0.0
    return pl.DataFrame(
        {
            "id": [f"patient-number-{at}" for at in range(records)],
            "x": x,
            "count": rng.poisson(1, records),
            "ward": rng.choice(["a", "b", "", "c"], records),
            "outcome": rng.choice(["well", "ill"], records),
        }
    )


@pytest.mark.parametrize("records", [50, 12_000])
def test_row_order_changes_no_bit(tmp_path, records):
    frame, order = mixed(records), np.random.default_rng(1).permutation(records)
    for load in (
        lambda frame: read(tmp_path, frame.write_csv()),
        lambda frame: table_from_data(frame.drop("id"), name="X"),
        lambda frame: table_from_data(frame.select("count").to_numpy(), name="X"),
    ):
        table, shuffled = load(frame), load(frame[order])
        assert table.encoding == shuffled.encoding
        assert table.values[order].tobytes() == shuffled.values.tobytes()
        assert table.digest == shuffled.digest


CELLS = ["", "NA", "1", "2.5", "-0", "1,5", "1.234", "yes", "a", "999999", "1/2/2024", "13/2/2024"]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2), min_size=1, max_size=9))
def test_any_cells_give_one_result_or_a_message_in_any_order(tmp_path_factory, rows):
    def outcome(lines):
        try:
            table = read(tmp_path_factory.mktemp("cells"), "id;x;y\n" + "".join(lines))
        except InputError:
            return None
        assert np.isfinite(table.rows(slice(None))).all()
        return table.digest

    lines = [f"P{at};{x};{y}\n" for at, (x, y) in enumerate(rows)]
    assert outcome(lines) == outcome(lines[::-1])


def test_the_digest_follows_the_content(tmp_path):
    texts = [f"A,1\nB,2\n{'C' * size},3" for size in (7, 8, 9, 16, 17)]
    texts += ["A,1\nB,2\nC,3", "A,2\nB,1\nC,3", "A,1\nB,2\nD,3", "A,2\nB,3\nC,4"]
    assert len({read(tmp_path, "id,x\n" + text).digest for text in texts}) == len(texts)


def test_streaming_through_scratch_gives_the_same_table(tmp_path, monkeypatch):
    path = write(tmp_path, mixed(20_000).write_csv(), 'describe = ["outcome"]')
    options = {"keep": lambda ids: ~ids.str.ends_with("7")}
    whole = read_table(path, **options)
    monkeypatch.setattr(scratch, "MEMORY_BYTES", 100_000)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 150_000)
    streamed = read_table(path, scratch=tmp_path / "scratch", **options)
    assert isinstance(streamed.values.base, np.memmap)
    assert streamed.values.tobytes() == whole.values.tobytes()
    assert (streamed.encoding, streamed.notes) == (whole.encoding, whole.notes)
    assert streamed.described.equals(whole.described)
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(("scale", "offset"), [(1e-18, 0), (1e-60, 0), (1e30, 0), (1, 1e9)])
def test_extreme_scales_survive_single_precision(monkeypatch, scale, offset):
    monkeypatch.setattr(values, "FLOAT64_CELLS", 100)
    data = np.random.default_rng(0).normal(size=(200, 2))
    table = table_from_data(data * scale + offset, name="X")
    assert table.values.dtype == np.float32
    assert 1e-3 < (table.values**2).mean() < 1e3
    np.testing.assert_allclose((table.original(slice(None)) - offset) / scale, data, atol=1e-6)


def test_saving_and_loading(tmp_path):
    table = read(tmp_path, mixed(30).write_csv(), 'describe = ["outcome"]')
    folder = tmp_path / "[stored]"
    table.save(folder)
    Table.load(folder).save(folder)
    loaded = Table.load(folder)
    assert loaded.digest == replace(loaded).digest == table.digest
    assert loaded.notes == table.notes
    assert loaded.ids.equals(table.ids) and loaded.described.equals(table.described)
    assert loaded.encoding == table.encoding and isinstance(loaded.values.base, np.memmap)
    np.testing.assert_array_equal(loaded.rows(np.array([1, 0])), table.rows(slice(2))[::-1])
    (folder / "values.npy").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        Table.load(folder)
    (folder / "table.json").write_text(json.dumps({"version": 3}))
    with pytest.raises(InputError, match="version 3"):
        Table.load(folder)
    with pytest.raises(InputError, match="version 3"):
        Encoding.from_json('{"version": 3}')


def test_a_file_keeps_its_digest_under_an_encoding_of_version_1(tmp_path):
    """Version 1 saw categories where there is now a scale, and nothing in a column of ticks."""
    features = [
        ["mood=agree", "mood", "category", 0.5, 1.0, 0.0, 1.0, 500.0, "agree"],
        ["mood=disagree", "mood", "category", 1 / 6, 1.0, 0.0, 1.0, 1000.0, "disagree"],
        ["mood=neutral", "mood", "category", 1 / 3, 1.0, 0.0, 1.0, 1000.0, "neutral"],
        ["x", "x", "numeric", 2.5, 1.0, 1.5, 4.0, 1500.0, None],
    ]
    stored = {"version": 1, "decimal": ".", "date_order": None, "columns": [], "features": features}
    text = "id,mood,x,ticked\nA,agree,1.5,Y\nB,neutral,2,\nC,disagree,-999,Y\nD,agree,4,\n"
    text += "E,neutral,3,\nF,agree,-,\n"
    table = read(tmp_path, text, encoding=Encoding.from_json(json.dumps(stored)))
    assert table.digest == "cfa60cc7a6bf2f214cbbf9031eb739b1310668308a46fb5ee82f07092df900ff"


FIRST = """\
id;mass;ward;seen;smoker;outcome
A;1.234;a;01/02/2024;yes;x
B;987,5;b;13/02/2024;no;y
C;1.500;a;20/02/2024;no;x
D;1.100;b;21/02/2024;no;x
"""


def test_one_later_record_is_read_like_the_first_ones(tmp_path):
    first = read(tmp_path, FIRST, 'describe = ["outcome"]')
    encoding = Encoding.from_json(first.encoding.to_json())
    text = "id;Smoker;extra;seen;WARD;mass\nZ;yes;5;01/02/2024;A;1.234\n"
    np.testing.assert_array_equal(read(tmp_path, text, encoding=encoding).values, first.values[:1])
    unseen = read(tmp_path, text.replace(";A;", ";c;"), encoding=encoding)
    assert np.isnan(unseen.values[0, 1:3]).all() and note(unseen, "WARD").stray == 1
    blank = read(tmp_path, text.replace(";A;", ";;"), encoding=encoding)
    assert np.isnan(blank.values[0, 1:3]).all()
    nothing = read(tmp_path, "id;mass;ward;seen;smoker\nZ;;;;\n", encoding=encoding)
    assert nothing.present.tolist() == [False]
    with pytest.raises(ColumnsChanged, match="lacks 'mass'"):
        read(tmp_path, text.replace("mass", "weight"), encoding=encoding)


def test_data_frames_and_lists_equal_the_file(tmp_path):
    text = "x,ward,flag,seen\n1.234,a,true,2024-01-31\n,b,false,\n987,,true,2024-02-01\n5,a,true,\n"
    lines = zip(["id", *"ABCD"], text.splitlines(), strict=True)
    expected = read(tmp_path, "".join(f"{key},{line}\n" for key, line in lines))
    frame = pl.read_csv(text.encode(), try_parse_dates=True)
    pandas = pd.read_csv(write(tmp_path, text), parse_dates=["seen"])
    for data in (frame, frame.lazy(), frame.rows(), pandas, pandas.convert_dtypes(), pandas.values):
        table = table_from_data(data, name="X")
        assert table.ids is None
        np.testing.assert_array_equal(table.values, expected.values)


def test_pandas_categories_stay_categories():
    frame = pd.DataFrame({"ward": pd.Categorical([1, 2, 1])})
    assert feature_names(table_from_data(frame, name="X")) == ["ward=1", "ward=2"]


def test_later_arrays_are_matched_by_position():
    frame = pd.DataFrame({"a": [1, 2, 4], "same": 0, "b": [5, 6, 9]})
    first = table_from_data(frame, name="X")
    for later in (frame.to_numpy(), frame[["b", "a"]]):
        table = table_from_data(later, name="Y", encoding=first.encoding)
        np.testing.assert_array_equal(table.values, first.values)
    with pytest.raises(ColumnsChanged, match="Y has 2 columns, but had 3"):
        table_from_data(np.ones((3, 2)), name="Y", encoding=first.encoding)


def test_the_callers_array_is_left_alone():
    data = np.array([[1.0], [2.0], [999999.0]])
    table_from_data(data, name="X")
    assert data.ravel().tolist() == [1, 2, 999999]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("bill.csv", "not the file name 'bill.csv'"),
        (None, "of type NoneType"),
        ([1, 2, 3], r"shape \(3,\)"),
        ([[1, 2], [3]], "differ in length"),
        (np.empty((0, 3)), "is empty"),
        (np.ones((3, 2), complex), "complex"),
        (np.ones((3, 2)), "no column to cluster on"),
    ],
)
def test_errors_name_the_argument(data, message):
    with pytest.raises(InputError, match=rf"X\[1\].*{message}"):
        table_from_data(data, name="X[1]")
