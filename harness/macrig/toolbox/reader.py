"""Reading the desktop of a running Mac OS from its memory, without pausing it.

Low memory belongs to whichever process is running, so it is sampled until it is the front program's. The heaps are
shared by all programs, and their blocks move, so a reading counts only if it comes out the same a second time.
"""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.waiting import Deadline
from macrig.machine.geometry import Box
from macrig.machine.machine import Machine
from macrig.machine.memory import Unreadable
from macrig.machine.screen import capture
from macrig.machine.translation import NOT_IN_MEMORY, Read
from macrig.toolbox.front import Turns, programs_if_front
from macrig.toolbox.guest_memory import GuestMemory, Parts, Reading
from macrig.toolbox.records.low_memory import (
    LowMemory,
    Roots,
    low_memory_of,
    roots_of,
    scrap_text,
    volume_names,
)
from macrig.toolbox.records.programs import Programs, read_menus, read_program
from macrig.toolbox.screen_text import lacks_text, with_text_from
from macrig.ui.model import AppView, Element, Snapshot, WindowView

T = TypeVar("T")

_NOT_ASKED_FOR = "only the list of programs was read"
_NOT_SEEN = "it has not been seen running since it went to the background. Bring it to the front"
_KEPT_CHANGING = "the desktop kept changing while it was read"
_PATIENCE, _PATIENCE_AFTER_PICTURE = 5.0, 0.5
_PAGE_SECONDS = 1.0
_LONGEST_PAUSE, _MOST_REMEMBERED = 0.005, 256


class _Question(NamedTuple):
    """All that a snapshot depends on, apart from the heaps."""

    front: Roots
    others: tuple[Roots, ...]
    programs_only: bool


class _Desktop(NamedTuple):
    snapshot: Snapshot
    is_sure: bool
    """False if the records would look the same with another program in front."""
    open_windows: dict[int, set[str]]
    """The keys of each program's windows, by its heap zone."""
    places: list[object]
    """The handles of the views. Views compare equal without them, but two readings must agree on them too."""


