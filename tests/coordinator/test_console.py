"""The console and the API page, in a real browser."""

from functools import partial

import pytest

from clearradius_coordinator import admin
from clearradius_shared.api import Role
from clearradius_shared.errors import Reason
from support.browser import browser, watched_page  # noqa: F401
from support.coordinator import envelope, failure, running

pytestmark = pytest.mark.services

MARKUP_SITE = "<img src=x onerror=alert(1)>"
MARKUP_PURPOSE = "=1+1 </title><script>alert('x')</script> {{ 7 * 7 }}"
SITES = ("St Mary's Hospital", "genomics-lab", MARKUP_SITE)


def populate(coordinator):
    """A finished, a failed, a running and a queued job."""
    jobs = {"finished": coordinator.submit(*SITES, purpose="Subtypes of type 2 diabetes")}
    coordinator.finish(jobs["finished"])
    jobs["failed"] = coordinator.submit(*SITES, purpose=MARKUP_PURPOSE)
    coordinator.member(MARKUP_SITE).post_failure(jobs["failed"].job, 0, failure(Reason.STUDY))
    jobs["running"] = plan = coordinator.submit(*SITES, purpose="Sepsis " + "phenotypes" * 12)
    coordinator.play(plan, range(6), partial(envelope, counts=(12_000, 11_000)))
    coordinator.member(SITES[0]).exchange(plan.job, 6, envelope(plan, 6, SITES[0]), 0)
    jobs["queued"] = coordinator.submit(*SITES[:2], purpose="Overlap", link_only=True)
    coordinator.member("never-started")
    coordinator.member("former-member")
    admin.revoke(coordinator.state, "former-member")
    return jobs


@pytest.fixture(scope="module")
def federation(tmp_path_factory):
    with running(tmp_path_factory.mktemp("console"), "https", max_running_jobs=1) as coordinator:
        yield coordinator, populate(coordinator)


@pytest.fixture
def page(browser):  # noqa: F811
    # The browser has not been told to trust the generated certificate.
    with watched_page(browser, ignore_https_errors=True) as opened:
        yield opened


def sign_in(page, coordinator, invite=None):
    page.goto(coordinator.url)
    page.fill("#invite", invite or coordinator.invite("olu", Role.OPERATOR))
    with page.expect_navigation():
        page.click("button.primary")


def test_the_overview_shows_sites_jobs_and_causes_as_text(page, federation):
    sign_in(page, federation[0])
    assert "3 of 4 sites online · 1 running · 1 queued" in page.inner_text(".lead")
    open_jobs, ended, sites = (page.inner_text(table) for table in ("#open", "#ended", "#sites"))
    assert f"Clustering, round 3: awaiting {MARKUP_SITE}, genomics-lab for " in open_jobs
    assert "Behind 1 earlier job for" in open_jobs
    assert MARKUP_PURPOSE in ended
    assert f"{MARKUP_SITE} {Reason.STUDY.sentence}." in ended
    assert "former-member\trevoked" in sites
    assert "never-started\toffline\tnever" in sites
    assert page.locator("img, script").count() == 0


def test_a_job_page_follows_the_rounds_by_itself(page, federation):
    coordinator, jobs = federation
    plan = jobs["running"]
    sign_in(page, coordinator)
    page.click(f"text={plan.job[:8]}")
    page.wait_for_url(f"**/{plan.job}")
    assert "genomics-lab awaited\tmain\t12,000\t11,000" in page.inner_text("#sites")
    coordinator.play(plan, [6])
    page.wait_for_selector("#situation:has-text('round 4')")


def test_no_page_overflows_a_narrow_window(page, federation):
    coordinator, jobs = federation
    page.set_viewport_size({"width": 360, "height": 700})
    sign_in(page, coordinator)
    for path in ("console/", *(f"console/jobs/{plan.job}" for plan in jobs.values()), "docs"):
        assert page.goto(f"{coordinator.url}/{path}").ok
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        assert page.locator("img, script").count() == 0


def test_signing_out_ends_the_session_and_the_invite_is_spent(page, federation):
    coordinator, _ = federation
    invite = coordinator.invite("olu", Role.OPERATOR)
    sign_in(page, coordinator, invite)
    (cookie,) = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Strict")
    with page.expect_navigation():
        page.click("text=Sign out")
    page.context.add_cookies([cookie])
    sign_in(page, coordinator, invite)
    assert "invite is unknown or was withdrawn" in page.inner_text("[role=alert]")
    assert ["401" in fault for fault in page.faults] == [True]
    page.faults.clear()


def test_the_api_page_lists_every_route_offline(page, federation):
    coordinator, _ = federation
    page.goto(f"{coordinator.url}/docs")
    text = page.inner_text("main")
    for path, operations in coordinator.app.openapi()["paths"].items():
        assert all(f"{method.upper()} {path}" in text for method in operations)
