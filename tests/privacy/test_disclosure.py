"""The disclosure figures, and the page that states them."""

import re
from dataclasses import replace

import numpy as np
import pytest

from clearradius.simulation.driver import run_machines
from clearradius_site.agent.policy.rules import Policy
from clearradius_site.disclosure import measure, rehearsal
from clearradius_site.disclosure.page import write_disclosure
from clearradius_site.protocol.sent import SentMatrix
from clearradius_site.summarise.build import summarise
from support.browser import browser, page  # noqa: F401
from support.federation import blobs, table_of

MARKUP = "<img src=x onerror=alert(1)>"


def written(path, table, site="St Mary's", clusters=3, policy=None):
    lines = (policy or Policy()).sentences()
    write_disclosure(
        path,
        table,
        summarise(table),
        site=site,
        clusters=clusters,
        policy_lines=lines,
        drive=run_machines,
    )
    return path


def test_the_figure_is_the_share_of_variance_that_the_clues_hold():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1500, 4)) * [1, 1000, 1, 1]
    assert measure.predictability(rows / rows.std(0) @ random.normal(size=(4, 4)), rows) > 0.99
    assert measure.predictability(rows[:, :1], rows) == pytest.approx(0.25, abs=0.03)
    assert measure.predictability(random.normal(size=(1500, 5)), rows) < 0.01
    # No line through the clue gives this column, but trees do.
    assert measure.predictability(rows[:, :1], abs(rows[:, :1])) > 0.95


def test_the_ceiling_is_the_variance_between_groups():
    rows = np.array([[0.0], [2.0], [4.0], [6.0]])
    assert measure.ceiling(np.array([7, 7, 9, 9]), rows) == pytest.approx(0.8)


def test_clues_put_a_samples_rows_in_their_places_and_drop_repeats():
    whole = SentMatrix(np.arange(3), np.array([[1, 2], [3, 0], [2, 2]]), False, 1, ())
    sample = SentMatrix(np.array([0, 2]), np.array([[3, 1], [1, 1]]), False, 1, ())
    clues = measure.clues_in([whole, sample, whole], 3)
    assert clues[:, 1:].tolist() == [[1, 2, 3, 1], [3, 0, 0, 0], [2, 2, 1, 1]]


def test_a_large_table_is_rehearsed_on_whole_groups(monkeypatch):
    monkeypatch.setattr(rehearsal, "_RECORDS", 500)
    table = table_of(blobs(records=5000))
    summary = summarise(table)
    trial = rehearsal.rehearse(table, summary, 3, run_machines)
    assert 400 < trial.records <= 500 and trial.matrices > 0 and trial.alike == 0
    assert 0.1 < trial.labels < trial.messages < trial.ceiling and trial.messages > 0.6
    whole = measure.ceiling(summary.groups, table.rows(summary.rows))
    assert trial.ceiling == pytest.approx(whole, abs=0.01)


def test_the_page_states_the_figures_and_the_policy_and_quotes_no_record(tmp_path):
    table = table_of(blobs(), [f"-hidden-{n}" for n in range(120)], ["hiv_a", "hiv_b", "hiv_c"])
    text = written(tmp_path / "page.html", table, site=MARKUP).read_text("utf-8")
    trial = rehearsal.rehearse(table, summarise(table), 3, run_machines)
    for share in (trial.labels, trial.messages, trial.ceiling):
        assert f">{share:.0%}<" in text
    assert "Exact jobs are refused." in text and "all equal" not in text
    assert not re.search("hidden-|hiv_|<img", text)


@pytest.mark.parametrize("records", [5, 12, 300])
def test_a_tiny_or_repetitive_table_gets_its_page_and_a_warning(tmp_path, records):
    table = table_of((np.arange(records) % 2)[:, None] * 1.0)
    text = written(tmp_path / "page.html", table, clusters=20).read_text("utf-8")
    assert ("100% of the records are in a group whose rows are all equal" in text) == (records > 5)


@pytest.mark.services
def test_the_page_prints_on_one_sheet(tmp_path, page):  # noqa: F811
    table = replace(table_of(blobs().round()), name=MARKUP)
    partners = {f"University hospital {number}": "0" * 64 for number in range(8)}
    policy = Policy(partners=partners, targets=list(partners), analysts=[MARKUP])
    page.goto(written(tmp_path / "page.html", table, policy=policy).as_uri())
    assert MARKUP in page.inner_text("main")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