class DesktopReader:
    """Reads one machine's desktop. Use it from one thread at a time."""

    def __init__(self, machine: Machine) -> None:
        self.names_seen: set[str] = set()
        """Every process that has been seen running, faceless ones included."""
        self._machine = machine
        self.memory = GuestMemory(machine)
        self._roots: dict[int, Roots] = {}
        """What each process's low memory last was, by its heap zone."""
        self._turns = Turns()
        self._listed: set[str] = set()
        self._last: dict[tuple[int, bool], tuple[_Question, Reading[_Desktop]]] = {}
        """The latest reading while each process ran, by its heap zone and by whether it was of programs only."""
        self._parts = Parts()
        self._wait_for_pages: Deadline | None = None
        self._open_windows: dict[int, set[str]] = {}
        self._closings = Counter[str]()

    def low_memory(self) -> LowMemory | None:
        """Return one fresh sample of low memory, or None if the guest is not a running Mac OS."""
        return low_memory_of(page) if (page := self._sample()) else None

    def snapshot(self, patience: float, *, programs_only: bool = False) -> Snapshot:
        """Return the desktop, waiting at most `patience` seconds for a moment at which it can be read.

        While nothing changes, the same object is returned. What cannot be read is in the result's `unread`.
        """
        try:
            return self._front(patience, programs_only)[1]
        except Unreadable as error:
            return Snapshot(unread=str(error))

    def clipboard_text(self, patience: float = _PATIENCE) -> str:
        """Return the text on the front program's clipboard, or "" if there is none."""
        return self._tell("the clipboard", scrap_text, patience, of_front=True)

    def volumes(self, patience: float = _PATIENCE) -> list[str]:
        """Return the names of the mounted volumes."""
        return self._tell("the list of volumes", volume_names, patience, of_front=False)

    def with_screen_text(self, window: WindowView) -> WindowView:
        """Return the view with the text that only the screen has. Without the extra `ocr` it is returned as it is."""
        if not (lacks_text(window) and (camera := self._machine.camera)):
            return window
        try:
            reader = camera.reader
        except InputError:
            return window
        screen = capture(self._machine)
        # The picture counts only if the same parts of the window were uncovered before and after it was taken.
        now = (other for app in self.snapshot(_PATIENCE_AFTER_PICTURE).apps for other in app.windows)
        if not any(other == window and other.handle == window.handle for other in now):
            return window
        return with_text_from(lambda box: reader.read(screen, box.clipped(Box(0, 0, *screen.size))), window)

    def _sample(self) -> bytes | None:
        if page := self.memory.low_memory():
            roots = roots_of(page)
            self.names_seen.add(roots.name)
            self._turns.note(roots)
            if len(self._roots) > _MOST_REMEMBERED:
                self._roots.clear()
                self._last.clear()
            self._roots[roots.zone] = roots
        return page

    def _samples(self, deadline: Deadline) -> Iterator[bytes]:
        """Yield low memory at least twice, and then until the deadline."""
        for count in itertools.count():
            page, is_last = self._sample(), count > 0 and deadline.expired
            if page:
                yield page
            elif is_last or not self._roots:  # Once Mac OS has been seen, one odd sample proves nothing.
                raise Unreadable(self.memory.why_none)
            if is_last:
                return
            if count > 0:
                time.sleep(min(count * 0.0001, _LONGEST_PAUSE, deadline.remaining))

    def _front(self, patience: float, programs_only: bool) -> tuple[bytes, Snapshot]:
        """Return the front program's low memory and the desktop. Raises `Unreadable`."""
        problem, best = _KEPT_CHANGING, None
        for page in self._samples(Deadline(patience)):
            question = self._question(roots_of(page), programs_only)
            key = question.front.zone, programs_only
            asked, earlier = self._last.get(key, (None, None))
            earlier = earlier if asked == question else None
            try:
                reading = self.memory.read(partial(self._desktop, question), earlier)
                self._last[key] = question, reading
                desktop = reading.result()
            except Unreadable as error:
                problem = str(error)
                continue
            # One sample can catch a switch of processes or a move of a block half done, so it takes two.
            if not (earlier and earlier.is_confirmed_by(reading)):
                problem = _KEPT_CHANGING
            elif desktop.is_sure or self._turns.has_most(question.front):
                self._note(desktop, question.front)
                best = page, desktop.snapshot
                if not self._may_read_more(reading, desktop.snapshot):
                    break
            else:
                problem = "no program has an active window, and the front one is not yet known"
        if best is None:
            raise Unreadable(problem)
        return best

    def _may_read_more(self, reading: Reading[_Desktop], snapshot: Snapshot) -> bool:
        """Return whether to wait for a missing page. A page soon comes back, but a wild pointer never does."""
        front = next(app for app in snapshot.apps if app.front)
        reasons = [front.unread, front.menus_unread, *(menu.unread for menu in front.menus)]
        reasons += [reason for window in front.windows for reason in (window.unread, window.text_doubt)]
        if not (reading.has_unmapped and any(NOT_IN_MEMORY in reason for reason in reasons if reason)):
            self._wait_for_pages = None
            return False
        self._wait_for_pages = self._wait_for_pages or Deadline(_PAGE_SECONDS)
        return not self._wait_for_pages.expired

    def _question(self, current: Roots, programs_only: bool) -> _Question:
        # A faceless process has no menus, and is never listed.
        others = (roots for roots in self._roots.values() if roots.zone != current.zone and roots.menu_list)
        return _Question(current, tuple(others), programs_only)

    def _desktop(self, question: _Question, read: Read) -> _Desktop:
        programs, is_sure = programs_if_front(read, question.front, question.others)
        apps, open_windows = [], dict[int, set[str]]()
        for item in programs.items:
            is_front, roots = item is programs.front, _roots_of(item, programs, question)
            if roots is None or question.programs_only:
                unread: str | None = _NOT_ASKED_FOR if question.programs_only else _NOT_SEEN
                app = AppView(item.title, front=is_front, unread=unread, menus_unread=unread)
            else:
                app, keys = self._parts.get(roots, partial(read_program, roots=roots, front=False), read)
                if is_front:
                    bar = roots.menu_list
                    menus, unread = self._parts.get(bar, partial(read_menus, menu_list=bar), read)
                    app = replace(app, front=True, menus=menus, menus_unread=unread)
                windows = (replace(w, id=f"{w.id}-{self._closings[w.id]}") for w in app.windows)
                app = replace(app, windows=tuple(windows))
                open_windows |= {} if keys is None else {roots.zone: keys}
            apps.append(replace(app, serial=(roots.zone, roots.stack) if roots else None, handle=item))
        places = [
            view.handle for app in apps for window in app.windows for view in (window, *window.elements)
        ]
        return _Desktop(Snapshot(tuple(apps), handle=programs.menu), is_sure, open_windows, places)

    def _note(self, desktop: _Desktop, front: Roots) -> None:
        """Forget the programs that have ended, and count the windows that have closed."""
        if desktop.is_sure:
            self._turns.forget_all_but(front)
        listed = {app.name for app in desktop.snapshot.apps}
        is_only_one = [app.name for app in desktop.snapshot.apps].count(front.name) == 1
        for zone, roots in list(self._roots.items()):
            if roots.name in self._listed - listed or (
                is_only_one and roots.name == front.name and zone != front.zone
            ):
                del self._roots[zone]
                self._note_closed(self._open_windows.pop(zone, set()))
        self._listed = listed
        for zone, keys in desktop.open_windows.items():
            self._note_closed(self._open_windows.get(zone, keys) - keys)
            self._open_windows[zone] = keys

    def _note_closed(self, keys: set[str]) -> None:
        if keys:
            self._closings.update(keys)
            self._last.clear()  # A new window in the same place must not get its ID from an old reading.

    def _tell(self, what: str, decode: Callable[[bytes, Read], T], patience: float, *, of_front: bool) -> T:
        """Return what two readings in a row agree on."""
        deadline, earlier, problem = Deadline(patience), None, "it kept changing"
        try:
            for page in self._samples(deadline):
                try:
                    page = self._front(deadline.remaining, True)[0] if of_front else page
                    reading = self.memory.read(partial(decode, page))
                    result = reading.result()
                    if earlier and earlier.is_confirmed_by(reading):
                        return result
                    earlier = reading
                except Unreadable as error:
                    problem = str(error)
        except Unreadable as error:
            problem = str(error)
        raise GuestError(f"{what} cannot be read: {problem}", category=Category.CANNOT_TELL)


def _roots_of(item: Element, programs: Programs, question: _Question) -> Roots | None:
    """Return the roots of a listed program, unless they are unknown or could be a namesake's."""
    if item is programs.front:
        return question.front
    namesakes = [
        other for other in programs.items if other.title == item.title and other is not programs.front
    ]
    known = [roots for roots in question.others if roots.name == item.title]
    return known[0] if len(known) == len(namesakes) == 1 else None


def reader_of(machine: Machine) -> DesktopReader:
    """Return the machine's one reader, which keeps what it has learnt of the guest."""
    if not isinstance(machine.desktop_reader, DesktopReader):
        machine.desktop_reader = DesktopReader(machine)
    return machine.desktop_reader
