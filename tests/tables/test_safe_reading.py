"""A small file cannot exhaust memory, and a query cannot change its database."""

import gzip
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import polars as pl
import pytest

from clearradius_shared import limits as shared_limits
from clearradius_shared.errors import InputError
from clearradius_site.tables import limits, read_table
from clearradius_site.tables.sources import delimited, workbooks
from support.tables import read, write


@pytest.mark.parametrize(
    "query",
    [
        "WITH old AS (SELECT 1) DELETE FROM lab RETURNING id, x",
        "DROP TABLE lab",
        "PRAGMA user_version = 7",
        "VACUUM INTO '{folder}/copy.db'",
        "ATTACH '{folder}/copy.db' AS other",
    ],
)
def test_a_query_cannot_change_a_sqlite_database(tmp_path, query):
    with closing(sqlite3.connect(tmp_path / "lab.db")) as database:
        database.executescript("CREATE TABLE lab (id, x); INSERT INTO lab VALUES (1, 2), (2, 5)")
    before = (tmp_path / "lab.db").read_bytes()
    text = f'[sql]\nurl = "sqlite:///lab.db"\nquery = "{query.format(folder=tmp_path.as_posix())}"'
    with pytest.raises(InputError, match="failed"):
        read_table(write(tmp_path, text, name="t.toml"))
    assert (tmp_path / "lab.db").read_bytes() == before
    assert not (tmp_path / "copy.db").exists()


def test_a_stray_cell_does_not_make_a_sheet_dense(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    for row in [["id", "x"], ["A", 1], ["B", 2]]:
        book.active.append(row)
    book.active["BZ1048576"] = "oops"
    book.save(tmp_path / "t.xlsx")
    # This call would take 2.5 GB for the rectangle around the cells.
    monkeypatch.delattr(workbooks.CalamineWorkbook, "get_sheet_by_name")
    assert read_table(tmp_path / "t.xlsx").ids.to_list() == ["A", "B"]


def test_a_stray_cell_in_an_opendocument_sheet_is_refused(tmp_path):
    gap = '<table:table-row table:number-rows-repeated="1048572"/>'
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("content.xml", gap + '<table:table-cell office:value-type="string"/>')
    with pytest.raises(InputError, match="a cell far below its table"):
        read_table(tmp_path / "t.ods")


@pytest.mark.parametrize("records_before", [0, 20_000])
@pytest.mark.parametrize("end", ["\n", ""])
def test_a_line_just_over_the_limit_is_refused(tmp_path, monkeypatch, records_before, end):
    monkeypatch.setitem(limits.LIMITS, "bytes in a line", 2**16)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 2**13)
    records = "".join(f"P{at},{at % 7}\n" for at in range(records_before))
    with pytest.raises(InputError, match="bytes in a line"):
        read(tmp_path, f"id,x\n{records}Q,{'1' * 2**16}{end}")


@pytest.mark.parametrize("blank", ["\n", ",,\n"])
def test_blank_lines_are_not_held(tmp_path, monkeypatch, blank):
    monkeypatch.setitem(limits.LIMITS, "records", 2)
    content = gzip.compress(f"id,x,y\nA,1,2\n{blank * 300_000}B,2,5\n".encode())
    table = read_table(write(tmp_path, content, name="t.csv.gz"))
    assert table.ids.equals(pl.Series("id", ["A", "B"]))


def test_a_table_may_have_as_many_records_as_a_job():
    assert limits.LIMITS["records"] == shared_limits.MAX_RECORDS
