"""Opening a file through the Finder, by typing each name of its path and pressing Command-O.

The Finder selects whichever name is nearest to what is typed, and its icons are not in memory. So each step is
confirmed by the title of the window that opens, and the last by the program that starts.
"""

import time

from macrig.base.categories import Category
from macrig.base.request_errors import Refused
from macrig.base.waiting import Deadline
from macrig.machine.keyboard import press_chord, type_text
from macrig.toolbox import menu_acts
from macrig.toolbox.hands import Hands, place_of
from macrig.ui.model import FINDER, AppView, Snapshot, WindowView

# The Finder starts a new name after 0.8 to 2 s with no key.
_LONGEST_GAP_SECONDS, _FORGETS_TICKS = 0.75, 130
_KEYS_AT_ONCE = 4
# A program that has run, and is not in the Application menu this much later, has ended.
_ENDED_SECONDS = 1.0


def launch(hands: Hands, path: str) -> None:
    """Open an application, and return once it has been seen to run. It may have ended again by then."""
    name = path.rpartition(":")[2]
    before = _open(hands, path, name)
    ended: Deadline | None = None
    for _ in hands.tries(max(hands.deadline.remaining, 2 * _ENDED_SECONDS)):
        snapshot = hands.reader.snapshot(0)
        if any(app.front and _is_called(app.name, name) for app in snapshot.apps):
            return
        if name in hands.reader.names_seen:
            hands.reader.names_seen.discard(name)
            ended = Deadline(_ENDED_SECONDS)
        elif ended and not snapshot.unread and (ended.expired or snapshot.finder.dialogs):
            return
        elif not ended:
            _refuse_what_else_opened(hands, before, snapshot)
    if not ended:
        reason = f"the Finder was told to open it, and it was not seen to start in {hands.deadline}"
        raise Refused(hands.purpose, Category.NOT_RUNNING, reason)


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


def eject(hands: Hands, volume: str) -> None:
    """Have the Finder eject a volume, and return once it is unmounted and the front program is in front again."""
    if hands.reader.volumes().count(volume) > 1:
        raise Refused(hands.purpose, Category.AMBIGUOUS, f"two volumes are called {volume!r}. Rename the CD.")
    front = next((app for app in hands.desktop().apps if app.front), AppView(FINDER))
    for dialog in front.dialogs[:1]:
        raise hands.not_done(f"{front.name} shows {dialog.summary()}. Answer that first")
    if front.name == FINDER:
        hands.wait_ticks(_FORGETS_TICKS)  # A name that was just typed would run into this one.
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
    while True:
        active = _active_folder(_finder(hands))
        if (active and active.id) != (window and window.id):
            raise Refused(hands.purpose, Category.NOT_READY, f"the Finder went to {active or 'the desktop'}")
        if _type_without_pause(hands, name):
            return
        if hands.deadline.expired:
            raise Refused(hands.purpose, Category.NOT_READY, f"{name!r} could not be typed without a pause")
        hands.wait_ticks(_FORGETS_TICKS)


def _type_without_pause(hands: Hands, name: str) -> bool:
    """Type a few keys at a time. No gap between two keys is longer than the two runs that they are in."""
    starts = [time.monotonic()] * 2
    for at in range(0, len(name), _KEYS_AT_ONCE):
        type_text(hands.machine, name[at : at + _KEYS_AT_ONCE].lower())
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
