"""docs/study.md, run as written through four sites and a coordinator with TLS."""

import json
import re
import shlex
from contextlib import ExitStack, chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from typer.testing import CliRunner

from clearradius.cli import app, site_approval
from clearradius_shared.api import Role
from support.coordinator import read_elsewhere, running
from support.owners import Owner

PAGE = (Path(__file__).parents[2] / "docs" / "study.md").read_text(encoding="utf-8")
SITES = ("rna", "lab", "pathology", "registry")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False).stdout


def run_page():
    """Run each line as the parties in its comment. Return the jobs, and what each party saw."""
    words, jobs, printed = {}, [], {}
    for line in "".join(blocks("sh")).replace("\\\n", " ").splitlines():
        text, _, parties = line.partition("#")
        arguments = [words.get(word, word) for word in shlex.split(text)[1:]]
        for party in parties.replace(",", " ").split() or [None]:
            shown = command(*arguments, *(["--state", party] if party else []))
            printed.setdefault((party, arguments[1]), shown)
        if arguments[1] == "propose":
            words["CODE"] = shown.split()[-1]
        if arguments[1] == "submit":
            words["JOB"] = shown.split()[0]
            jobs.append(words["JOB"])
    return jobs, printed


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with chdir(folder), running(folder, "https") as coordinator, ExitStack() as stack:
        # The trial job that an approval shows takes seconds, and has a test of its own.
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(site_approval, "_disclosure", lambda *_: "")
        exec(blocks("python")[0], {})
        for name in SITES:
            owner = Owner(folder / name, folder / f"{name}.csv", coordinator.invite(name))
            stack.enter_context(owner.site)
            stack.callback(owner.stop)
            owner.start()
        command("job", "join", coordinator.invite("ada", Role.ANALYST), "--state", "analyst")
        jobs, printed = run_page()
        for name in ("rna", "registry"):
            command("site", "results", jobs[0], "--out", f"at-{name}", "--state", name)
        ledger = command("site", "ledger", jobs[0], "--state", "registry")
    pooled = pd.read_csv(folder / "at-rna/memberships.csv", index_col="id")[["cluster"]]
    for name in SITES:
        pooled = pooled.join(pd.read_csv(folder / f"{name}.csv", index_col="id"))
    return SimpleNamespace(folder=folder, printed=printed, pooled=pooled, ledger=ledger)


def summary(folder):
    return json.loads((folder / "summary.json").read_bytes())


def test_the_analyst_ends_with_table_1_over_all_sites_and_the_survival_figure(study):
    paper = study.folder / "paper"
    files = ["report.html", "summary.json", "survival.csv", "table1.csv"]
    assert sorted(path.name for path in paper.iterdir()) == files
    assert summary(paper)["not_released"] == []
    table1 = pd.read_csv(paper / "table1.csv")
    assert set(table1["site"]) == set(SITES)
    assert set(table1.dropna(subset="p")["column"]) == {"er", "grade", "size", "age"}
    assert set(pd.read_csv(paper / "survival.csv").dropna()["cluster"]) == {1, 2}
    page = (paper / "report.html").read_text(encoding="utf-8")
    assert '<figure id="survival-1"' in page
    assert re.findall(r"At ‘(\w+)’, \d+ \w*.?measurement", page) == ["rna", "lab"]


def test_the_figures_match_independent_ones_from_the_pooled_rows(study):
    pooled, released = study.pooled, summary(study.folder / "paper")["survival"]["registry"]
    outcome = Surv.from_dataframe("metastasis", "years", pooled)
    assert released["logrank_p"] == pytest.approx(
        compare_survival(outcome, pooled["cluster"])[1], rel=1e-3
    )
    model = CoxPHSurvivalAnalysis(ties="efron").fit(pooled[["cluster", "age"]], outcome)
    assert [each["hazard_ratio"] for each in released["hazard_ratios"]] == pytest.approx(
        [1, np.exp(model.coef_[0])], rel=1e-3
    )
    table1, by_cluster = pd.read_csv(study.folder / "paper/table1.csv"), pooled.groupby("cluster")
    for name in ("size", "age", pooled.columns[1], pooled.columns[50]):
        rows = table1[table1["column"] == name]
        assert rows["mean"][:2].tolist() == pytest.approx(
            by_cluster[name].mean().tolist(), abs=0.01
        )
        assert rows["sd"][:2].tolist() == pytest.approx(by_cluster[name].std().tolist(), rel=1e-3)
    sizes = stats.kruskal(*(values for _, values in by_cluster["size"]))
    assert table1.query("column == 'size'")["p"].max() == pytest.approx(sizes.pvalue, rel=1e-3)


def test_no_record_reaches_the_analyst_and_no_figure_the_coordinator(study):
    assert 'id="after-refinement"' in (study.folder / "at-rna/report.html").read_text()
    for path in (study.folder / "paper").iterdir():
        assert not re.search(r"\bT\d{3}\b|-refinement|id=\"records\"", path.read_text())
    for path in (study.folder / "coordinator").rglob("*.*"):
        assert not re.search(b"metastasis|logrank|Table 1", read_elsewhere(path))


def test_the_owner_is_shown_the_release_and_the_ledger_lists_it(study):
    shown = study.printed["registry", "release"]
    assert all(words in shown for words in ("HAZARD RATIO", "AT RISK", "age", "target 'rna'"))
    assert "statistics of the clusters for 'rna'" in study.ledger
    assert "partition" not in study.ledger
    assert "years" not in (study.folder / "at-registry/profiles.csv").read_text()


@pytest.mark.parametrize("name", ["table1.csv", "survival.csv"])
def test_simulate_gives_what_the_deployment_gives(study, name):
    simulated, deployed = (pd.read_csv(study.folder / each / name) for each in ("trial", "at-rna"))
    pd.testing.assert_frame_equal(simulated, deployed)


def test_the_second_cohort_is_placed_and_has_its_own_survival(study):
    validated = summary(study.folder / "validation")
    assert sum(each["records"] for each in validated["validation"]) == 58
    assert all(each["profile_correlation"] > 0.5 for each in validated["validation"])
    assert sum(validated["survival"]["registry"]["records"]) == 58
    assert validated["not_released"] == ["lab"]
