import json

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from clearradius.cli import app
from clearradius.request import build_request
from clearradius_shared.errors import InputError
from clearradius_shared.plan import JobRequest

SITES = {"rna": "main", "clinic": "main"}


def request(**options):
    return build_request(SITES, purpose="Subtypes", clusters=3, **options)


def test_a_describing_site_has_no_weight_and_needs_the_labels():
    job = request(alpha=[2, 3], describing={"deaths": "2024"})
    assert job.tables == SITES | {"deaths": "2024"}
    assert (job.describing, job.clustering_sites) == (("deaths",), ("clinic", "rna"))
    assert [job.weights(site) for site in job.sites] == [{"rna": 2}, {}, {"clinic": 3}]
    assert job.share_labels


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"describing": ["rna"]}, "other than the target"),
        ({"describing": ["clinic"]}, "neither gives nor gets a weight"),
        ({"share_labels": False}, "if the labels are shared"),
    ],
)
def test_a_plan_cannot_cluster_on_a_describing_site(change, words):
    with pytest.raises(InputError, match=words):
        JobRequest.checked(**request(describing={"deaths": "main"}).model_dump() | change)


def test_a_site_is_named_in_one_role():
    with pytest.raises(InputError, match="cannot both cluster and only describe"):
        request(describing={"clinic": "main"})


def write_sites(folder, separation):
    """Two sites to cluster on, and a registry that holds nothing but an outcome."""
    random, truth = np.random.default_rng(0), np.arange(120) % 2
    ids = {"id": [f"p{k}" for k in range(120)]}
    shared = random.normal(size=120)
    for name in SITES:
        columns = {x: separation * truth + shared + random.normal(size=120) for x in "xyz"}
        pl.DataFrame(ids | columns).write_csv(folder / f"{name}.csv")
    outcome = {"days": random.exponential(100 + 400 * truth), "died": random.random(120) < 0.7}
    pl.DataFrame(ids | outcome).write_csv(folder / "deaths.csv")
    (folder / "deaths.table.toml").write_text('[survival]\ntime = "days"\nevent = "died"')
    return [folder / f"{name}.csv" for name in SITES], folder / "deaths.csv"


def simulate(out, *words):
    CliRunner().invoke(app, ["simulate", *map(str, [*words, "--out", out])], catch_exceptions=False)
    return json.loads((out / "summary.json").read_bytes())


def test_a_registry_describes_clusters_that_it_has_no_say_in(tmp_path):
    files, deaths = write_sites(tmp_path, separation=9)
    simulate(tmp_path / "alone", *files, "--clusters", 2)
    summary = simulate(tmp_path / "fit", *files, "--describe", deaths, "--clusters", 2)
    alone, described = (pl.read_csv(tmp_path / x / "memberships.csv") for x in ("alone", "fit"))
    assert described["cluster"].equals(alone["cluster"])
    assert summary["survival"]["deaths"]["logrank_p"] < 0.001
    again = simulate(tmp_path / "new", *files, "--describe", deaths, "--assign", tmp_path / "fit")
    assert again["survival"] == summary["survival"]
    assert [each["recurs"] for each in again["validation"]] == [True, True]
    with pytest.raises(InputError, match="no column to cluster on"):
        simulate(tmp_path / "wrong", *files, deaths, "--clusters", 2)


def test_one_population_has_nothing_to_compare(tmp_path):
    files, deaths = write_sites(tmp_path, separation=0)
    summary = simulate(tmp_path / "out", *files, "--describe", deaths, "--clusters", "2..3")
    assert (summary["clusters"], summary["distinct"]) == (1, False)
    assert summary["survival"]["deaths"]["logrank_p"] is None
