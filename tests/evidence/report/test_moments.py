"""Whether a real run's pictures show the moment that they name, and what macrig saw, in a real browser."""

import os
from pathlib import Path
from types import SimpleNamespace
from unittest import mock
from urllib.parse import quote, unquote

import pytest
from macrig.base.waiting import Deadline
from macrig.machine.alert_frames import find_alert
from macrig.toolbox.signs import OutsideSigns
from macrig.ui.model import Snapshot
from PIL import Image
from playwright.sync_api import expect
from support.projects import UserProject

TESTS = """
    @pytest.fixture
    def app(vm):
        return (vm if os.environ["THROUGH"] == "vm" else vm.now).launch("Applications:Notes")

    def test_crash(app):
        app.menu("Debug", "Crash")
        app.menu("File", "New")

    def test_title(app):
        app.menu("Edit", "Preferences…")
        macrig.expect(window := app.window("Preferences")).to_be_visible()
        try:
            window.checkbox("Wrap lines").check(timeout=0.5)
        finally:
            window.button("Cancel").press()

    def test_alert(app):
        app.menu("Debug", "Crash After Alert…")
"""


@pytest.fixture(scope="module", params=["vm", pytest.param("now", marks=pytest.mark.long)])
def run(request, tmp_path_factory, forks):
    user = UserProject(tmp_path_factory.mktemp("moments"), Path(os.environ["MACRIG_CACHE"]))
    user.environment["THROUGH"] = request.param
    result = user.tests(TESTS).pytest()
    causes = [(rung["failure"] or {}).get("category") for rung in result.rungs.values()]
    assert causes == ["crashed", "not-found", "unseen-alert"], result.text
    return result


@pytest.fixture
def opened(show, run):
    return lambda name, step="": show(run.folder / "index.html", place=f"rung={quote(name)}&step={step}")


@pytest.fixture
def picture(run):
    def load(page, caption):
        source = page.locator(".rung[open]").get_by_role("img", name=caption).first.get_attribute("src")
        return Image.open(run.folder / unquote(source)).convert("RGB")

    return load


def has_writing(screen, box):
    """Whether the middle of a box is light, as a window is and the desktop is not, with some black on it."""
    left, top, right, bottom = box
    shades = screen.crop((left + 8, top + 24, right - 8, bottom - 8)).convert("L").histogram()
    return sum(shades[190:]) > sum(shades) * 0.6 and sum(shades[:40]) > 200


def window_box(run, test, title):
    return next(seen["part"]["box"] for seen in run.events("seen", test) if seen["part"]["title"] == title)


def test_a_crash_is_shown_with_its_alert(run, opened, picture):
    page = opened("test_crash")
    for caption in ("The screen when it failed", "After", "The crash"):
        screen = picture(page, caption)
        assert (alert := find_alert(screen)) and has_writing(screen, alert.box), caption
    # macrig's own clicks, which bring the Finder forward and dismiss the alert, are no part of the step.
    assert all(
        target["point"][0] < 300 for target in run.events("step-target", "test_crash") if target["number"] > 1
    )


def test_an_alert_that_the_test_left_is_shown_though_macrig_cleared_it(opened, picture):
    screen = picture(opened("test_alert"), "The screen when it failed")
    assert (alert := find_alert(screen)) and has_writing(screen, alert.box)


@pytest.mark.long
def test_a_program_is_drawn_after_its_launch_and_before_the_next_step(run, opened, picture):
    left, top, *_ = window_box(run, "test_crash", "Welcome")
    icon = (left + 8, top + 28, left + 60, top + 72)
    drawn = picture(opened("test_title"), "The screen when it failed").crop(icon)
    assert len(drawn.getcolors()) > 2
    assert picture(opened("test_crash", 1), "After").crop(icon) == drawn
    assert picture(opened("test_crash", 2), "Before").crop(icon) == drawn


def test_a_wrong_title_can_be_put_right_from_the_page_although_the_test_tidied_up(run, opened, picture):
    page = opened("test_title")
    expect(page.locator(".step[aria-current]")).to_contain_text("Wrap lines")
    assert has_writing(
        picture(page, "The screen when it failed"), window_box(run, "test_title", "Preferences")
    )
    row = page.locator(".seen li:not(.inside)", has_text="check box")
    expect(row.locator("code")).to_have_text("app.window('Preferences').checkbox('Wrap')")
    expect(page.locator(".seen .mark").first).to_be_visible()
    row.hover()
    inner, outer = page.locator(".mark.lit").bounding_box(), page.locator(".seen .frame").bounding_box()
    things = [thing for seen in run.events("seen", "test_title") for thing in seen["part"]["inside"]]
    box = next(thing["box"] for thing in things if thing.get("title") == "Wrap")
    assert [(inner[axis] - outer[axis]) * 800 / outer["width"] for axis in "xy"] == pytest.approx(
        box[:2], abs=2
    )

    page.locator(".seen .menu > summary", has_text="Edit").click()
    expect(page.locator(".menu code", has_text="Preferences")).to_have_text(
        "app.menu_item('Edit', 'Preferences…')"
    )
    assert page.locator(".mark.lit").bounding_box()["height"] == pytest.approx(
        20 * outer["width"] / 800, abs=1
    )


def test_the_picture_of_an_alert_waits_for_its_pixels(run):
    """A real guest is late only when the computer is busy, so the run's own pictures are played back."""
    (failure,) = run.events("failure", "test_crash")
    drawn = Image.open(run.folder / "test_crash" / failure["screenshot"]).convert("RGB")
    bare, empty = Image.new("RGB", drawn.size), drawn.copy()
    empty.paste("#dddddd", find_alert(drawn).box.grown(-8, -8))
    screens = iter([bare, bare, empty, drawn, drawn])
    signs = OutsideSigns(lambda: SimpleNamespace(deadline=Deadline, qemu=mock.Mock()), is_mac_os=True)
    with (
        mock.patch.object(signs, "desktop", return_value=Snapshot()),
        mock.patch("macrig.toolbox.signs.capture", lambda _: next(screens)),
    ):
        signs.await_drawing()
    assert list(screens) == []
