"""Exports from portals, surveys and pipelines give their records and values, and nothing else."""

import json
from uuid import UUID

import numpy as np
import openpyxl
import polars as pl
import pytest

from clearradius_shared.errors import InputError
from clearradius_site.tables import read_table
from support.tables import assert_column, column, feature_names, note, read, read_column, write

IDS = [f"P{at:03}" for at in range(30)]
COUNTS = np.random.default_rng(0).poisson(40 * (1 + np.arange(30) % 3), (4, 30)).tolist()
SCORES = COUNTS[0]
SEXES = ["Female", "Male"] * 15


def lines(rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


HEADER = ["PATIENT_ID", "SEX", "SCORE"]
RECORDS = list(zip(IDS, SEXES, SCORES, strict=True))
METADATA = {
    "comments that describe the columns": [
        ["#Patient Identifier", "Sex", "Score"],
        ["#Identifies the patient", "Sex, as recorded", "A score"],
        ["#STRING", "STRING", "NUMBER"],
        ["#1", 1, 1],
        HEADER,
    ],
    "comments above a plain name": [["!a", "b", "c"], ["!1", 2, 3], ["bird", "SEX", "SCORE"]],
    "questions and their keys": [
        ["ResponseId", "SEX", "SCORE"],
        ["Response ID", "What is your sex?", "How well, from 1 to 100?"],
        [quoted(json.dumps({"ImportId": key})) for key in ("_recordId", "QID1", "QID2")],
    ],
    "labels and types": [HEADER, ["Patient", "Sex at birth", "Total"], ["text", "text", "integer"]],
    "a directive": [["sample-id", "SEX", "SCORE"], ["#q2:types", "categorical", "numeric"]],
    "a marked header and comment": [["#SampleID", "SEX", "SCORE"], ["#priority", 1, 2]],
}


@pytest.mark.parametrize("top", METADATA)
def test_rows_about_the_columns_are_not_records(tmp_path, top):
    table = read(tmp_path, lines([*METADATA[top], *RECORDS]))
    assert table.ids.to_list() == IDS
    assert feature_names(table) == ["SEX=female", "SEX=male", "SCORE"]
    assert_column(table, SCORES, "SCORE")


def test_questions_above_answers_in_words_are_not_a_record(tmp_path):
    rows = [["ResponseId", "Q1"], ["Response ID", "Your sex?"], *zip(IDS, SEXES, strict=True)]
    assert read(tmp_path, lines(rows)).ids.to_list() == IDS


@pytest.mark.parametrize("first", [("P999", "withheld", "failed"), ("control", "Other", 7)])
def test_an_odd_first_record_stays(tmp_path, first):
    assert read(tmp_path, lines([HEADER, first, *RECORDS])).ids.to_list() == [first[0], *IDS]


@pytest.mark.parametrize(("mark", "details"), [("!", 2), ("#", 150)])
def test_a_matrix_below_rows_about_its_samples(tmp_path, mark, details):
    rows = [[f"{mark}Series_title", '"Made up"'], []]
    rows += [[f"{mark}Sample_{at}", *(f'"tumour {id}"' for id in IDS)] for at in range(details)]
    rows += [[f"{mark}table_begin"], ['"ID_REF"', *map(quoted, IDS)]]
    rows += [*([f'"{at}_at"', *row] for at, row in enumerate(COUNTS)), [f"{mark}table_end"]]
    table = read(tmp_path, lines(rows), "transposed = true")
    assert table.ids.to_list() == IDS
    assert [note.name for note in table.notes[1:]] == ["0_at", "1_at", "2_at", "3_at"]


def matrix(before, after=None):
    """Return a transposed table with these annotations on either side of its samples."""
    columns = {"Geneid": [f"G{at}" for at in range(4)], **before}
    columns |= dict(zip(IDS, zip(*COUNTS, strict=True), strict=True)) | (after or {})
    return lines([list(columns), *zip(*columns.values(), strict=True)])


LOCI = {"Chr": [22] * 4, "Start": [10, 90, 170, 250], "Strand": "+-+-", "Length": [80, 81, 82, 83]}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"Entrez_Gene_Id": [70, 71, 72, 73]}, None),
        (LOCI, None),
        ({}, {"taxonomy": [f"k__Bacteria;p__{at}" for at in range(4)]}),
        ({"Family": ["kinase", "", "channel", "kinase"]}, {"Total": list(map(sum, COUNTS))}),
        ({"Mass": [53_000, 21_000, 88_000, 17_000]}, None),
    ],
)
def test_annotations_are_not_records(tmp_path, before, after):
    table = read(tmp_path, matrix(before, after), "transposed = true")
    assert table.ids.to_list() == IDS
    np.testing.assert_allclose(table.original(slice(None)).T, COUNTS)
    assert repr(next(iter(before or after))) in note(table, "id").sentence


