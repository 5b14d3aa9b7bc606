"""The whole desktop, through any back end: its programs, the watch for crashes, and dismissing dialogs."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.recording import Record
from macrig.base.request_errors import Refused
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, Backend, Facts, TryAgain
from macrig.ui.crashes import Crashed, crash_in
from macrig.ui.files import Locate
from macrig.ui.identity import Identity
from macrig.ui.model import AppView, Element, Snapshot, WindowView
from macrig.ui.titles import matches

E = TypeVar("E", bound=GuestError)

WAYS_OUT = ("Don't Save", "Discard", "Cancel", "No", "OK", "Done", "Quit")
"""The buttons that end a dialog, beginning with those that change least."""
_SCREENSHOT_SECONDS = 5.0


@dataclass
class Desktop:
    """A back end, and what `ui` needs from the test that uses it."""

    backend: Backend
    timeout: float
    """The default, in seconds."""
    pause: Callable[[float], None]
    """Sleeps, and raises at once if the machine has stopped."""
    screenshot: Callable[[str], object]
    note_crash: Callable[[Crashed], None]
    """Is given each crash before it is raised, so that the crash counts even if its error is caught."""
    locate: Locate | None = None
    """None for a desktop that is only to be cleared."""
    keep_receipt: Callable[[str, Facts], None] = lambda *_: None
    record: Record = lambda *_, **__: None
    launched: set[str] = field(default_factory=set)
    """The names of the programs that the test launched or took up. They are ended before Shut Down."""
    identities: list[Identity] = field(default_factory=list)
    """One for each `Application` that the test has been given."""
    _presses: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    def deadline(self, timeout: float | None) -> Deadline:
        return Deadline(self.timeout if timeout is None else timeout)

    def tries(self, deadline: Deadline, first_pause: float = 0.005) -> Iterator[None]:
        """Drive a polling loop: yield at once, then after growing pauses, until the deadline."""
        return deadline.tries(self.pause, first_pause)

    def programs(self, patience: float = 0) -> Snapshot:
        """Return an up-to-date list of the running programs. It is the only proof that a program has ended."""
        for _ in self.tries(deadline := Deadline(max(self.timeout, patience))):
            if not (snapshot := self.backend.read(None, patience, programs_only=True)).unread:
                return snapshot
        message = f"the list of running programs could not be read in {deadline}: {snapshot.unread}"
        raise self.failure(GuestTimeout, message, Category.CANNOT_TELL)

    def bring_forward(self, app: AppView, seen: Snapshot | None = None) -> str | None:
        """Ask for a program to come to the front, and return the reason if that is refused."""
        try:
            self.backend.perform(Action("activate", app), seen, self.timeout)
        except Refused as refusal:
            return str(refusal)
        return None

    def watch_finder(self, deadline: Deadline, first_pause: float = 0.005) -> Iterator[Snapshot]:
        """Yield snapshots until the deadline, and bring the Finder forward whenever it is not in front."""
        for _ in self.tries(deadline, first_pause):
            yield (snapshot := self.backend.read(None, 0))
            if not snapshot.finder.front:
                self.bring_forward(snapshot.finder, snapshot)

    def note_any_crash(
        self, snapshot: Snapshot, suspects: Iterable[Identity]
    ) -> tuple[Crashed, WindowView] | None:
        """If the Finder reports a crash, record it and return it with its alert. `suspects` may have ended."""
        ended = " or ".join(sorted({one.name for one in suspects if not one.candidates(snapshot)}))
        for alert in snapshot.finder.dialogs:
            if crash := crash_in(alert.text, ended or None, self.backend.limits.placeholder):
                self.note_crash(crash)
                if isinstance(picture := self.screenshot("crash"), Path):
                    crash.screenshot = picture
                    crash.add_note(f"  screenshot: {picture}")
                    # The file is written in the background, and a test may open it.
                    any(picture.exists() for _ in self.tries(Deadline(_SCREENSHOT_SECONDS)))
                facts = {name: getattr(crash, name) for name in ("application", "error_type", "alert")}
                self.keep_receipt("crash", facts)
                return crash, alert
        return None

    def raise_any_crash(self, snapshot: Snapshot, suspects: Iterable[Identity]) -> None:
        """Raise `Crashed` if the Finder reports a crash. Its alert is dismissed first, so that a test can go on."""
        if not (found := self.note_any_crash(snapshot, suspects)):
            return
        crash, alert = found
        with contextlib.suppress(GuestError):  # An alert that stays is met again before Shut Down.
            for seen in self.watch_finder(self.deadline(None)):
                shown = [window for window in seen.finder.dialogs if window.id == alert.id]
                if not shown and not seen.finder.unread:
                    break
                if shown and seen.finder.front:
                    with contextlib.suppress(TryAgain):
                        self.dismiss(seen.finder, shown[0], seen, ways_out(shown[0]) or shown[0].buttons)
                        break
        raise crash

    def look_for_crash(self, suspects: list[Identity]) -> None:
        """After a program's end, raise `Crashed` if it crashed. The Finder shows its alert only once in front."""
        readings = 0
        # If another program's dialog holds the front, the look before Shut Down is the one that counts.
        for snapshot in self.watch_finder(Deadline(self.timeout / 4)):
            self.raise_any_crash(snapshot, suspects)
            readings += snapshot.finder.front and not snapshot.finder.unread
            if readings == 2:  # Between two readings the Finder has run its event loop, and heard of the end.
                return

    def raise_unnoticed_crash(self) -> None:
        """Raise `Crashed` if a program that the test launched has crashed. The front program stays in front."""
        running = self.programs()
        known = [*map(Identity, self.launched), *(one for one in self.identities if one.namesakes)]
        if gone := [one for one in known if not one.candidates(running)]:
            self.look_for_crash(gone)
            for app in (app for app in running.apps if app.front):
                for _ in self.tries(Deadline(self.timeout / 4)):
                    now = [a for a in self.programs().apps if (a.name, a.serial) == (app.name, app.serial)]
                    if not now or now[0].front or self.bring_forward(now[0]):
                        break

    def dismiss(self, app: AppView, window: WindowView, seen: Snapshot, buttons: list[Element]) -> bool:
        """Press the least tried of `buttons`, and wait for the dialog to go or change. False if there is none."""
        if not buttons:
            return False
        text = words_of(window)
        button = min(buttons, key=lambda button: self._presses[window.title, text, button.title])
        answer = Action("answer", app, window, button, purpose=f"dismissing a dialog of {app.name}")
        self.backend.perform(answer, seen, self.timeout)
        self._presses[window.title, text, button.title] += 1
        self.record("dismissal", application=app.name, text=text, button=button.title)
        for _ in self.tries(self.deadline(None)):  # A second press could land on the next dialog.
            now = self.backend.read(None, 0)
            owners = [other for other in now.apps if other.name == app.name]
            if not (now.unread or any(owner.unread or window in owner.windows for owner in owners)):
                break
        return True

    def failure(self, kind: type[E], message: str, category: Category) -> E:
        """Make an error that has a screenshot."""
        return self.illustrated(kind(printable(message), category=category))

    def illustrated(self, error: E) -> E:
        """Add a screenshot to an error, and return the error."""
        if isinstance(screenshot := self.screenshot(error.category), Path):
            error.add_note(f"  screenshot: {screenshot}")
        return error


def ways_out(window: WindowView) -> list[Element]:
    """Return the buttons that may close a dialog, best first. An alert's only button counts, whatever its title."""
    kinds = ("button", "button of unknown kind", "control")
    items = [item for item in window.elements if item.enabled and item.number and item.kind in kinds]
    known = [item for title in WAYS_OUT for item in items if matches(title, item.title or item.text)]
    buttons = [item for item in items if item.kind != "control"]
    return known or (buttons if len(buttons) == 1 and not window.title else [])


def words_of(window: WindowView) -> str:
    """Return a dialog's static text."""
    return " ".join(element.title for element in window.elements if element.kind == "label")
