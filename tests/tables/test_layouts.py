"""One table, saved in many ways, gives one result."""

import gzip

import numpy as np
import openpyxl
import polars as pl
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import limits, read_table
from clearradius_site.tables.sources import delimited
from support.tables import assert_column, feature_names, note, read, write

CLEAN = """\
id,dose,mass,ward
007,1.5,3750,Süd
1E5,-2.25,980,Nord
NA,,4100,Süd
P4,0.125,3200,Nord
P5,4,3300,Süd
"""
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED = {
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308", 1),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", " "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("3750", "3.750").replace("4100", "4.100,0"),
    "thousands commas": CLEAN.replace("3750", '"3,750"'),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "separator hint": "sep=;\n" + GERMAN,
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padded": each_line(lambda line: " " + line.replace(",", " , ")),
    "padded quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "trailing separators": each_line(lambda line: line + ","),
    "trailing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title": "Ward report,,,\n,,,\n" + CLEAN,
    "titles with commas": "Report, March\nWard 3, east\n" + GERMAN,
    "export details": "# Made by LIMS, v2, 2024, x\nExported,2024-01-01\n\n" + CLEAN,
    "group names": "Who,Measured,,Where\n" + CLEAN,
    "units": f"{HEADER}\n,mg,g,\n{BODY}",
    "no units": f"{HEADER}\n,-,-,\n{BODY}",
    "empty rows": CLEAN.replace("P4", "\n,,,\n  \nP4") + ",,,\n\n",
    "comments": "# " + CLEAN.replace("P4", "# second batch\nP4"),
    "statistics": CLEAN + "Mean,0.8,3066,\nSD,2.6,1220,\n",
    "repeated header": CLEAN.replace("P4", HEADER + "\nP4"),
    "totals and a footnote": CLEAN + "Total,3.375,15330,\n\nSource: the ward's files\n",
    "pandas row numbers": f",{HEADER}\n"
    + "".join(f"{at},{line}\n" for at, line in enumerate(BODY.splitlines())),
    "R row names": '"dose","mass","ward"\n' + BODY,
    "letter case": CLEAN.replace("id,", "ID,").replace("Süd", "SÜD", 1),
    "protected zeros": CLEAN.replace("007", '"=""007"""'),
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_another_way(tmp_path, way):
    table = read(tmp_path, SAVED[way])
    assert table.ids.to_list() == ["007", "1E5", "NA", "P4", "P5"]
    assert feature_names(table) == ["dose", "mass", "ward=nord", "ward=süd"]
    assert_column(table, [1.5, -2.25, np.nan, 0.125, 4], "dose")
    assert_column(table, [3750, 980, 4100, 3200, 3300], "mass")
    assert_column(table, [1, 0, 1, 0, 1], "ward=süd")


@pytest.mark.parametrize("way", ["windows", "old mac", "utf-16", "title", "all quoted"])
def test_chunks_may_end_anywhere(tmp_path, monkeypatch, way):
    expected = read(tmp_path, CLEAN).digest
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 20)
    assert read(tmp_path, SAVED[way]).digest == expected


@pytest.mark.parametrize("chunk_bytes", [16, 2**20])
def test_awkward_text_cells(tmp_path, monkeypatch, chunk_bytes):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", chunk_bytes)
    text = 'id,x,remark\nA,1,"two\nlines, ""quoted"""\nB,2\nC,3,plain\n'
    table = read(tmp_path, text, 'describe = ["remark"]')
    assert table.described["remark"].to_list() == ['two\nlines, "quoted"', None, "plain"]
    with pytest.raises(InputError, match="lines 2, 6"):
        read(tmp_path, text + "A,4,\n")


def test_inch_marks_swallow_no_rows(tmp_path):
    table = read(tmp_path, 'id,x,size\nA,1,5"\nB,2,6\nC,3,7"\nD,4,8\n')
    assert_column(table, [1, 2, 3, 4])


@pytest.mark.parametrize(
    "above", ["Report,March,,\n", "# a,b,c,d\n# e,f,g,h\n", "Exported,2024\nBy,the lab\n\n"]
)
def test_a_header_without_an_id_name_is_found_below_a_title(tmp_path, above):
    table = read(tmp_path, above + "bird,a,b,c\nx,1,2,3\ny,2,3,5\n")
    assert (table.id_column, feature_names(table)) == ("bird", ["a", "b", "c"])


def test_skipped_rows_are_reported(tmp_path):
    assert "lines 7, 9" in note(read(tmp_path, SAVED["totals and a footnote"]), "id").sentence


def test_repeated_column_names_are_both_kept(tmp_path):
    assert feature_names(read(tmp_path, "id,a,a\nx,1,2\ny,2,4\n")) == ["a", "a (2)"]


def test_content_decides_the_format(tmp_path):
    expected = read(tmp_path, CLEAN).digest
    packed = read_table(write(tmp_path, gzip.compress(CLEAN.encode()), name="[a] t.csv.gz"))
    assert (packed.name, packed.digest) == ("[a] t", expected)
    assert read_table(write(tmp_path, SAVED["tabs"], name="export.xls")).digest == expected


def test_a_wide_table(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(6, 1_500))
    frame = pl.DataFrame(matrix).insert_column(0, pl.Series("id", list("abcdef")))
    table = read(tmp_path, frame.write_csv(quote_style="non_numeric"))
    assert table.ids.to_list() == list("abcdef")
    np.testing.assert_allclose(table.original(slice(None)), matrix, atol=1e-14)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_with_the_records_is_found(tmp_path):
    data = [[], [None, "Title"], [None, "id", "x"], [None, 1, 1.234], [None, 2, 987]]
    path = workbook(tmp_path / "t.xlsx", Notes=[["Made", "today"], ["By", "us"]], Data=data)
    table = read_table(path)
    assert table.ids.to_list() == ["1", "2"]
    assert_column(table, [1.234, 987])


def test_two_sheets_of_records_need_a_choice(tmp_path):
    first, second = ([["id", "x"], ["a", 1], ["b", last]] for last in (2, 3))
    path = workbook(tmp_path / "t.xlsx", First=first, Second=second)
    with pytest.raises(InputError, match="'First', 'Second': set sheet"):
        read_table(path)
    write(tmp_path, 'sheet = "second"', name="t.table.toml")
    assert_column(read_table(path), [1, 3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("id,x\n", "no records"),
        ("id\nA\nB\n", "needs IDs and another column"),
        ("id,x\nA,1\nB,1\n", "no column to cluster on .*same value"),
        ("id,x\nA,1\nB,2,5\n", "line 3, has 3 cells under 2"),
        ('id,x\nA,1\nB,"2\nC,3\n', "line 3, has a quote"),
        ("bird,x\nA,1,5\nB,2,5\n", "line 2, has 3 cells under 2"),
        ("age,x\n34,1\n51,2\n47,4\n", "pass --id"),
        ("row,x\n1,1\n2,2\n3,4\n", "pass --id"),
        ("ann,1.5,2\nbob,2.5,3\n", "no column names"),
        ("P1,1.5,2\nP2,2.5,3\n", "no column names"),
        (CLEAN.replace("ü", "u").encode("utf-16-le"), "text_encoding"),
        (bytes(range(256)) * 4, "cannot be read as text"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(tmp_path, content)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: no such file"):
        read_table(tmp_path / "gone.csv")


@pytest.mark.parametrize("limit", ["records", "columns", "features", "categories in a column"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setitem(limits.LIMITS, limit, 1)
    with pytest.raises(InputError, match=f"more than 1 {limit}"):
        read(tmp_path, CLEAN)
