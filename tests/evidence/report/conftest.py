import functools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

PROGRAMS = {
    "chromium": (
        "chromium",
        "chromium-browser",
        "google-chrome",
        "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    ),
    "firefox": ("firefox-esr", "firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"),
}


@pytest.fixture(scope="module")
def browser(pytestconfig):
    """Makes a new page, with Playwright's options, in the browser that `--browser` names."""
    name = pytestconfig.getoption("browser")
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    assert path, f"these tests need {name} on PATH"
    with sync_playwright() as playwright:
        if name == "chromium":
            yield playwright.chromium.launch(executable_path=path).new_page
            return

        # Stock Firefox is driven by WebDriver BiDi, which leaves these two options to its preferences.
        @functools.cache
        def firefox(scheme, has_scripts):
            preferences = {
                "layout.css.prefers-color-scheme.content-override": {"dark": 0, "light": 1}[scheme],
                "javascript.enabled": has_scripts,
            }
            return playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=preferences
            )

        def new_page(color_scheme="light", java_script_enabled=True, **options):
            return firefox(color_scheme, java_script_enabled).new_page(**options)

        yield new_page


@pytest.fixture
def show(browser):
    """Opens a file, or a URL. The test fails if the page raises, shows a dialog or asks for anything from elsewhere."""
    trouble, pages = [], []

    def open_page(file, place=None, **options):
        is_served = isinstance(file, str)
        url = file if is_served else file.as_uri()
        near = ("/".join(url.split("/")[:3]) + "/", "data:")
        pages.append(page := browser(offline=not is_served, **options))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(near) or trouble.append(request.url))
        page.goto(f"{url}#{place}" if place else url)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble
