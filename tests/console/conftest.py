import shutil

import pytest

from tests.console.site import Site
from tests.support.needs import lacking


@pytest.fixture
def site(tmp_path):
    """Not yet served."""
    with Site(tmp_path) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        lacking("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
