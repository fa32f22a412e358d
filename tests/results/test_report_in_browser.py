from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from clearradius_site.jobs.result import Contribution
from clearradius_site.outputs.write import write_results
from clearradius_site.tables import ColumnNote, Survival
from support.browser import browser, page  # noqa: F401
from support.made_results import blobs, candidates, job_of, result_of, table_of

pytestmark = pytest.mark.services

MARKUP = "</title></svg><img src=x onerror=alert(1)>\"'&{{7*7}}"
ADDED = Contribution(
    alpha=1,
    agreement=0.6,
    distance_before=None,
    distance_after=0.1,
    agreement_without=0.8,
    moved_without=0.1,
)
CLIPPED_TEXT = """[...document.querySelectorAll("svg text")].filter(text => {
    const box = text.getBBox(), frame = text.ownerSVGElement.viewBox.baseVal;
    const over = Math.max(box.x + box.width - frame.width, box.y + box.height - frame.height);
    return box.x < -1 || over > 1;
}).map(text => text.textContent)"""


@pytest.fixture
def show(page, tmp_path):  # noqa: F811
    def opened(result, table):
        write_results(tmp_path / "out", result, table)
        page.goto((tmp_path / "out/report.html").as_uri())
        return page

    return opened


def full_job(folder, clusters=3, width=2):
    facts = {
        "selection": candidates(clusters, (2, 3, 10)),
        "jaccard": [0.9] * clusters,
        "contributions": {"lab": ADDED},
    }
    result, table = job_of(folder, 200, clusters, width, **facts)
    return result, with_outcome(table)


def with_outcome(table, event="died", **described):
    count = len(table.values)
    outcome = {"days": 1000 + 50 * np.arange(count), event: np.arange(count) % 7 < 4}
    return replace(
        table, described=pl.DataFrame(outcome | described), survival=Survival("days", event)
    )


@pytest.mark.parametrize(("clusters", "width"), [(2, 4), (3, 1), (10, 40)])
def test_nothing_is_cut_off_in_a_wide_or_a_narrow_window(show, tmp_path, clusters, width):
    report = show(*full_job(tmp_path, clusters, width))
    assert report.inner_text("h1") == f"200 records fall into {clusters} clusters"
    for window in (1280, 360):
        report.set_viewport_size({"width": window, "height": 800})
        assert report.evaluate("document.documentElement.scrollWidth") <= window
        assert report.evaluate(CLIPPED_TEXT) == []


def test_every_figure_is_saved_as_valid_svg(show, tmp_path):
    result, table = full_job(tmp_path)
    report = show(result, with_outcome(table, a=["\x0b<&"] * 200))
    saved = []
    for button in report.get_by_role("button", name="Save as SVG").all():
        with report.expect_download() as download:
            button.click()
        root = ElementTree.parse(download.value.path()).getroot()
        assert root.tag == "{http://www.w3.org/2000/svg}svg"
        saved.append(download.value.suggested_filename.removesuffix(".svg"))
        report.wait_for_timeout(150)  # Chromium drops downloads past ten in one second.
    assert saved == [
        *("survival-1", "used-columns", "described-columns"),
        *("before-refinement", "after-refinement", "sizes", "partners"),
        *("selection", "selection-stability", "stability", "linkage", "convergence"),
    ]


def test_in_print_figures_stay_whole_and_buttons_go(show, tmp_path):
    report = show(*full_job(tmp_path))
    report.emulate_media(media="print")
    assert report.locator("button:visible").count() == 0
    breaks = report.eval_on_selector_all(
        "figure", "all => all.map(x => getComputedStyle(x).breakInside)"
    )
    assert set(breaks) == {"avoid"}


def test_markup_stays_text(show, tmp_path):
    rows, truth = blobs(90, 3, 1)
    table = table_of(tmp_path, "t", {"id": range(90), f"column{MARKUP}": rows[:, 0]})
    table = replace(
        with_outcome(table, f"event{MARKUP}", a=[f"level{MARKUP}"] * 90),
        notes=(ColumnNote("b", "text", "set aside", detail=f"cell{MARKUP}"),),
    )
    plan = {"purpose": f"purpose{MARKUP}", "analyst": f"analyst{MARKUP}"}
    sites = (f"site{MARKUP}", f"partner{MARKUP}")
    facts = {"contributions": {sites[1]: ADDED}, "warnings": [f"warning{MARKUP}"]}
    report = show(result_of(rows, truth, sites, plan=plan, **facts), table)
    text = report.text_content("main")
    for name in ("column", "level", "cell", "purpose", "analyst", "site", "partner", "warning"):
        assert name + MARKUP in text
    assert "Survival at" in text
    assert report.title().endswith(sites[0])
    assert report.locator("img").count() == 0
