import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from typer.testing import CliRunner

from clearradius import ClearRadiusError
from clearradius.alpha_file import read_alpha
from clearradius.cli import app
from support.blobs import blobs, write_sites
from support.command import clearradius

PARTIAL = {1: slice(30, None), 2: slice(0, 120)}


def simulate(*arguments):
    """In this process, which is quicker than `clearradius`."""
    return CliRunner().invoke(app, ["simulate", *map(str, arguments)], catch_exceptions=False)


def memberships(folder):
    return pd.read_csv(folder / "memberships.csv", index_col="id")


def test_records_are_linked_by_id_with_partial_overlap(tmp_path):
    tables, truth = blobs()
    files = write_sites(tmp_path, tables, PARTIAL, shuffle=1)
    printed = simulate(*files, "--clusters", 3, "--out", tmp_path / "out").stdout
    found = memberships(tmp_path / "out")
    assert found.index.tolist() == pd.read_csv(files[0])["id"].tolist()
    found = found.sort_index()
    assert ari(truth, found["cluster"]) == 1
    assert found["linked_b"].tolist() == [False] * 30 + [True] * 120
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert [site["linked"] for site in summary["sites"].values()] == [150, 120, 120]
    assert all(site["bytes_sent"] > 0 for site in summary["sites"].values())
    assert "Found 3 clusters in 150 records" in printed


@pytest.mark.parametrize("method", ["joint", "classic"])
def test_row_order_changes_no_digit(tmp_path, method):
    tables, _ = blobs(spread=4)
    found = []
    for shuffle in (1, 5):
        files = write_sites(tmp_path, tables, PARTIAL, shuffle)
        simulate(*files, "--clusters", 3, "--method", method, "--out", tmp_path / "out")
        found.append(sorted((tmp_path / "out" / "memberships.csv").read_text().splitlines()))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "options",
    [
        ["--clusters", "2..4", "--stability", "2", "--target", "b"],
        ["--clusters", "3", "--method", "classic", "--exact", "--scale", "none"],
    ],
)
def test_http_and_memory_give_the_same_bytes(tmp_path, options):
    files = write_sites(tmp_path, blobs(spread=4)[0], PARTIAL, shuffle=1)
    simulate(*files, *options, "--out", tmp_path / "memory")
    state = tmp_path / "state"
    clearradius("simulate", *files, *options, "--out", tmp_path / "http", "--keep-state", state)
    for name in ("memberships.csv", "profiles.csv"):
        assert (tmp_path / "http" / name).read_bytes() == (tmp_path / "memory" / name).read_bytes()
    assert (state / "coordinator").is_dir() and (state / "sites" / "c").is_dir()


def test_new_records_join_the_stored_clusters_over_both_transports(tmp_path):
    tables, truth = blobs(200, widths=(5, 3, 2))  # The target is wider than its partners.
    old = write_sites(tmp_path / "old", tables, dict.fromkeys(range(3), slice(0, 150)))
    new = write_sites(tmp_path / "new", tables, dict.fromkeys(range(3), slice(150, None)))
    simulate(*old, "--clusters", 3, "--out", tmp_path / "fit")
    assign = [new[0], new[2], "--assign", tmp_path / "fit", "--out"]
    simulate(*assign, tmp_path / "memory")
    clearradius("simulate", *assign, tmp_path / "http", "--transport", "http")
    assigned = memberships(tmp_path / "memory")
    assert ari(truth, [*memberships(tmp_path / "fit")["cluster"], *assigned["cluster"]]) == 1
    assert not assigned["far"].any()
    pd.testing.assert_frame_equal(memberships(tmp_path / "http"), assigned)


def test_link_only_reports_the_overlap_and_writes_nothing(tmp_path):
    files = write_sites(tmp_path, blobs()[0], {1: slice(0, 6)})
    lines = simulate(*files, "--link-only", "--out", tmp_path / "out").stdout.splitlines()
    assert [line.split() for line in lines[2:]] == [["b", "6", "4.0%"], ["c", "150", "100.0%"]]
    assert not (tmp_path / "out").exists()


def test_a_small_partner_is_a_loud_warning(tmp_path):
    files = write_sites(tmp_path, blobs()[0], {1: slice(0, 30)})
    printed = simulate(*files, "--clusters", 3, "--out", tmp_path / "out").stdout
    assert "Warning: 'b' holds only 30 of the target's 150 records" in printed


