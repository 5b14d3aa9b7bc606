"""Acts that were planned on a reading that is no longer true, on the reference guest in QEMU."""

import re

import pytest
from macrig import GuestError, InputError, expect
from macrig.toolbox.backend import MemoryBackend
from macrig.ui.backend import Action, TryAgain
from support.habits import open_with_habits

pytestmark = pytest.mark.long
on_a_plain_disk = pytest.mark.macrig(image="reference-plain")


class Stale:
    """Plans acts on the program Controls as it is now, to be tried after it has changed."""

    def __init__(self, vm):
        self.vm, self.backend = vm, MemoryBackend(vm._machine)
        self.app = vm.launch("Applications:Controls")
        self.main, self.notice = self.app.window("Controls"), self.app.window(re.compile("^Notice"))
        expect(self.notice).to_be_visible()

    def view(self):
        return next(app for app in self.backend.reader.snapshot(30).apps if app.front)

    def plan(self, verb, title, **more):
        view = self.view()
        [(window, element)] = ((w, e) for w in view.windows for e in w.elements if e.title == title)
        return Action(verb, view, window, element, **more)

    def logged(self, pattern):
        return re.findall(f"guest: ({pattern})", (self.vm.evidence / "serial.log").read_text("latin-1"))

    def refuses(self, action, reason, *, never="mouse down"):
        before = self.logged(never)
        with pytest.raises(TryAgain, match=reason):
            self.backend.perform(action, None, 5)
        assert self.logged(never) == before


@on_a_plain_disk
def test_no_click_goes_to_what_is_covered_or_has_changed(vm):
    stale = Stale(vm)
    stale.refuses(stale.plan("press", "Count"), "another window covers")

    toggle = stale.plan("toggle", "Allow")
    stale.main.checkbox("Allow").check()
    stale.refuses(toggle, "'Allow' has changed")

    toggle = stale.plan("toggle", "Allow")
    stale.main.move_to((10, 30))
    stale.refuses(toggle, "has gone or moved")

    stale.notice.move_to((280, 380))
    stale.refuses(stale.plan("toggle", "Allow"), "is not the active window")
    assert stale.logged("mouse down")


@on_a_plain_disk
def test_no_key_goes_to_another_program(vm):
    stale = Stale(vm)
    view = stale.view()
    vm.application("Finder").press_key("command-option-w")
    for verb, text in (("type", "m"), ("key", "command-o")):
        stale.refuses(Action(verb, view, text=text), "Controls is no longer in front", never="Finder opened")


@on_a_plain_disk
def test_an_item_that_is_disabled_as_its_menu_opens_is_not_chosen(vm):
    stale = Stale(vm)
    stale.main.checkbox("Allow").check()
    expect(stale.app.menu_item("Options", "Proceed")).to_be_enabled()
    stale.main.checkbox("Allow").uncheck()
    options = (view := stale.view()).menus[2]
    assert options.items[0].enabled  # The program updates it only at a click in the menu bar.
    choose = Action("choose", view, element=options.items[0], menu=options)
    stale.refuses(choose, "'Proceed' is disabled", never="chose .*")
    assert stale.backend.reader.low_memory().lit_menu == 0


@on_a_plain_disk
def test_what_cannot_be_done_says_why_and_changes_nothing(vm):
    window = Stale(vm).main
    box = window.box
    with pytest.raises(GuestError, match="title bar must stay on the desktop"):
        window.move_to((100, -50))
    with pytest.raises(GuestError, match="would be off the screen"):
        window.resize(2000, 300)
    with pytest.raises(InputError, match="its dialog takes that key itself"):
        window.field("Name").fill("a\tb")
    assert (window.box, window.field("Name").text) == (box, "one two three")


def test_text_that_only_the_screen_has_can_be_found_but_never_missed(user):
    with open_with_habits(user, "appearance-dialogs") as vm:
        welcome = vm.launch("Applications:Notes").window("Welcome")
        expect(welcome).to_contain_text("a small text editor")
        with pytest.raises(AssertionError, match="its text is unknown"):
            expect(welcome).not_to_contain_text("zucchini", timeout=1)

        stale = Stale(vm)
        stale.notice.button("Count").press()
        expect(stale.notice.label("Count: 1")).to_be_visible()
        with pytest.raises(AssertionError, match="Count: 1"):
            expect(stale.notice.label("Count: 0")).to_be_visible(timeout=1)
