"""The viewer in a real Chromium, opened from a file at a phone's width. Every test also checks that the page
asked for nothing but itself, and logged nothing."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from scfe.notice_api import write_viewer
from tests.support.notices import CODE

PHONE = {"width": 320, "height": 640}


class Viewer:
    def __init__(self, page, url):
        self.page, self.url, self.requests, self.logged = page, url, [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("console", lambda message: self.logged.append(message.text))
        page.on("pageerror", lambda error: self.logged.append(error.message))
        page.set_default_timeout(10_000)
        page.goto(url)

    def choose(self, file):
        self.page.set_input_files("#file", {"name": "a.notice", "mimeType": "text/plain", "buffer": file})

    def open(self, file, code=CODE):
        """The letter's text, or the problem's."""
        self.choose(file)
        self.page.fill("#code", code)
        self.page.press("#code", "Enter")
        shown = self.page.locator("#letter:visible, #problem:visible")
        return shown.inner_text().replace("\N{NO-BREAK SPACE}", " ")


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    write_viewer(file := tmp_path_factory.mktemp("viewer") / "viewer.html")
    return file.as_uri()


@pytest.fixture(scope="session")
def phone(browser):
    return browser.new_context(
        viewport=PHONE, is_mobile=True, locale="en-US", timezone_id="America/Los_Angeles"
    )


@pytest.fixture
def viewer(phone, url):
    with phone.new_page() as page:
        yield (opened := Viewer(page, url))
    assert (opened.requests, opened.logged) == ([url], [])
