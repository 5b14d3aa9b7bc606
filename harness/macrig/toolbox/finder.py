"""Opening a file through the Finder, by typing each name of its path and pressing Command-O.

The Finder selects whichever name is nearest to what is typed, and its icons are not in memory. So each step is
confirmed by the title of the window that opens, and the last by the program that starts.
"""

import time
from collections.abc import Iterator

from macrig.base.categories import Category
from macrig.base.request_errors import Refused
from macrig.base.waiting import Deadline
from macrig.machine.keyboard import press_chord, type_text
from macrig.machine.machine import Machine
from macrig.toolbox import menu_acts
from macrig.toolbox.hands import Hands, place_of
from macrig.ui.model import FINDER, AppView, Snapshot, WindowView

# The Finder starts a new name after 0.8 to 2 s with no key.
_LONGEST_GAP_SECONDS, _FORGETS_TICKS = 0.75, 130
_KEYS_AT_ONCE = 4
# A program that has run, and is not in the Application menu this much later, has ended.
_ENDED_SECONDS = 1.0
_SAMPLE_SECONDS = 0.003
_DOCUMENT_SECONDS = 1.0


class Start:
    """Has the Finder open an application, and then follows that program.

    One that makes no menu bar is in no list. It shows only as the process that is current in some samples of memory.
    """

    def __init__(self, hands: Hands, path: str) -> None:
        self._hands = hands
        self._name = path.rpartition(":")[2]
        self._before = _open(hands, path, self._name)
        self._has_namesake = any(_is_called(app.name, self._name) for app in self._before.apps)
        self._was_listed = self._was_just_seen = self._is_gone = False

    def is_seen(self, seconds: float) -> bool:
        """Wait until the program has been seen to run. Raises `Refused` if the Finder does something else."""
        for snapshot in self._samples(Deadline(seconds)):
            # A program of this name that was running already takes its turns, whatever the Finder does.
            has_run = self._name in self._hands.reader.names_seen and not self._has_namesake
            if has_run or self._is_in_front(snapshot):
                return True
            _refuse_what_else_opened(self._hands, self._before, snapshot)
        return False

    def wait_for_front(self, seconds: float) -> None:
        """Wait until the program is in front or has ended."""
        any(map(self._is_in_front, self._while_it_runs(Deadline(seconds))))

    def has_ended(self, deadline: Deadline) -> bool:
        """Wait for the program's end. A program that was last seen before the deadline gets the time to show that."""
        for _ in self._while_it_runs(Deadline(deadline.remaining + 2 * _ENDED_SECONDS)):
            if deadline.expired and self._was_just_seen:
                return False
        return self._is_gone

    def state(self) -> str:
        snapshot = self._hands.reader.snapshot(_ENDED_SECONDS)
        view = next((app for app in snapshot.apps if _is_called(app.name, self._name)), None)
        if view and not view.unread:
            return f"it shows {view.summary()}"
        return f"it cannot be read, as {view.unread if view else snapshot.unread or 'it has no menu bar'}"

    def _while_it_runs(self, deadline: Deadline) -> Iterator[Snapshot]:
        seen, quiet = self._hands.reader.names_seen, Deadline(_ENDED_SECONDS)
        for snapshot in self._samples(deadline):
            is_listed = any(_is_called(app.name, self._name) for app in snapshot.apps)
            self._was_listed |= is_listed
            self._was_just_seen = is_listed or self._name in seen
            if self._was_just_seen:
                seen.discard(self._name)
                quiet = Deadline(_ENDED_SECONDS)
            # While a program keeps the processor, the desktop is unread.
            elif not snapshot.unread and (self._was_listed or quiet.expired or snapshot.finder.dialogs):
                self._is_gone = True
                return
            yield snapshot

    def _samples(self, deadline: Deadline) -> Iterator[Snapshot]:
        """The pauses do not grow, or a program that runs briefly would be missed."""
        while True:
            yield self._hands.reader.snapshot(0)
            if deadline.expired:
                return
            self._hands.machine.qemu.pause(_SAMPLE_SECONDS)

    def _is_in_front(self, snapshot: Snapshot) -> bool:
        return any(app.front and _is_called(app.name, self._name) for app in snapshot.apps)


