"""What the report says must hold for noise, for an unrelated partner and for the job as it ran."""

import json
import re
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest

from clearradius_site.jobs.linkage import Linkage
from clearradius_site.jobs.result import Contribution, LinkCheck, Verdict
from clearradius_site.outputs.write import write_results
from support.made_results import blobs, candidates, job_of, result_of, table_of

HELPFUL = Contribution(
    alpha=1,
    agreement=0.5,
    distance_before=0.3,
    distance_after=0.1,
    agreement_without=0.5,
    moved_without=0.3,
)
CONFIDENT = {"jaccard": (0.9,) * 3, "contributions": {"lab": HELPFUL}, "plan": {"stability": 10}}
CLAIMS = ("belong clearly", "held together", "Without the evidence", "What each partner added")


def written(folder, result, table):
    write_results(folder / "out", result, table)
    html = unescape((folder / "out/report.html").read_text(encoding="utf-8"))
    return html, json.loads((folder / "out/summary.json").read_bytes())


@pytest.mark.parametrize("distinct", [True, False])
def test_the_verdict_heads_the_report_and_decides_what_it_claims(tmp_path, distinct):
    verdict = Verdict(distinct=distinct, z=1)
    html, summary = written(tmp_path, *job_of(tmp_path, verdict=verdict, **CONFIDENT))
    assert summary["distinct"] is distinct
    assert ("<h1>No distinct groups in 90 records" in html) != distinct
    assert [claim in html for claim in CLAIMS] == [distinct] * len(CLAIMS)


def test_the_report_names_the_score_that_chose_the_number_of_clusters(tmp_path):
    html, _ = written(tmp_path, *job_of(tmp_path, selection=candidates(3)))
    assert "by a score that adds penalised fit to the agreement between starts" in html
    assert "silhouette" not in html


def test_a_result_that_was_never_tested_is_not_called_distinct(tmp_path):
    html, summary = written(tmp_path, *job_of(tmp_path, verdict=None))
    assert summary["distinct"] is None
    assert "did not test whether" in html


@pytest.mark.parametrize(
    ("relation", "left_out", "words"),
    [
        ("unrelated", True, "It was left out"),
        ("unrelated", False, "It was kept"),
        ("too_few", False, "too few to tell"),
    ],
)
def test_a_doubtful_partner_is_named_and_not_credited(tmp_path, relation, left_out, words):
    checks = {"lab": LinkCheck(relation=relation, z=0.3, left_out=left_out)}
    html, summary = written(tmp_path, *job_of(tmp_path, link_checks=checks, **CONFIDENT))
    (warning,) = [each for each in summary["warnings"] if "‘lab’" in each]
    assert words in warning
    assert re.findall(r'<p class="warning">(.*?)</p>', html) == summary["warnings"]
    assert not any(claim in html for claim in CLAIMS[2:])
    assert ("‘lab’ by α = 1" in html) != left_out


def test_the_methods_give_each_sites_own_weight_and_how_records_linked(tmp_path):
    plan = {"alpha": [[0, 0, 0.5], [1, 0, 1], [1, 1, 0]]}
    linkage = {"lab": Linkage(by="person", agreeing=(10, 70), ambiguous=3)}
    job = job_of(tmp_path, sites=("clinic", "imaging", "lab"), plan=plan, linkage=linkage)
    html, summary = written(tmp_path, *job)
    assert "‘imaging’ by α = 0 and ‘lab’ by α = 0.5" in html
    assert "80 records linked by person, 70 of them firmly" in html
    assert summary["linkage"]["lab"]["firm"] == 70


def test_clusters_that_repeat_one_column_are_flagged(tmp_path):
    result, table = job_of(tmp_path)
    described = {"batch": [f"b{k % 3}" for k in range(90)], "sex": ["f", "m"] * 45}
    _, summary = written(tmp_path, result, replace(table, described=pl.DataFrame(described)))
    assert [each.split(".")[0] for each in summary["warnings"]] == [
        "The clusters nearly repeat ‘batch’ at ‘clinic’"
    ]
    rows, truth = np.random.default_rng(0).normal(size=(90, 4)), np.arange(90) % 2
    rows[:, 0] += 6 * truth
    table = table_of(tmp_path, "t", {"id": range(90), **dict(zip("abcd", rows.T, strict=True))})
    (warning,) = written(tmp_path, result_of(rows, truth), table)[1]["warnings"]
    assert "nearly repeat ‘a’" in warning


def test_the_heat_map_has_a_block_of_rows_for_every_cluster(tmp_path):
    _, truth = blobs(300, 10, 1)
    rows = np.random.default_rng(0).normal(size=(300, 100))
    rows[:, :50] += 9 * (truth == 0)[:, None]
    rows[:, 50:59] += 2 * (truth[:, None] == np.arange(9, 0, -1))
    table = table_of(
        tmp_path, "t", {"id": range(300), **{f"g{k}": x for k, x in enumerate(rows.T)}}
    )
    html, _ = written(tmp_path, result_of(rows, truth), table)
    shown = [int(k) for k in re.findall(r">g(\d+)<title>", html)]
    assert [k for k in shown if 50 <= k < 59] == list(range(58, 49, -1))
