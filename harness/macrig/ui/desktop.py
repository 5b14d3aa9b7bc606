"""The whole desktop, through any back end: its programs, and dismissing dialogs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.recording import Record
from macrig.base.request_errors import Refused
from macrig.base.steps import unrecorded
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.ui.account import Account
from macrig.ui.backend import Action, Backend, Facts
from macrig.ui.crashes import Crashed
from macrig.ui.files import Locate
from macrig.ui.model import AppView, Element, Snapshot, WindowView
from macrig.ui.signs import Signs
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
    account: Account = field(default_factory=Account)
    signs: Signs | None = None
    """None for a real Mac."""
    confirm_open: Callable[[str], None] = lambda _: None
    """Raises if the document that has just been opened may not be the one with this path."""
    _presses: Counter[tuple[str, str, str]] = field(default_factory=Counter)

    @property
    def is_outside(self) -> bool:
        return self.signs is not None and self.backend is self.signs.backend

    @property
    def outside(self) -> "Desktop":
        """The same desktop, through the back end that works from outside."""
        assert self.signs
        return replace(self, backend=self.signs.backend)

    def read(
        self, newer_than: Snapshot | None = None, timeout: float = 0, *, programs_only: bool = False
    ) -> Snapshot:
        """Read through the back end, and enter the list of programs in the account."""
        snapshot = self.backend.read(newer_than, timeout, programs_only=programs_only)
        if not snapshot.unread and self.is_outside:
            self.account.see_from_outside(snapshot)
        elif not snapshot.unread and programs_only:  # An agent's other readings may be out of date.
            self.account.see_from_agent(snapshot)
        return snapshot

    def deadline(self, timeout: float | None) -> Deadline:
        return Deadline(self.timeout if timeout is None else timeout)

    def tries(self, deadline: Deadline, first_pause: float = 0.005) -> Iterator[None]:
        """Drive a polling loop: yield at once, then after growing pauses, until the deadline."""
        return deadline.tries(self.pause, first_pause)

    def programs(self, patience: float = 0) -> Snapshot:
        """Return an up-to-date list of the running programs. It is the only proof that a program has ended."""
        for _ in self.tries(deadline := Deadline(max(self.timeout, patience))):
            if not (snapshot := self.read(None, patience, programs_only=True)).unread:
                return snapshot
        message = f"the list of running programs could not be read in {deadline}: {snapshot.unread}"
        raise self.failure(GuestTimeout, message, Category.CANNOT_TELL)

    def bring_forward(self, app: AppView, seen: Snapshot | None = None) -> str | None:
        """Ask for a program to come to the front, and return the reason if that is refused."""
        try:
            with unrecorded():  # Its clicks are not what the test's step was aimed at.
                self.backend.perform(Action("activate", app), seen, self.timeout)
        except Refused as refusal:
            return str(refusal)
        return None

    def watch_finder(self, deadline: Deadline, first_pause: float = 0.005) -> Iterator[Snapshot]:
        """Yield snapshots until the deadline, and bring the Finder forward whenever it is not in front."""
        for _ in self.tries(deadline, first_pause):
            yield (snapshot := self.read())
            if not snapshot.finder.front:
                self.bring_forward(snapshot.finder, snapshot)

    def return_to_front(self, name: str | None) -> None:
        """Bring a program back that macrig has sent behind for a moment."""
        for _ in self.tries(Deadline(self.timeout / 4)):
            listed = [app for app in self.programs().apps if app.name == name]
            if not listed or any(app.front for app in listed) or self.bring_forward(listed[0]):
                return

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
            now = self.read()
            owners = [other for other in now.apps if other.name == app.name]
            if not (now.unread or any(owner.unread or window in owner.windows for owner in owners)):
                break
        return True

    def saved_screenshot(self, name: str) -> Path | None:
        """Take a screenshot, and wait for its file, which is written in the background. A test may open it."""
        if not isinstance(picture := self.screenshot(name), Path):
            return None
        any(picture.exists() for _ in self.tries(Deadline(_SCREENSHOT_SECONDS)))
        return picture

    def failure(self, kind: type[E], message: str, category: Category) -> E:
        """Make an error that has a screenshot."""
        return self.illustrated(kind(printable(message), category=category))

    def illustrated(self, error: E) -> E:
        """Add a screenshot to an error, and return the error."""
        if isinstance(screenshot := self.screenshot(error.category), Path):
            vars(error)["_illustration"] = screenshot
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