def launch(hands: Hands, path: str) -> None:
    """Open an application, and return once it has been seen to run. It may have ended again by then."""
    start = Start(hands, path)
    if not start.is_seen(max(hands.deadline.remaining, 2 * _ENDED_SECONDS)):
        reason = f"the Finder was told to open it, and it was not seen to start in {hands.deadline}"
        raise Refused(hands.purpose, Category.NOT_RUNNING, reason)
    start.wait_for_front(max(hands.deadline.remaining, 2 * _ENDED_SECONDS))


def open_document(hands: Hands, path: str, app: AppView) -> None:
    """Open a document, and return once the Finder has handed it to `app`, which comes to the front for that."""
    before = _open(hands, path, app.name)
    for _ in hands.tries(hands.deadline.remaining):
        snapshot = hands.reader.snapshot(0)
        listed = [other for other in snapshot.apps if other.name == app.name]
        if not snapshot.unread and (not listed or any(other.front for other in listed)):
            return
        _refuse_what_else_opened(hands, before, snapshot)
    raise Refused(hands.purpose, Category.NO_EFFECT, f"the Finder did not hand it to {app.name}")


def open_item(hands: Hands, path: str) -> None:
    """Open a disk, a folder or a file, and return without waiting for what comes of it."""
    _open(hands, path, "")


def shows_document(machine: Machine, name: str) -> bool:
    """Return whether the front program soon has a window with this document's name."""
    hands = Hands(machine, f"opening {name!r}", Deadline(_DOCUMENT_SECONDS))

    def titles() -> list[str]:
        return [w.title for app in hands.reader.snapshot(0).apps if app.front for w in app.windows]

    return bool(hands.until(lambda: name in titles(), _DOCUMENT_SECONDS))


def eject(hands: Hands, volume: str) -> None:
    """Have the Finder eject a volume, and return once it is unmounted and the front program is in front again."""
    if hands.reader.volumes().count(volume) > 1:
        raise Refused(hands.purpose, Category.AMBIGUOUS, f"two volumes are called {volume!r}. Rename the CD.")
    front = next((app for app in hands.desktop().apps if app.front), AppView(FINDER))
    for dialog in front.dialogs[:1]:
        raise hands.not_done(f"{front.name} shows {dialog.summary()}. Answer that first")
    menu_acts.bring_forward(hands, AppView(FINDER))
    _go_to_desktop(hands)
    _select(hands, volume, None)
    hands.press("command-e")

    def alerts() -> list[WindowView]:
        """The Finder shows one if a file on the volume is in use."""
        return [dialog for dialog in hands.reader.snapshot(0).finder.dialogs if dialog.buttons]

    answer = hands.until(lambda: volume not in hands.reader.volumes() or alerts(), hands.deadline.remaining)
    if not answer:
        raise Refused(
            hands.purpose, Category.NO_EFFECT, f"the Finder did not eject {volume!r} in {hands.deadline}"
        )
    if isinstance(answer, list):
        hands.press("return")
        hands.until(lambda: not hands.desktop().finder.dialogs)
    menu_acts.bring_forward(hands, front)
    if isinstance(answer, list):
        raise Refused(hands.purpose, Category.REFUSED, f"the Finder says: {answer[0].text}")


def _open(hands: Hands, path: str, program: str) -> Snapshot:
    """Open each folder of a full path, and then its file. Return the desktop from just before the last key."""
    *folders, name = path.split(":")
    menu_acts.bring_forward(hands, AppView(FINDER))
    _go_to_desktop(hands)
    opened: WindowView | None = None
    for folder in folders:
        _select(hands, folder, opened)
        before = hands.desktop()
        hands.press("command-o")
        opened = _await_folder(hands, folder, opened, before)
    _select(hands, name, opened)
    before = hands.desktop()
    hands.reader.names_seen.discard(program)
    press_chord(hands.machine, "command-o")
    return before


