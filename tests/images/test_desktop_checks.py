"""What `macrig image qualify` says of Mac OS's desktop, on the reference guest with one habit or another."""

import json
import re
import shlex

import pytest
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.images.screen_agreement import (
    has_appeared,
    has_same_words,
    menu_bar_problem,
    unexplained_change,
)
from macrig.machine.geometry import Box
from macrig.toolbox.places import MenuPlace
from macrig.ui.model import MenuView
from PIL import Image
from support.habits import with_habits, without_ocr

DESKTOP = ("memory", "windows", "menus", "dialogs", "typing", "clipboard", "application")
# A guest that is misread may not shut down either, which is not what these tests are about.
IMPATIENT = 'deadlines.scene = 5\nshutdown.route = "test"'


def qualify(user, habits, *flags, settings=""):
    result = user.macrig("image", "qualify", with_habits(user, habits, settings), "--json", *flags)
    checks = {check["name"]: check for check in json.loads(result.out)["checks"]}
    assert result.status == (not all(check["ok"] for check in checks.values())), result.text
    return checks


def failed(checks):
    return [name for name, check in checks.items() if not check["ok"]]


def noted(checks):
    return [name for name in DESKTOP if checks[name]["remedy"]]


# By habit: the check that fails, and a pattern for what it says.
WRONG_GUESSES = {
    "opaque-memory": ("memory", "no running Mac OS"),
    "misplaced-windows": ("windows", "and the screen does not"),
    "misplaced-menus": ("menus", "in their places the screen has"),
    "private-param-text": ("dialogs", "the screen says .*Mac OS ROM"),
    "qwertz": ("typing", "the Finder got 'qwzyam"),
    "private-windows": ("application", "where memory has no window"),
}


@pytest.mark.long
@pytest.mark.parametrize("habit", WRONG_GUESSES)
def test_a_wrong_guess_fails_its_check(user, habit):
    name, detail = WRONG_GUESSES[habit]
    remedy = "U.S. layout" if name == "typing" else "read_desktop = false"
    checks = qualify(user, habit, settings=IMPATIENT)
    assert failed(checks) == [name], checks
    assert re.search(detail, checks[name]["detail"]) and remedy in checks[name]["remedy"]
    command = shlex.split(re.search("macrig (memory read .*)", checks[name]["remedy"])[1])
    if habit != "opaque-memory":
        front = "Notes" if name == "application" else "Finder"
        assert json.loads(user.macrig(*command, "--json").out)["application"] == front
    assert not list(user.path.rglob("*.capture"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("habits", "notes", "lit"),
    [
        ("german classic-heaps stale-application-menu no-desktop-key", [], "in memory and on the screen"),
        (
            "private-clipboard still-menu-disable unmeasured-menus unlit-desktop",
            ["clipboard"],
            "on the screen",
        ),
        (
            "appearance-dialogs no-page-map self-ticking-application-menu",
            ["memory", "dialogs", "application"],
            "the screen",
        ),
    ],
)
def test_what_macrig_can_work_round_passes_with_a_note_of_any_lack(user, habits, notes, lit):
    checks = qualify(user, habits, "--application=Controls")
    assert (failed(checks), noted(checks)) == ([], notes), checks
    assert checks["menus"]["detail"].endswith(lit)
    assert re.match(
        r"Controls is launched, goes to the back.* pop-up \(1\), list \(1\)", checks["application"]["detail"]
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("habit", "name", "detail"),
    [("misplaced-menus", "menus", "did not open"), ("private-param-text", "dialogs", "lacks a name")],
    ids=["menus", "names"],
)
def test_a_wrong_guess_is_found_without_ocr_too(user, habit, name, detail):
    without_ocr(user)
    checks = qualify(user, habit, settings=IMPATIENT)
    assert failed(checks) == [name] and detail in checks[name]["detail"], checks


@pytest.mark.long
def test_a_program_that_begins_with_an_alert_is_no_failure_and_nor_is_having_no_ocr(user):
    without_ocr(user)
    program = ClassicFile(b'\\ Test\n: main s" Please register." alert ;', type="APPL", creator="SAYS")
    (user.path / "Says.bin").write_bytes(macbinary.encode("Says", program))
    checks = qualify(
        user, "", "--application=Says", settings='[[install]]\nfile = "../Says.bin"\nto = "Says"'
    )
    assert not failed(checks) and checks["leaves clean volumes"]["ok"], checks
    assert (
        "Please register." in checks["application"]["detail"]
        and "not tried" in checks["application"]["remedy"]
    )
    assert "extra `ocr`" in checks["text"]["remedy"]


@pytest.mark.long
def test_a_disk_whose_memory_is_not_to_be_read_works_by_its_screen(user):
    checks = qualify(user, "misplaced-menus", settings="machine.read_desktop = false")
    assert not failed(checks) and "windows" not in checks and checks["leaves clean volumes"]["ok"]
    assert "vm.launch cannot be used" in checks["memory"]["remedy"]


@pytest.mark.long
def test_a_wrong_application_is_not_blamed_on_the_disk(user):
    user.macrig("image", "qualify", "reference", "--offline", "--application=Notes").refused(2, "--offline")
    check = qualify(user, "", "--application=Applications:Ntoes")["application"]
    assert not check["ok"] and "nearest name is 'Notes'" in check["detail"]
    assert check["remedy"].startswith("Give --application")


def screen(*windows):
    picture = Image.new("RGB", (800, 600), "navy")
    for window in windows:
        picture.paste("silver", window)
    return picture


WINDOW = Box(100, 100, 400, 300)


@pytest.mark.parametrize(
    ("frame", "is_right"),
    [
        (WINDOW, True),
        (WINDOW.moved(0, 20), False),
        (WINDOW.grown(8, 8), False),
        (WINDOW.grown(-8, -8), False),
    ],
)
def test_a_window_has_appeared_only_within_its_own_edges(frame, is_right):
    assert has_appeared(frame, screen(), screen(WINDOW)) == is_right
    assert not has_appeared(frame, screen(), screen())


def test_a_window_that_memory_lacks_is_found_and_a_selected_icon_is_not():
    icon, other = Box(700, 40, 780, 90), Box(450, 300, 650, 400)
    assert unexplained_change([WINDOW], screen(), screen(WINDOW, icon, Box(0, 0, 800, 20))) is None
    assert unexplained_change([WINDOW], screen(), screen(WINDOW, other)) == other


def test_a_misread_letter_is_forgiven_and_a_missing_name_is_not():
    said = "The document “{}” could not be opened, because its program was not found."
    assert has_same_words(said.format("Mac OS ROM"), said.format("Mac 0S ROM").replace(" was", "was"))
    assert not has_same_words(said.format(""), said.format("Mac OS ROM"))
    assert not has_same_words("The disk is locked.", "A file is missing.")


def test_the_menu_bar_is_compared_title_by_title():
    titles = ["Apple", "File", "Edit", "View", "Special"]
    menus = [MenuView(title, handle=MenuPlace(at, (at, at + 1), 0, 0)) for at, title in enumerate(titles)]
    assert menu_bar_problem(menus, lambda box: titles[box.left].replace("V", "Y")) is None
    assert "the screen has ['Apple', 'File'," in menu_bar_problem(menus, lambda box: titles[box.left - 1])
    assert menu_bar_problem(menus[:1], lambda box: "")
