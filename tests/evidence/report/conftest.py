import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    on_a_mac = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
    names = ("chromium", "chromium-browser", "google-chrome", on_a_mac)
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "these tests need Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    """Opens a page. The test fails if it raises, shows a dialog or asks for anything but a file."""
    trouble, pages = [], []

    def open_page(file, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url),
        )
        page.goto(file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