@pytest.mark.parametrize(
    ("respell", "message"),
    [
        (lambda text: text.replace("r0", "r-0"), "spelled differently.*'r000000' and 'r-000000'"),
        (lambda text: text.replace("r0000", "r"), "100 IDs are spelled differently"),
        (lambda text: text.replace("r0", "other"), "'b' shares almost no records"),
    ],
)
def test_ids_spelled_differently_are_never_a_quiet_result(tmp_path, respell, message):
    files = write_sites(tmp_path, blobs()[0])
    files[1].write_text(respell(files[1].read_text()))
    with pytest.raises(ClearRadiusError, match=message):
        simulate(*files, "--clusters", 3, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_results_never_overwrite_an_input(tmp_path):
    first, second, _ = write_sites(tmp_path, blobs()[0])
    kept = second.rename(tmp_path / "profiles.csv")
    with pytest.raises(ClearRadiusError, match="would overwrite"):
        simulate(first, kept, "--clusters", 3, "--out", tmp_path)


@pytest.mark.parametrize("transport", ["memory", "http"])
def test_an_error_is_one_sentence_and_a_failing_exit(tmp_path, transport):
    files = write_sites(tmp_path, blobs()[0])
    files[1].write_text("id,x\n1,2\n1,3\n")
    options = ["--clusters", 3, "--out", tmp_path / "out", "--transport", transport]
    last = clearradius("simulate", *files, *options, check=False).stderr.splitlines()[-1]
    assert last.startswith("Error: ") and "b.csv" in last


@pytest.mark.parametrize(
    "text",
    [
        "0,0.5,2\n1,0,2\n1,0.5,0\n",
        "Weights\n\nsite;C;a;b\nb;2;1;0\na;2;0;0,5\nc;0;1;0,5\n;;;\n",
        "\ufeff\ta\tb\tc\r\na\t0\t.5\t2\r\nb\t1\t0\t2\r\nc\t1\t.5\t0\r\n",
    ],
)
def test_an_alpha_matrix_is_read_by_name_or_position(tmp_path, text):
    (tmp_path / "alpha.csv").write_bytes(text.encode())
    matrix = read_alpha(tmp_path / "alpha.csv", ["a", "b", "c"])
    np.testing.assert_array_equal(matrix, [[0, 0.5, 2], [1, 0, 2], [1, 0.5, 0]])


@pytest.mark.parametrize("text", ["site,alpha\nc,2\na,1\nb,0.5\n", "c,a,b\n2,1,.5", "1\n.5\n2"])
def test_weights_per_site_are_read_by_name_or_position(tmp_path, text):
    (tmp_path / "alpha.csv").write_text(text)
    assert read_alpha(tmp_path / "alpha.csv", ["a", "b", "c"]) == [1, 0.5, 2]


@pytest.mark.parametrize("text", ["a,1\nb,2\nd,3\n", "c,a,d\n2,1,.5", "1,2\n", ""])
def test_an_alpha_file_that_does_not_fit_the_sites_is_refused(tmp_path, text):
    (tmp_path / "alpha.csv").write_text(text)
    with pytest.raises(ClearRadiusError, match=r"alpha\.csv"):
        read_alpha(tmp_path / "alpha.csv", ["a", "b", "c"])


def test_the_summary_opens_with_the_verdict(tmp_path):
    random = np.random.default_rng(0)
    factor = random.normal(size=(300, 1))
    files = write_sites(tmp_path, [factor + random.normal(size=(300, 3)) for _ in range(2)])
    printed = simulate(*files, "--clusters", 3, "--out", tmp_path / "out").stdout
    assert printed.startswith("No distinct groups in 300 records.") and "Found" not in printed


@pytest.mark.parametrize("insist", [[], ["--keep-unrelated"]])
def test_an_unrelated_partner_is_named_with_the_reports_warnings(tmp_path, insist):
    tables, _ = blobs()
    tables[2] = np.random.default_rng(0).permutation(tables[2])
    files = write_sites(tmp_path, tables)
    done = simulate(*files, "--clusters", 3, "--stability", 4, "--out", tmp_path / "out", *insist)
    lines = done.stdout.splitlines()
    assert [line[0] for line in lines if line.endswith("left out")] == ([] if insist else ["c"])
    warnings = json.loads((tmp_path / "out" / "summary.json").read_text())["warnings"]
    assert any("‘c’ bear no relation" in warning for warning in warnings)
    assert [line for line in lines if "Warning" in line] == [f"Warning: {w}" for w in warnings]
    assert "Refit 1 of" in done.stderr and "Round" not in done.stderr