def test_a_matrix_with_its_names_last_and_a_row_of_totals(tmp_path):
    rows = [[*row, f"G{at}"] for at, row in enumerate(COUNTS)]
    text = lines([[*IDS, "gene"], *rows, [*np.sum(COUNTS, axis=0), "Total"]])
    table = read(tmp_path, text, "transposed = true")
    assert (table.ids.to_list(), feature_names(table)) == (IDS, ["G0", "G1", "G2", "G3"])


def test_an_ordinary_column_with_an_odd_name_is_a_record_until_it_is_ignored(tmp_path):
    text = matrix({"Control": [50, 60, 70, 80]})
    table = read(tmp_path, text, "transposed = true")
    assert table.ids.to_list() == ["Control", *IDS]
    assert "named unlike the other records: 'Control'" in note(table, "id").sentence
    assert read(tmp_path, text, 'transposed = true\nignore = ["control"]').ids.to_list() == IDS


@pytest.mark.parametrize("corner", ["Geneid", "Hugo_Symbol", "#OTU ID", "ID_REF"])
def test_a_matrix_that_is_not_declared_transposed_is_told_so(tmp_path, corner):
    text = matrix({"Entrez_Gene_Id": [70, 71, 72, 73]}).replace("Geneid", corner)
    with pytest.raises(InputError, match="set transposed = true"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, id_column=corner).ids) == 4


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["+", "-", "", "−"], "boolean", [1, 0, np.nan, 0]),
        (["Y", "", ""], "boolean", [1, 0, 0]),
        (["", "x", "X"], "boolean", [0, 1, 1]),
        (["-", "+", "++", "+++"], "ordinal", [1, 2, 3, 4]),
        (["neg", "trace", "2+", "1+"], "ordinal", [1, 2, 4, 3]),
        (["90+", 61, 62], "numeric", [90, 61, 62]),
        (["≥ 90", 61, ">89"], "numeric", [90, 61, 89]),
        (["20 H", 0.1, 0.2], "numeric", [20, 0.1, 0.2]),
        (["20*", "0.1 L", 3, "90 HH"], "numeric", [20, 0.1, 3, 90]),
        (["<LOD", 1.2, 1.5], "numeric", [0.6, 1.2, 1.5]),
        (["BLQ", 4, 9, "> ULOQ"], "numeric", [2, 4, 9, 9]),
    ],
)
def test_cells_that_carry_information(tmp_path, cells, kind, values):
    table = read_column(tmp_path, cells * 5)
    assert note(table).kind == kind
    assert_column(table, values * 5)
    later = read_column(tmp_path, cells[:1], encoding=table.encoding)
    assert_column(later, values[:1])


def test_a_record_without_any_cell_is_absent_and_not_unticked(tmp_path):
    table = read(tmp_path, "id,x,ticked\nA,1,Y\nB,2,\nC,,\n")
    assert_column(table, [1, 0, np.nan], "ticked")
    assert_column(read(tmp_path, "id,ticked\nA,Y\nB,\n"), [1, 0], "ticked")


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["8140/3", "8500/3", "8520/3"], ","),
        (["8000/0", "9590/3"], ";"),
        (["1", '"1,2"', '"1,3"', '"2,3"'], ","),
        (["1,2", "1,3,11", "2,4", "3"], "\t"),
        (["1A", "1B", "2A", "3A"], ","),
        (["1", "2a", "3a"], ","),
    ],
)
def test_codes_that_pass_for_numbers_or_dates_are_categories(tmp_path, cells, separator):
    table = read_column(tmp_path, cells * 5, separator=separator)
    assert feature_names(table)[:-1] == [f"x={cell.strip(chr(34)).lower()}" for cell in cells]


def test_halves_with_a_decimal_comma_stay_numbers(tmp_path):
    assert_column(read_column(tmp_path, ["1", "1,5", "2,5"] * 5), [1, 1.5, 2.5] * 5)


@pytest.mark.parametrize("cell", ["9999-12-31", "1900-01-01", "31.12.2999", "1899-12-30 00:00"])
def test_a_date_that_stands_for_none_is_missing(tmp_path, cell):
    table = read_column(tmp_path, [cell, "1970-01-11", "1970-01-21"] * 5)
    assert_column(table, [np.nan, 10, 20] * 5)


@pytest.mark.parametrize("name", ["phone", "Mobile No."])
def test_telephone_numbers_are_set_aside(tmp_path, name):
    rows = zip(IDS, [2025550100 + 37 * (at % 25) for at in range(30)], SCORES, strict=True)
    assert feature_names(read(tmp_path, lines([["id", name, "x"], *rows]))) == ["x"]


@pytest.mark.parametrize("cell", ["13.348.799.999.999.900", "1.037.125"])
def test_damaged_numbers_are_named_and_not_used(tmp_path, cell):
    table = read_column(tmp_path, [cell, 1037.12, 1074.13] * 5, separator=";")
    assert_column(table, [np.nan, 1037.12, 1074.13] * 5)
    assert f"damaged number '{cell}' in line 2" in note(table).sentence


