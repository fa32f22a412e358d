"""Headless Chromium that fails the test on a console error or a request to the outside.

Import the `browser` and `page` fixtures, and mark the test `services`.
"""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program)
        yield launched
        launched.close()


@contextmanager
def watched_page(browser, **options):
    """A page in a fresh context. `page.faults` lists what will fail the test."""
    context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options})
    page = context.new_page()
    page.faults = faults = []

    def keep_inside(route):
        url = urlsplit(route.request.url)
        if url.scheme in ("file", "data", "blob") or url.hostname == "127.0.0.1":
            route.continue_()
        else:
            faults.append(f"outside request: {route.request.url}")
            route.abort()

    def on_dialog(dialog):
        faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    context.route("**/*", keep_inside)
    page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", on_dialog)
    try:
        yield page
    finally:
        context.close()
    assert not faults, faults


@pytest.fixture
def page(browser):
    with watched_page(browser) as opened:
        yield opened
