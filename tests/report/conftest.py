"""Fixtures for the tests of reports."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from support import need

from kerncost.report.site.charts import pictures

# Chromium is to ask nobody for updates.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def browse():
    """Gives a function that opens a tab. Whatever that logs, throws or asks for outside `home` fails the test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET)

        @contextmanager
        def tab(url, home, **keys):
            page = browser.new_page(**keys)
            problems = []

            def on_request(request):
                if not request.url.startswith((home, "data:", "blob:")):
                    problems.append(request.url)

            def on_failed_request(request):
                # Leaving a page aborts what it is still loading.
                if request.failure != "net::ERR_ABORTED":
                    problems.append(request.url)

            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", problems.append)
            page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
            page.on("requestfailed", on_failed_request)
            page.on("request", on_request)
            page.goto(url)
            yield page
            assert problems == []

        yield tab
        browser.close()


@pytest.fixture
def no_bundle(monkeypatch):
    """Bundling Vega takes seconds, and only a browser needs it."""
    monkeypatch.setattr(pictures, "vega_script", str)
