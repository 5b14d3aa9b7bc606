"""Trying macrig's reading of Mac OS's memory on one machine, against its screen and by input.

Each `try_` method returns what works, or raises `GuestError` with what does not. They use only what every Mac OS 9
has, in any language, and they change the disk, so they are for a machine whose disk is thrown away.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.waiting import Deadline
from macrig.images.boot_disk import BootDisk, boot_disk_of
from macrig.images.screen_agreement import ReadText, has_appeared, is_alike, menu_bar_problem
from macrig.machine.geometry import Box, Point
from macrig.machine.memory import Sample
from macrig.machine.screen import camera_of, capture
from macrig.rig.mac import Mac
from macrig.rig.vm import VM
from macrig.toolbox import finder, menu_acts
from macrig.toolbox.hands import Hands, place_of
from macrig.ui.desktop import ways_out
from macrig.ui.model import FINDER, AppView, WindowView

T = TypeVar("T")

_SECONDS, _ANSWER_SECONDS = 30.0, 5.0
# The letters that other layouts move, with Shift, Option and two dead keys.
_TYPED = "qwyzam;1 Q?é ü ß…"
_NO_OCR = " Text was not compared with the screen, which takes the extra `ocr`."


class DesktopTrial:
    def __init__(self, mac: Mac, vm: VM, *, by_ocr: bool) -> None:
        """With `by_ocr`, text is compared with the screen too, if the extra `ocr` is installed."""
        self._mac = mac
        self._vm = vm
        self._by_ocr = by_ocr
        self._seconds = min(_SECONDS, mac.setup.profile.settings.deadlines.scene)

    @cached_property
    def disk(self) -> BootDisk:
        return boot_disk_of(self._mac)

    def try_memory(self) -> str:
        hands = self._hands()
        if why := hands.reader.snapshot(min(self._seconds, _ANSWER_SECONDS), programs_only=True).unread:
            raise _wrong(why)
        menu_acts.bring_forward(hands, AppView(FINDER))
        names = ", ".join(app.name for app in hands.desktop().apps)
        if problem := (front := self._finder()).menus_unread:
            raise _wrong(f"the Finder is in front, and {problem}")
        space = hands.reader.memory.space()
        found = space.page_map.frame(Sample(hands.machine.memory), 0, _ANSWER_SECONDS) is not None
        pages = (
            ""
            if found
            else " Mac OS's page map was not found, so a program that has been idle may be unreadable."
        )
        return f"macrig sees what is running ({names}), and the Finder's {len(front.menus)} menus.{pages}"

    def try_windows(self) -> str:
        hands, name = self._hands(), self.disk.name
        self._close_folders(hands)
        hands.reach(Point(hands.screen.center.x, hands.screen.bottom - 20))
        hands.wait_ticks(10)  # The Finder has yet to draw what those windows covered.
        before = capture(hands.machine)
        finder.open_item(hands, name)
        place = place_of(self._folder_window(name))
        if not hands.until(lambda: has_appeared(Box(*place.frame), before, capture(hands.machine))):
            raise _wrong(f"memory puts the window {name!r} at {tuple(place.frame)}, and the screen does not")
        if (read := self._screen_text()) and not is_alike(
            name, shown := read(Box(*place.frame)._replace(bottom=place.content[1]))
        ):
            raise _wrong(f"memory calls the disk's window {name!r}, and its title bar says {shown!r}")

        window = self._vm.application(FINDER).window(name)
        left, top, *_ = window.box
        window.move_to((left + 12, top + 12), self._seconds)
        window.close(self._seconds)
        return "the disk opens by its name, and its window is where memory says. It moves and closes."

    def try_menus(self) -> str:
        hands, menus = self._hands(), self._finder().menus
        if (read := self._screen_text()) and (problem := menu_bar_problem(menus, read)):
            raise _wrong(problem)
        # Special is the last menu before Help, and its last item is Shut Down, which is always enabled.
        menu = [menu for menu in menus if menu.handle.id > 0 and menu.items][-1]
        item = menu.items[-1]
        seen = menu_acts.try_item(hands, lambda: self._finder().menus[menus.index(menu)], item)
        path = f"{menu.title} > {item.title.strip()}"
        if {seen.by_memory, seen.by_screen} - {None} != {item.number}:
            raise _wrong(
                f"the pointer was put on {path}, which is item {item.number}. Memory then named "
                f"{_item(seen.by_memory)}, and the screen lit {_item(seen.by_screen)}"
            )
        way = "Only the screen" if seen.by_memory is None else "Memory"
        return f"{path} is where memory says. {way} tells which item is lit.{'' if read else _NO_OCR}"

    def try_dialogs(self) -> str:
        """Open the file that Mac OS starts from. No application can, so the Finder puts up a dialog."""
        hands, disk = self._hands(), self.disk
        for item in disk.items:
            if item.type == "tbxi" and item.path == f"{disk.system_folder}:{item.name}":
                break
        else:
            return "not tried, since the System Folder has no Mac OS ROM to open"
        finder.open_item(hands, f"{disk.name}:{item.path}")
        view = self._await(
            lambda: next((w for w in self._finder().dialogs if not place_of(w).needs_drawing), None),
            f"{item.name} was opened, and memory shows no dialog about it",
        )
        read = self._screen_text()
        labels = [each for each in view.elements if each.kind == "label" and each.box and each.text]
        shown = [read(Box(*label.box)) if read and label.box else label.text for label in labels]
        if view.unread or not (buttons := ways_out(view)):
            hands.press("escape")
            raise _wrong(f"the Finder shows {view.summary()}, and {view.unread or 'no button to end it'}")
        self._vm.application(FINDER).dialog(self._seconds).press(buttons[0].title)
        self._close_folders(hands)
        for label, text in zip(labels, shown, strict=True):
            if not (label.text_doubt or _has_same_words(label.text, text)):
                raise _wrong(f"memory says that the alert reads {label.text!r}, and the screen says {text!r}")
        if view.text_doubt:
            return f"its button works. Text is read by OCR, which takes the extra `ocr`, since {view.text_doubt}."
        return f"an alert's text is read, and its button works.{'' if read else _NO_OCR}"

    def try_clipboard(self) -> str:
        """Copy the disk's icon, which puts its name on the clipboard."""
        hands, name = self._hands(), self.disk.name
        self._select(hands, name)
        hands.press("command-c")
        if not hands.until(lambda: self._vm.clipboard.text.strip() == name):
            raise _wrong(f"the Finder copied {name!r}, and vm.clipboard.text is {self._vm.clipboard.text!r}")
        return "vm.clipboard has what the Finder copied"

    def try_typing(self) -> str:
        """Rename a folder, see the name as its window's title, and give it its old name back."""
        hands, disk = self._hands(), self.disk
        names = [item.name for item in disk.items if item.is_folder and item.path == item.name]
        if not (name := next((name for name in names if name != disk.system_folder), None)):
            return "not tried, since the disk has no folder to rename"
        self._select(hands, f"{disk.name}:{name}")
        titles = []
        for text in (_TYPED, name):
            hands.type(f"\n{text}\n")
            hands.press("command-o")
            window = self._await(
                lambda: now if (now := self._active()) and now.title != disk.name else None,
                f"the folder {name!r} did not open after it was renamed",
            )
            titles.append(window.title)
            self._close(hands, window)
        self._close_folders(hands)
        if titles[0] != _TYPED:
            raise _wrong(f"macrig typed {_TYPED!r}, and the Finder got {titles[0]!r}")
        return "letters, signs and accents arrive as they were typed"

    def try_application(self, path: str | None) -> str:
        """Launch a program, by default SimpleText. Go to the Finder and back, and quit it."""
        if not (path := path or self.disk.editor):
            return "not tried, since the disk has no SimpleText. Name another program with --application."
        app, read = self._vm.launch(path), None
        for name in (app.name, FINDER, app.name):
            menu_acts.bring_forward(hands := self._hands(), AppView(name))
            hands.wait_ticks(10)  # It has yet to draw its menu bar.
            front = hands.front(AppView(name))
            read = self._screen_text()
            if problem := front.menus_unread or (read and menu_bar_problem(front.menus, read)):
                raise _wrong(f"with {name} in front, {problem}")
            for window in (window for window in front.windows if window.unread):
                raise _wrong(f"{name} shows {window}, and {window.unread}")
            if front.dialogs and name != FINDER:
                return (
                    f"{name} is launched. It shows {front.summary()}, so going to the Finder was not tried."
                )
        if not app.quit(self._seconds):
            raise _wrong(f"{app.name} was asked to quit, and asked a question instead")
        self._close_folders(self._hands())
        return f"{app.name} is launched, goes to the back and the front, and quits.{'' if read else _NO_OCR}"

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
            raise _wrong(f"{problem}. The Finder shows {self._finder().summary()}")
        return found

    def _folder_window(self, name: str) -> WindowView:
        return self._await(
            lambda: window if (window := self._active()) and window.title == name else None,
            f"{name!r} was typed and opened, and memory shows no window of that name",
        )

    def _select(self, hands: Hands, path: str) -> None:
        """Leave a folder's icon selected. Opening it, and closing it again, shows that it is the right one."""
        finder.open_item(hands, path)
        self._close(hands, self._folder_window(path.rpartition(":")[2]))

    def _close(self, hands: Hands, window: WindowView) -> None:
        hands.press("command-w")
        self._await(
            lambda: all(other.id != window.id for other in self._finder().windows),
            f"Command-W did not close {window}",
        )

    def _close_folders(self, hands: Hands) -> None:
        menu_acts.bring_forward(hands, AppView(FINDER))
        hands.press("command-option-w")
        hands.until(lambda: not self._active())

    def _screen_text(self) -> ReadText | None:
        """Return a reader of the screen as it is now, or None if text is not to be compared."""
        try:
            reader = camera_of(self._mac.machine).reader if self._by_ocr else None
        except InputError:
            return None
        if reader is None:
            return None
        screen = capture(self._mac.machine)
        whole = Box(0, 0, *screen.size)
        return lambda box: " ".join(line.text for line in reader.read(screen, box.clipped(whole)))


def _has_same_words(in_memory: str, on_screen: str) -> bool:
    """OCR may misread a letter. A name that was never filled in leaves its placeholder, or a shorter text."""
    lengths = sorted(len("".join(text.split())) for text in (in_memory, on_screen))
    return is_alike(in_memory, on_screen) and "^" not in in_memory and lengths[1] - lengths[0] <= 3


def _item(number: int | None) -> str:
    return "none" if number is None else f"item {number}"


def _wrong(problem: str) -> GuestError:
    return GuestError(problem, category=Category.CANNOT_TELL)