def _finder(hands: Hands) -> AppView:
    if dialogs := (finder := hands.front(AppView(FINDER))).dialogs:
        raise Refused(hands.purpose, Category.NOT_READY, f"the Finder shows {dialogs[0].summary()}")
    return finder


def _active_folder(finder: AppView) -> WindowView | None:
    """Return the folder window that takes keys, or None if the desktop does."""
    return next((w for w in finder.windows if place_of(w).is_active and place_of(w).has_close_box), None)


def _go_to_desktop(hands: Hands) -> None:
    """Command-Shift-Up should give the desktop the keys. If it does not, closing every window does."""
    if _active_folder(_finder(hands)):
        hands.press("command-shift-up")
        hands.until(lambda: not _active_folder(_finder(hands)), 0.5)
    while window := _active_folder(_finder(hands)):
        hands.press("command-w")
        if not hands.until(lambda: window.id not in [other.id for other in _finder(hands).windows]):
            raise Refused(hands.purpose, Category.NO_EFFECT, f"the Finder did not close {window}")


def _select(hands: Hands, name: str, window: WindowView | None) -> None:
    """Type a name in `window`, or on the desktop. A pause in it would select, and then open, something else."""
    inputs = hands.machine.inputs
    # A name that was just typed would run into this one. A window that has just been opened starts afresh.
    if window is None and (ticks := _FORGETS_TICKS - 60 * (time.monotonic() - inputs.typed_at)) > 0:
        hands.wait_ticks(round(ticks))
    while True:
        active = _active_folder(_finder(hands))
        if (active and active.id) != (window and window.id):
            raise Refused(hands.purpose, Category.NOT_READY, f"the Finder went to {active or 'the desktop'}")
        if _type_without_pause(hands, name):
            inputs.typed_at = float("-inf") if window else inputs.typed_at
            return
        if hands.deadline.expired:
            raise Refused(hands.purpose, Category.NOT_READY, f"{name!r} could not be typed without a pause")
        hands.wait_ticks(_FORGETS_TICKS)


def _type_without_pause(hands: Hands, name: str) -> bool:
    """Type a few keys at a time. No gap between two keys is longer than the two runs that they are in."""
    # Small letters need no Shift. Others are left, since MacRoman lacks the small form of Ω.
    name = "".join(letter.lower() if letter.isascii() else letter for letter in name)
    starts, run = [time.monotonic()] * 2, 1 if hands.machine.hardware.key_seconds else _KEYS_AT_ONCE
    for at in range(0, len(name), run):
        type_text(hands.machine, name[at : at + run])
        if (now := time.monotonic()) - starts[-2] > _LONGEST_GAP_SECONDS:
            return False
        starts.append(now)
    return True


def _await_folder(hands: Hands, name: str, parent: WindowView | None, before: Snapshot) -> WindowView:
    for _ in hands.tries(hands.deadline.remaining):
        snapshot = hands.reader.snapshot(0)
        active = _active_folder(snapshot.finder) if snapshot.finder.front else None
        if active and _is_called(active.title, name) and active.id != (parent and parent.id):
            # It takes keys only once it has read its folder, and it draws then.
            if not place_of(active).needs_drawing:
                return active
        else:
            _refuse_what_else_opened(hands, before, snapshot)
    raise Refused(hands.purpose, Category.NOT_FOUND, f"the Finder did not open {name!r} in {hands.deadline}")


def _refuse_what_else_opened(hands: Hands, before: Snapshot, now: Snapshot) -> None:
    if now.unread or not (front := next((app for app in now.apps if app.front), None)) or front.unread:
        return
    if front.name != FINDER:
        raise Refused(hands.purpose, Category.NOT_FOUND, f"the Finder opened {front.name} instead")
    for dialog in (dialog for dialog in front.dialogs if dialog.buttons):
        raise Refused(hands.purpose, Category.REFUSED, f"the Finder says: {dialog.text}")
    was, active = _active_folder(before.finder), _active_folder(front)
    if active and active.id != (was and was.id):
        raise Refused(hands.purpose, Category.NOT_FOUND, f"the Finder opened {active} instead")


def _is_called(title: str, name: str) -> bool:
    return title.lower() == name.lower()
