"""Trying macrig's reading of Mac OS's memory on one machine, against its screen and by input.

Each `try_` method returns what works, or raises `GuestError` with what does not. They use only what every Mac OS 9
has, in any language, and they change the disk, so they are for a machine whose disk is thrown away.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from PIL import Image

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.waiting import Deadline
from macrig.images.boot_disk import BootDisk, boot_disk_of
from macrig.images.screen_agreement import (
    ReadText,
    has_appeared,
    has_same_words,
    is_alike,
    menu_bar_problem,
    unexplained_change,
)
from macrig.machine.geometry import Box, Point
from macrig.machine.memory import Sample
from macrig.machine.screen import camera_of, capture
from macrig.rig.mac import Mac
from macrig.rig.vm import VM
from macrig.toolbox import finder, menu_acts
from macrig.toolbox.hands import Hands, place_of
from macrig.ui.desktop import ways_out
from macrig.ui.model import FINDER, AppView, WindowView

if TYPE_CHECKING:
    from macrig.machine.text.reader import Reader

T = TypeVar("T")

_SECONDS, _ANSWER_SECONDS = 30.0, 5.0
_DRAWING_TICKS = 15
# The letters that other layouts move, Shift, Option and two dead keys, in more keys than Mac OS can queue.
_TYPED = "qwyzam;1 Q?é ü ß… 0123456789"
_EMPTY_QUOTES = re.compile(r'“”|„“|«\s*»|""')


class Finding(NamedTuple):
    works: str
    lack: str = ""
    """What tests must do without on this disk."""


class DesktopTrial:
    def __init__(self, mac: Mac, vm: VM) -> None:
        self._mac = mac
        self._vm = vm
        self._seconds = min(_SECONDS, mac.setup.profile.settings.deadlines.scene)

    @cached_property
    def disk(self) -> BootDisk:
        return boot_disk_of(self._mac)

    @cached_property
    def ocr(self) -> "Reader | None":
        try:
            return camera_of(self._mac.machine).reader
        except InputError:
            return None

    def try_memory(self) -> Finding:
        hands = self._hands()
        if why := hands.reader.snapshot(min(self._seconds, _ANSWER_SECONDS), programs_only=True).unread:
            raise _wrong(why)
        menu_acts.bring_forward(hands, AppView(FINDER))
        if problem := (front := self._finder()).menus_unread:
            raise _wrong(f"the Finder is in front, and {problem}")
        names = ", ".join(app.name for app in hands.desktop().apps)
        works = f"macrig sees what is running ({names}), and the Finder's {len(front.menus)} menus"
        page_map = hands.reader.memory.space().page_map
        if page_map.frame(Sample(hands.machine.memory), 0, _ANSWER_SECONDS) is None:
            return Finding(
                works,
                "Mac OS's page map was not found, so a program that has been idle may be unreadable. "
                "If tests say so, turn virtual memory off in the Memory control panel.",
            )
        return Finding(works)

    def try_windows(self) -> Finding:
        hands, name = self._hands(), self.disk.name
        before = self._bare_desktop(hands)
        place = place_of(self._open_folder(hands, name))
        if not hands.until(lambda: has_appeared(Box(*place.frame), before, capture(hands.machine))):
            raise _wrong(f"memory puts the window {name!r} at {tuple(place.frame)}, and the screen does not")
        title_bar = Box(*place.frame)._replace(bottom=place.content[1])
        if (read := self._screen_text()) and not is_alike(name, shown := read(title_bar)):
            raise _wrong(f"memory calls the disk's window {name!r}, and its title bar says {shown!r}")

        window = self._vm.application(FINDER).window(name)
        left, top, *_ = window.box
        window.move_to((left + 12, top + 12), self._seconds)
        window.close(self._seconds)
        return Finding("the disk opens by its name, and its window is where memory says, moves and closes")

    def try_menus(self) -> Finding:
        hands, menus = self._hands(), self._finder().menus
        if (read := self._screen_text()) and (problem := menu_bar_problem(menus, read)):
            raise _wrong(problem)
        # Special is the last menu before Help, and its last item is Shut Down, which is always enabled.
        if not (own := [menu for menu in menus if menu.handle.id > 0 and menu.items]):
            raise _wrong("memory holds no items for the Finder's menus")
        menu, item = own[-1], own[-1].items[-1]
        seen = menu_acts.try_item(hands, lambda: self._finder().menus[menus.index(menu)], item)
        path = f"{menu.title} > {item.title.strip()}"
        if seen.lit not in (None, item.number):
            raise _wrong(f"memory says that the pointer is on {path}, and the screen lit item {seen.lit}")
        ways = ["in memory"] * seen.is_in_memory + ["on the screen"] * bool(seen.lit)
        return Finding(f"the pointer finds {path}, which is seen to be lit {' and '.join(ways)}")

    def try_dialogs(self) -> Finding:
        """Open the file that Mac OS starts from. No application can, so the Finder puts up an alert."""
        hands = self._hands()
        if not self.disk.rom:
            return Finding("not tried", "The System Folder has no Mac OS ROM, whose opening gives an alert.")
        finder.open_item(hands, self.disk.rom)
        view = self._await(
            lambda: next((w for w in self._finder().dialogs if not place_of(w).needs_drawing), None),
            f"{self.disk.rom!r} was opened, and memory shows no alert about it",
        )
        hands.reach(Point(*hands.screen[:2]))  # The arrow would hide letters.
        hands.wait_ticks(_DRAWING_TICKS)
        if view.unread or not (buttons := ways_out(view)):
            hands.press("escape")
            raise _wrong(f"the Finder shows {view.summary()}, and {view.unread or 'no button to end it'}")
        read = self._screen_text()
        self._mac.screenshot("alert")
        self._vm.application(FINDER).dialog(self._seconds).press(buttons[0].title)
        for label in (each for each in view.elements if each.kind == "label" and not each.text_doubt):
            if read and label.box and not has_same_words(label.text, shown := read(Box(*label.box))):
                raise _wrong(
                    f"memory says that the alert reads {label.text!r}, and the screen says {shown!r}"
                )
            if _EMPTY_QUOTES.search(label.text):
                raise _wrong(f"memory says that the alert reads {label.text!r}, which lacks a name")
        if view.text_doubt:
            return Finding(
                f"an alert's button works. Its text is not in memory: {view.text_doubt}",
                "Such text is read by OCR, with the extra `ocr`. A test can expect it, but not its absence.",
            )
        return Finding("an alert's text is read, and its button works")

    def try_typing(self) -> Finding:
        """Make a folder, and see the name that it is given as the title of its window."""
        self._open_folder(hands := self._hands(), self.disk.name)
        hands.press("command-n")
        hands.type(f"{_TYPED}\n")
        hands.press("command-o")
        window = self._await(
            lambda: now if (now := self._active()) and now.title != self.disk.name else None,
            "a new folder did not open",
        )
        if window.title != _TYPED:
            raise _wrong(f"macrig typed {_TYPED!r}, and the Finder got {window.title!r}")
        return Finding("letters, signs and accents arrive as they were typed")

    def try_clipboard(self) -> Finding:
        """Copy the disk's icon, which puts its name on the clipboard."""
        hands, name = self._hands(), self.disk.name
        self._open_folder(hands, name)  # Its icon stays selected once its window has closed.
        self._close_folders(hands)
        hands.press("command-c")
        if not hands.until(lambda: self._vm.clipboard.text.strip() == name):
            raise _wrong(f"the Finder copied {name!r}, and vm.clipboard.text is {self._vm.clipboard.text!r}")
        return Finding("vm.clipboard has what the Finder copied")

    def try_application(self, path: str) -> Finding:
        """Launch a program, go to the Finder and back, and quit it."""
        before = self._bare_desktop(self._hands())
        app = self._vm.launch(path)
        front = self._compare_front(app.name, before)
        if dialogs := [dialog for dialog in front.dialogs if not place_of(dialog).has_close_box]:
            app.dialog()
            return Finding(
                f"{app.name} is launched, and shows {dialogs[0].summary()}",
                "Since it begins with a dialog, going to the Finder and quitting were not tried.",
            )
        self._close_folders(self._hands())
        self._compare_front(FINDER, before)
        self._compare_front(app.name, before)
        if not app.quit(self._seconds):
            raise _wrong(f"{app.name} was asked to quit, and asked a question instead")
        works = f"{app.name} is launched, goes to the back and to the front, and quits"
        return Finding(f"{works}. {_census(front)}", _unread_controls(front))

    def _compare_front(self, name: str, bare_desktop: Image.Image) -> AppView:
        """Bring a program forward, and compare its menu bar and everyone's windows with the screen."""
        menu_acts.bring_forward(hands := self._hands(), AppView(name))
        hands.wait_ticks(2 * _DRAWING_TICKS)

        def problem() -> str | None:
            front, read = hands.front(AppView(name)), self._screen_text()
            frames = [
                Box(*place.frame)
                for app in hands.desktop().apps
                for place in map(place_of, app.windows)
                if app.name != FINDER or place.frame != place.content  # That is the desktop.
            ]
            if box := unexplained_change(frames, bare_desktop, capture(hands.machine)):
                return f"the screen shows something at {tuple(box)}, where memory has no window"
            unread = (f"it shows {window}, and {window.unread}" for window in front.windows if window.unread)
            return next(unread, None) or front.menus_unread or (read and menu_bar_problem(front.menus, read))

        # A program that is still starting may be between two windows.
        if not hands.until(lambda: not problem(), min(self._seconds, _ANSWER_SECONDS)) and (why := problem()):
            raise _wrong(f"with {name} in front, {why}")
        return hands.front(AppView(name))

    def _hands(self) -> Hands:
        return Hands(self._mac.machine, "the check", Deadline(self._seconds))

    def _finder(self) -> AppView:
        return self._hands().front(AppView(FINDER))

    def _active(self) -> WindowView | None:
        """Return the Finder's active folder window, once that has been drawn."""
        places = ((window, place_of(window)) for window in self._finder().windows)
        return next(
            (w for w, at in places if at.is_active and at.has_close_box and not at.needs_drawing), None
        )

    def _await(self, look: Callable[[], T | None], problem: str) -> T:
        if not (found := self._hands().until(look, self._seconds)):
            raise GuestError(
                f"{problem}. The Finder shows {self._finder().summary()}", category=Category.NOT_FOUND
            )
        return found

    def _open_folder(self, hands: Hands, name: str) -> WindowView:
        self._close_folders(hands)
        finder.open_item(hands, name)
        return self._await(
            lambda: window if (window := self._active()) and window.title == name else None,
            f"{name!r} was typed and opened, and memory shows no window of that name",
        )

    def _close_folders(self, hands: Hands) -> None:
        menu_acts.bring_forward(hands, AppView(FINDER))
        hands.press("command-option-w")
        hands.until(lambda: not self._active())

    def _bare_desktop(self, hands: Hands) -> Image.Image:
        """Close the Finder's windows, put the pointer out of the way, and return the screen."""
        self._close_folders(hands)
        hands.reach(Point(hands.screen.center.x, hands.screen.bottom - 20))
        hands.wait_ticks(_DRAWING_TICKS)
        return capture(hands.machine)

    def _screen_text(self) -> ReadText | None:
        """Return a reader of the screen as it is now, or None without the extra `ocr`."""
        if (ocr := self.ocr) is None:
            return None
        screen = capture(self._mac.machine)
        whole = Box(0, 0, *screen.size)
        return lambda box: " ".join(line.text for line in ocr.read(screen, box.clipped(whole)))


def _census(app: AppView) -> str:
    kinds = Counter(element.kind for window in app.windows for element in window.elements)
    counts = ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common())
    return f"It showed {len(app.windows)} window{'s' * (len(app.windows) != 1)}, holding: {counts or 'no control'}"


def _unread_controls(app: AppView) -> str:
    """Return a line for each reason why some control's items or text cannot be read."""
    places = {
        why: f"A {element.kind} in {window}"
        for window in app.windows
        for element in window.elements
        if (why := element.choices_unread or element.text_doubt)
    }
    return "\n".join(f"{place} is not wholly readable: {why}." for why, place in places.items())


def _wrong(problem: str) -> GuestError:
    return GuestError(problem, category=Category.CANNOT_TELL)