@pytest.mark.parametrize(
    "codes", [[-77], [88], [77, 99], [97, 98, 99], [-1, -2, -8, -9], [-1], [66, -7], [98, 999]]
)
@pytest.mark.parametrize("records", [100, 10_000])
def test_codes_among_ratings_are_missing(tmp_path, codes, records):
    ratings = np.random.default_rng(0).integers(1, 6, records).astype(float)
    coded = ratings.copy()
    coded[::5], ratings[::5] = np.resize(codes, records // 5), np.nan
    table = read_column(tmp_path, coded)
    assert_column(table, ratings)
    assert_column(read_column(tmp_path, [codes[0], 3], encoding=table.encoding), [np.nan, 3])


@pytest.mark.parametrize(
    "values", [[-2, -1, 1, 2], [-3, -2, -1, 0, 1, 2, 3], [-1, 0, 1, 2, 5], [0, 3, 41, 88], [-1, 1]]
)
def test_real_values_that_resemble_codes_stay(tmp_path, values):
    assert_column(read_column(tmp_path, values * 10), values * 10)


def test_an_impossible_age_is_flagged(tmp_path):
    table = read_column(tmp_path, [*range(18, 90), *[300] * 4])
    assert (np.nanmax(column(table)), note(table).wild) == (89, 4)
    assert "taken for missing: 300" in note(table).sentence
    scattered = lines(
        [["id", "Age (years)"], *zip(IDS, [*range(60, 88), 300.2, 307.5], strict=True)]
    )
    assert "no age in years" in note(read(tmp_path, scattered), "Age (years)").sentence


def test_declared_codes_are_missing_in_the_table_or_in_one_column(tmp_path):
    text = "id,x,y,z\nA,9,9,refused\nB,1,2,3\nC,12,15,9\nD,3,4,5\n"
    everywhere = read(tmp_path, text, 'describe = ["z"]\nmissing = [9, "Refused"]')
    assert np.isnan(everywhere.values[0]).all()
    assert everywhere.described["z"].to_list() == [None, 3, None, 5]
    in_one = read(tmp_path, text, "[missing]\nx = [9.0]")
    assert_column(in_one, [np.nan, 1, 12, 3])
    assert_column(in_one, [9, 2, 15, 4], "y")
    assert read(tmp_path, text, encoding=in_one.encoding).digest == in_one.digest


def test_an_empty_list_of_codes_keeps_every_number(tmp_path):
    values = [1, 2, 3, 88, 999] * 10
    assert_column(read_column(tmp_path, values, "[missing]\nx = []"), values)


def test_later_records_on_another_scale_are_refused(tmp_path):
    first = read_column(tmp_path, np.linspace(0.01, 0.02, 30))
    with pytest.raises(InputError, match="'x' on another scale"):
        read_column(tmp_path, np.linspace(1, 2, 30), encoding=first.encoding)


@pytest.mark.parametrize(
    ("header", "first", "separator"),
    [
        (["Study ID", "Patient ID", "x"], "study_1", "\t"),
        (["trial_id", "subject", "x"], 7, ","),
        (["FID", "IID", "x"], 0, " "),
    ],
)
def test_the_id_is_not_that_of_the_study(tmp_path, header, first, separator):
    rows = ([first, *row] for row in zip(IDS, SCORES, strict=True))
    table = read(tmp_path, lines([header, *rows], separator))
    assert (table.id_column, table.ids.to_list()) == (header[1], IDS)


@pytest.mark.parametrize("spelling", ["\x1f{}", "{}\x02"])
def test_control_characters_are_no_part_of_an_id(tmp_path, spelling):
    rows = zip(map(spelling.format, IDS), SCORES, strict=True)
    assert read(tmp_path, lines([["id", "x"], *rows])).ids.to_list() == IDS


@pytest.mark.parametrize(
    ("id_format", "ids"),
    [("000000", ["000123", "1234567"]), ("00\\-0000", ["00-0123", "123-4567"])],
)
def test_a_workbook_is_read_as_it_is_shown(tmp_path, id_format, ids):
    book = openpyxl.Workbook()
    for row in [["id", "x", "y"], [123, 0.013, 5], [1234567, 0.07, 6]]:
        book.active.append(row)
    for row in book.active["A2:C3"]:
        for cell, number_format in zip(row, [id_format, "0.0%", '0"%"'], strict=True):
            cell.number_format = number_format
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx")
    assert table.ids.to_list() == ids
    assert table.digest == read(tmp_path, f"id,x,y\n{ids[0]},1.3%,5%\n{ids[1]},7.0%,6%\n").digest


@pytest.mark.parametrize(("dtype", "bits"), [(pl.Float32, 24), (pl.Float64, 53)])
def test_ids_that_a_float_cannot_hold_are_refused(tmp_path, dtype, bits):
    def read_ids(last):
        ids = pl.Series([1.0, last], dtype=dtype)
        pl.DataFrame({"id": ids, "x": [1, 2]}).write_parquet(tmp_path / "t.parquet")
        return read_table(tmp_path / "t.parquet").ids.to_list()

    assert read_ids(2.0**bits - 1) == ["1", str(2**bits - 1)]
    with pytest.raises(InputError, match="row 2, which lost digits"):
        read_ids(2.0**bits + 2)


def test_ids_that_a_spreadsheet_has_rounded_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"'1.23457E\+15' in line 3, which lost digits"):
        read_table(write(tmp_path, "id,x\n7,1\n1.23457E+15,2\n"))


def test_binary_uuids_become_their_text(tmp_path):
    ids = ["6fa459ea-ee8a-3ca4-894e-db77e160355e", "41414141-4141-4141-8141-414141414141"]
    frame = pl.DataFrame({"id": [UUID(text).bytes for text in ids], "x": [1, 2]})
    frame.write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").ids.to_list() == ids
