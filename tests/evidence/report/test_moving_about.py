"""Links, Back, the arrow keys, and Next and Previous, in a real browser."""

import functools
import shlex
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect
from support.runs import Staged, make_run, step, step_end

PHONE = {"width": 390, "height": 700}


@pytest.fixture
def report(tmp_path):
    events = [
        event
        for number in (1, 2, 3)
        for event in (step(number, f"act{number}()", screen="001-screen.png"), step_end(number))
    ]
    failing = Staged("a", "failed", events=[*events, ("failed-at", {"number": 2})], picture=True)
    others = (Staged(f"other-{number}") for number in range(20))
    return make_run(tmp_path / "reports/night5", failing, *others, root=str(tmp_path)) / "index.html"


def chosen(page):
    return page.locator(".step[aria-current]")


@pytest.mark.parametrize(
    ("link", "goal"), [(".first h2 a", ".rung[open] > summary"), (".at a", ".step.failed")]
)
def test_a_link_works_the_second_time(show, report, link, goal):
    page = show(report, viewport={"width": 1000, "height": 400})
    for _ in range(2):
        page.evaluate("scrollTo(0, 0)")
        expect(page.locator(goal)).not_to_be_in_viewport()
        page.locator(link).first.click()
        expect(page.locator(goal)).to_be_in_viewport()


def test_back_closes_an_enlarged_picture_and_does_no_more(show, report):
    page = show(report)
    page.locator(".first h2 a").click()
    page.locator(".panel img").click()
    expect(page.locator("dialog")).to_be_visible()
    page.evaluate("history.back()")
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.locator(".rung[open]")).to_have_count(1)

    # A picture that was closed by its button leaves nothing behind for Back to undo.
    page.locator(".panel img").click()
    page.get_by_role("button", name="Close").click()
    page.wait_for_function("() => !history.state")
    page.evaluate("history.back()")
    expect(page.locator(".rung[open]")).to_have_count(0)


def test_the_arrow_keys_walk_the_steps_after_a_click_on_any_text(show, report):
    page = show(report)
    page.locator(".rung > summary").first.click()
    for text in (".panel dt", ".rung[open] .cause", ".rung[open] .failure pre", "h1"):
        page.locator(text).first.click()
        page.keyboard.press("ArrowDown")
        expect(chosen(page)).to_contain_text("act3")
        page.keyboard.press("ArrowLeft")
        expect(chosen(page)).to_contain_text("act2")

    # They are left to a field, and to a reader who has scrolled past the steps.
    page.get_by_label("Filter the tests").press("ArrowLeft")
    page.get_by_text("Provenance").click()
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    page.keyboard.press("ArrowDown")
    assert "act2" in chosen(page).inner_text()


def test_on_a_phone_all_steps_are_in_sight_and_buttons_walk_them(show, report):
    page = show(report, viewport=PHONE)
    page.locator(".at a").click()
    for row in page.locator(".step").all():
        expect(row).to_be_in_viewport()
    buttons = page.get_by_role("navigation", name="Steps")
    for button, number in (("Next", 3), ("Previous", 2), ("Previous", 1)):
        buttons.get_by_text(button).click()
        expect(chosen(page)).to_contain_text(f"act{number}")
        expect(buttons).to_contain_text(f"{number} of 3")
    expect(buttons.get_by_text("Previous")).to_be_disabled()
    page.reload()
    expect(chosen(page)).to_contain_text("act1")


@pytest.mark.long
@pytest.mark.parametrize("served", [".", "reports", "reports/night5"])
def test_a_served_page_names_the_place_of_its_run(show, report, tmp_path, served):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            page = show(f"http://127.0.0.1:{server.server_port}/{report.relative_to(tmp_path / served)}")
            command = page.locator(".command code").inner_text()
        finally:
            server.shutdown()
    assert shlex.split(command) == ["macrig", "reproduce", "reports/night5", "a"]
