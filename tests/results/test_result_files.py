import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from clearradius_site.methods.tiers import TIERS
from clearradius_site.outputs import memberships, write
from clearradius_site.outputs.write import write_results
from support.made_results import blobs, candidates, job_of, read_rows, result_of, table_of


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-6)])
def test_memberships_hold_every_record_in_table_order(tmp_path, dtype, tolerance):
    result, table = job_of(tmp_path)
    held = np.arange(90)[:, None] % 4 > 0
    result = replace(result, memberships=result.memberships.astype(dtype), held=held)
    write_results(tmp_path / "out", result, table)
    rows = read_rows(tmp_path / "out/memberships.csv")
    assert ",".join(rows[0]) == "id,cluster,membership,tier,refined,u1,u2,u3,linked_lab"
    assert [row["id"] for row in rows] == table.ids.to_list()
    assert [int(row["cluster"]) - 1 for row in rows] == result.labels.tolist()
    assert [row["tier"] for row in rows] == [TIERS[tier] for tier in result.tiers]
    assert [row["linked_lab"] for row in rows[:2]] == ["false", "true"]
    assert [k for k, row in enumerate(rows) if row["refined"] == "true"] == result.fuzzy.tolist()
    assert all(row["membership"] == row[f"u{row['cluster']}"] for row in rows)
    written = np.array([[float(row[f"u{k}"]) for k in (1, 2, 3)] for row in rows])
    assert written == pytest.approx(result.memberships, abs=tolerance)
    assert written.sum(axis=1) == pytest.approx(1, abs=tolerance)


def test_refined_records_are_also_given_as_they_were(tmp_path):
    result, table = job_of(tmp_path)
    write_results(tmp_path / "out", result, table)
    before = pl.read_csv(tmp_path / "out/memberships_before_refinement.csv")
    assert before["id"].to_list() == [f"p{row}" for row in result.fuzzy] != []
    assert before["u1", "u2", "u3"].to_numpy() == pytest.approx(result.fuzzy_memberships)


def test_assignment_and_stability_add_their_columns(tmp_path):
    result, table = job_of(tmp_path, plan={"assign": "a" * 32}, stopped="assigned")
    result = replace(result, far=np.arange(90) == 1, agreement=np.full(90, 0.95, np.float32))
    write_results(tmp_path / "out", result, table)
    rows = read_rows(tmp_path / "out/memberships.csv")[:2]
    assert [(row["far"], row["agreement"]) for row in rows] == [("false", "0.95"), ("true", "0.95")]


def test_a_partner_writes_only_its_linked_records(tmp_path):
    _, table = job_of(tmp_path)
    result = replace(result_of(*blobs(45, 3, 2), site="lab"), records=np.arange(0, 90, 2))
    write_results(tmp_path / "out", result, table)
    rows = read_rows(tmp_path / "out/memberships.csv")
    assert [row["id"] for row in rows] == [f"p{k}" for k in range(0, 90, 2)]
    assert {row["refined"] for row in rows} == {"false"}
    assert "linked_lab" not in rows[0]


@pytest.mark.parametrize("name", ["cluster", "U1", "linked_lab"])
def test_an_id_column_with_one_of_our_names_is_kept_apart(tmp_path, name):
    result, table = job_of(tmp_path)
    write_results(tmp_path / "out", result, replace(table, id_column=name))
    first = read_rows(tmp_path / "out/memberships.csv")[0]
    assert (first[f"id_{name}"], first["cluster"]) == ("p0", "1")


def test_formulas_stay_text_and_ordinary_ids_are_unchanged(tmp_path):
    ordinary = ["007", "1E5", "NA", "-5", "-1.5e3", "a-b", "O'Neil", 'a,"b"', "<b>", "é\nx"]
    risky = ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1", "'=1", "-1\n=2"]
    rows, truth = blobs(len(ordinary + risky), 2, 1)
    table = table_of(tmp_path, "t", {"id": range(len(rows)), "=x": rows[:, 0] - 100})
    described = pl.DataFrame({"+outcome": ["@well"] * len(rows)})
    table = replace(table, ids=pl.Series(ordinary + risky), id_column="=id", described=described)
    write_results(tmp_path / "out", result_of(rows, truth, ("=a", "-b")), table)
    written = read_rows(tmp_path / "out/memberships.csv")
    assert [row["'=id"] for row in written] == ordinary + [f"'{text}" for text in risky]
    assert written[0]["linked_-b"] == "true"
    first, *_, last = read_rows(tmp_path / "out/profiles.csv")
    assert (first["site"], first["column"], first["mean"][0]) == ("'=a", "'=x", "-")
    assert (last["column"], last["level"]) == ("'+outcome", "'@well")


def test_summary_states_the_result(tmp_path):
    result, table = job_of(
        tmp_path, stopped="max_rounds", linked={"clinic": 90, "lab": 70}, radii=(1.5, 2, 0)
    )
    tiers = np.where(result.labels == 2, 1, result.tiers).astype(np.int8)
    write_results(tmp_path / "out", replace(result, tiers=tiers), table)
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    expected = {
        "version": 1,
        "method": "joint",
        "clusters": 3,
        "records": 90,
        "rounds": 4,
        "converged": False,
        "stopped": "max_rounds",
        "sizes": [30, 30, 30],
        "fuzzy_before": len(result.fuzzy),
        "fuzzy_after": np.count_nonzero(tiers == 2),
        "radii": [1.5, 2, 0],
        "clusters_without_clear_record": [3],
    }
    assert {key: summary[key] for key in expected} == expected
    clinic, lab = summary["sites"].values()
    assert (lab["linked"], lab["bytes_sent"], lab["table_hash"]) == (70, 12_345, None)
    assert clinic["table_hash"] == table.digest
    assert [note["name"] for note in clinic["columns"] if note["action"] == "used"] == ["x0", "x1"]
    assert sorted(summary["files"]) == sorted(contents(tmp_path / "out"))


def test_selection_lists_every_number_tried(tmp_path):
    write_results(tmp_path / "out", *job_of(tmp_path, selection=candidates(3, (2, 3))))
    assert (tmp_path / "out/selection.csv").read_text().splitlines() == [
        "clusters,fit,clarity,sizes,chosen,stability",
        "2,-1.0,0.5,30 30,false,0.45",
        "3,0.0,0.5,30 30 30,true,0.3",
    ]


def test_a_later_run_removes_our_stale_files_but_not_the_users(tmp_path):
    out = tmp_path / "out"
    write_results(out, *job_of(tmp_path, selection=candidates(3)))
    plain = job_of(tmp_path, plan={"refine": False})
    write_results(out, *plain)
    assert set(contents(out)) == {
        "memberships.csv",
        "profiles.csv",
        "table1.csv",
        "report.html",
        "summary.json",
    }
    (out / "selection.csv").write_text("mine")
    write_results(out, *plain)
    assert (out / "selection.csv").read_text() == "mine"


def test_a_failure_leaves_the_earlier_result_whole(tmp_path, monkeypatch):
    write_results(tmp_path / "out", *job_of(tmp_path))
    earlier = contents(tmp_path / "out")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(write, "write_unrefined", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_results(tmp_path / "out", *job_of(tmp_path, clusters=2))
    assert contents(tmp_path / "out") == earlier


def test_the_bytes_depend_on_no_size_of_block(tmp_path, monkeypatch):
    result, table = job_of(tmp_path)
    write_results(tmp_path / "once", result, table, [table])
    monkeypatch.setattr(memberships, "_BLOCK_CELLS", 50)
    write_results(tmp_path / "twice", result, table, [table])
    assert contents(tmp_path / "once") == contents(tmp_path / "twice")
