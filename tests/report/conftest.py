from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright
from support import need

# Chromium is to ask nobody for updates.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def browse():
    """Opens a tab. Whatever it logs, throws or asks for outside `home` fails the test."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"), args=QUIET)

        @contextmanager
        def tab(url, home, **keys):
            page, problems = browser.new_page(**keys), []
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", problems.append)
            page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
            # Leaving a page aborts what it is still loading.
            page.on("requestfailed", lambda r: r.failure == "net::ERR_ABORTED" or problems.append(r.url))
            page.on("request", lambda r: r.url.startswith((home, "data:", "blob:")) or problems.append(r.url))
            page.goto(url)
            yield page
            assert problems == []

        yield tab
        browser.close()
