import re
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from clearradius_shared.formats import figure, percent
from clearradius_site.outputs.report.projection import separating_plane
from clearradius_site.outputs.write import write_results
from support.made_results import blobs, candidates, job_of, result_of, table_of


def page(folder, result, table, others=()):
    write_results(folder / "out", result, table, others)
    return unescape((folder / "out/report.html").read_text(encoding="utf-8"))


def figures(folder):
    html = (folder / "out/report.html").read_text(encoding="utf-8")
    found = re.findall(r'<figure id="(.*?)".*?(<svg.*?</svg>)', html, re.DOTALL)
    return {name: ElementTree.fromstring(svg) for name, svg in found}


def dots(svg, stroke):
    paths = [shape for shape in svg if shape.get("stroke") == stroke and shape.get("d")]
    return sum(path.get("d").count("h") for path in paths)


def test_it_opens_with_the_finding_and_ends_with_the_method(tmp_path):
    result, table = job_of(tmp_path, plan={"seed": 77})
    html = page(tmp_path, result, table)
    after = np.count_nonzero(result.tiers == 2)
    assert "<h1>90 records fall into 3 clusters</h1>" in html
    assert f"from {len(result.fuzzy)} to {after}." in html
    assert "Refined memberships are not probabilities" in html
    assert "This job was exact" not in html
    methods = html[html.index("<h2>Methods") :]
    assert all(fact in methods for fact in ("seed 77", table.digest, np.__version__))


def test_the_maps_ring_the_fuzzy_records_before_and_after(tmp_path):
    result, table = job_of(tmp_path)
    page(tmp_path, result, table)
    drawn, legend = figures(tmp_path), 1
    assert dots(drawn["before-refinement"], "#1c2430") - legend == len(result.fuzzy)
    assert dots(drawn["after-refinement"], "#1c2430") - legend == (result.tiers == 2).sum()
    assert dots(drawn["after-refinement"], "#0072b2") == 30


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"plan": {"exact": True}}, "This job was exact"),
        ({"stopped": "max_rounds"}, "reached its limit of 4 rounds"),
        ({"jaccard": (0.9, 0.5, 0.9)}, "Cluster 2 did not hold together"),
        ({"warnings": ["Lab holds few records."]}, "Lab holds few records."),
        ({"plan": {"assign": "a" * 32}}, "90 records assigned to 3 existing clusters"),
        ({"clusters": 1, "selection": candidates(1)}, "No cluster structure in 90 records"),
        ({"site": "lab"}, "90 linked records"),
    ],
)
def test_the_opening_says_what_is_special_about_the_job(tmp_path, facts, words):
    html = page(tmp_path, *job_of(tmp_path, **facts))
    assert words in html[html.index("<header>") : html.index("</header>")]


@pytest.mark.parametrize(
    ("clusters", "width", "sites"),
    [(1, 1, 1), (1, 3, 2), (2, 1, 2), (2, 5, 2), (200, 40, 2), (3, 4, 100)],
)
def test_every_shape_of_job_gives_a_small_page_of_valid_figures(tmp_path, clusters, width, sites):
    names = [f"site {k}" for k in range(sites)]
    result, table = job_of(tmp_path, 10 * clusters, clusters, width, sites=names)
    html = page(tmp_path, result, table, [table] * (sites - 1))
    assert figures(tmp_path)
    assert not re.search(r"\b(nan|inf|None(?! of))\b", html)
    assert len(html.encode()) < 2_000_000


def test_of_many_columns_the_telling_ones_are_shown(tmp_path):
    truth = np.arange(60) % 2
    rows = np.random.default_rng(0).normal(size=(60, 500))
    rows[:, 321] += 4 * truth
    table = table_of(tmp_path, "t", {"id": range(60), **{f"g{k}": x for k, x in enumerate(rows.T)}})
    html = page(tmp_path, result_of(rows, truth), table)
    assert "the 30 most telling of 500" in html
    assert "g321" in [shape.text for shape in figures(tmp_path)["used-columns"]]
    assert re.findall(r"<p>(\w+) <b>g321", html) == ["Low", "High"]


def test_a_partners_report_shows_no_suppressed_cell(tmp_path):
    result, table = job_of(tmp_path, site="lab")
    described = pl.DataFrame({"cost": [777.5 if k == 0 else None for k in range(90)]})
    assert ">777" not in page(tmp_path, result, replace(table, described=described))


@pytest.mark.parametrize("clusters", [2, 3, 6])
def test_the_plane_keeps_clusters_apart_despite_wider_noise(clusters):
    rows, truth = blobs(600, clusters, 8)
    noise = np.random.default_rng(1).normal(0, 8, (600 // clusters, 2))
    rows = np.column_stack([rows, noise.repeat(clusters, axis=0)])
    prototypes = np.array([rows[truth == k].mean(axis=0) for k in range(clusters)])
    plane = separating_plane(rows, prototypes)
    assert plane.T @ plane == pytest.approx(np.eye(2))
    nearest = np.linalg.norm((rows[:, None] - prototypes) @ plane, axis=2).argmin(axis=1)
    assert np.mean(nearest == truth) > 0.85


def test_numbers_are_short_but_never_misleading():
    assert [percent(x) for x in (-0.0, 1e-5, 0.004, 0.5, 0.996, 0.99999, 1)] == [
        *("0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%")
    ]
    assert [figure(*x) for x in ((4201.7, 800), (-0.0001, 1), (1e9 + 0.5, 1), (2e-18,))] == [
        *("4,202", "0.00", "1,000,000,000.5", "2e−18")
    ]


def test_identical_records_and_an_empty_cluster_can_be_drawn(tmp_path):
    result, table = job_of(tmp_path, radii=(0, 0, 0), movement=(0, 0))
    flat = {"view": np.zeros((90, 2)), "prototypes": np.zeros((3, 2))}
    html = page(tmp_path, replace(result, labels=result.labels % 2, **flat), table)
    assert "0 records</span>" in html
    assert not re.search(r"\b(nan|inf)\b", html)
