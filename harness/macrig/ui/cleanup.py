"""Ending a test's programs and choosing the Finder's Special > Shut Down, which leaves the volumes clean."""

import contextlib
from collections.abc import Callable, Collection

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.recording import Record
from macrig.base.request_errors import OutcomeUnknown, Refused
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, Backend, TryAgain
from macrig.ui.crashes import Crashed
from macrig.ui.desktop import Desktop, ways_out, words_of
from macrig.ui.identity import Identity
from macrig.ui.model import AppView, Snapshot
from macrig.ui.quitting import shut_down_item, special_menu

_EFFECT_SECONDS = 2.0


class Cleanup:
    """Clears a desktop after a test. A crash that it finds is kept in `crashes`, for the caller to raise last."""

    def __init__(
        self,
        backend: Backend,
        launched: Collection[str],
        record: Record,
        pause: Callable[[float], None],
        screenshot: Callable[[str], object],
    ) -> None:
        self.crashes: list[Crashed] = []
        self.stayed: list[str] = []
        """The names of the launched programs that would not quit."""
        self._launched = launched
        self._desktop = Desktop(
            backend,
            _EFFECT_SECONDS,
            pause,
            lambda name: screenshot(name) if len(self.crashes) == 1 else None,
            self.crashes.append,
            record=record,
        )

    def end_programs(self, deadline: Deadline) -> None:
        """Quit each launched program. A program in a dialog ignores that, so dialogs are dismissed, unsaved."""
        asked: set[object] = set()
        for _ in self._desktop.tries(deadline, 0.01) if self._launched else ():
            if (listed := self._desktop.backend.read(None, 0, programs_only=True)).unread:
                self.stayed = self.stayed or sorted(self._launched)
                continue
            running = [app for app in listed.apps if app.name in self._launched]
            self.stayed = [app.name for app in running]
            if not running:
                return
            with contextlib.suppress(Refused):  # A busy guest refuses an act, and may take it the next time.
                self._step_towards_exit(max(running, key=lambda app: app.front), asked)

    def _step_towards_exit(self, process: AppView, asked: set[object]) -> None:
        desktop, which = self._desktop, (process.name, process.serial)
        if not process.front:
            desktop.bring_forward(process)
        if (seen := desktop.backend.read(None, 0)).unread or self._dismiss_crash(seen):
            return
        app = next((app for app in seen.apps if (app.name, app.serial) == which), process)
        windows = app.windows if process.front else ()
        if windows and desktop.dismiss(app, windows[0], seen, ways_out(windows[0])):
            asked.discard(which)
        elif which not in asked:
            desktop.backend.perform(Action("quit", process), None, desktop.timeout)
            asked.add(which)

    def reach_finder(self, deadline: Deadline) -> tuple[Action, Snapshot]:
        """Bring the Finder forward, dismiss any crash's alert, and return the action that would shut down."""
        # After a program's end, the Finder must have run between two readings to have shown its alert.
        wanted, readings = 2 if self._launched else 1, 0
        for seen in self._desktop.watch_finder(deadline, 0.001):
            choice = shut_down_choice(seen)
            try:
                if self._dismiss_crash(seen):
                    choice, readings = "the Finder shows a crash's alert", 0
            except Refused as refusal:
                choice = str(refusal)
            if isinstance(choice, Action) and ((readings := readings + 1) >= wanted or deadline.expired):
                return choice, seen
        raise GuestTimeout(f"could not choose Special > Shut Down in {deadline}: {choice}")

    def choose_shut_down(self, deadline: Deadline) -> None:
        """Choose Special > Shut Down until the Finder takes it. Only QEMU's exit shows that it has worked."""
        desktop = self._desktop
        for _ in desktop.tries(deadline, 0.05):
            try:
                with contextlib.suppress(OutcomeUnknown):  # A guest that is shutting down may never answer.
                    desktop.backend.perform(*self.reach_finder(deadline), deadline.remaining)
                return desktop.record("shutdown-try", ok=True)
            except Refused as refusal:
                desktop.record("shutdown-try", ok=False, problem=(problem := str(refusal)))
                if not isinstance(refusal, TryAgain):
                    break
        raise GuestError(f"the guest refused Special > Shut Down: {problem}", category=Category.REFUSED)

    def obstacles(self) -> list[str]:
        """Describe each dialog that may be holding up a Shut Down that was chosen, and note any crash."""
        for _ in self._desktop.tries(Deadline(_EFFECT_SECONDS), 0.05):
            seen = self._desktop.backend.read(None, 0)
            if any(app.front and not app.unread for app in seen.apps):
                break
        self._desktop.note_any_crash(seen, map(Identity, self._launched))
        dialogs = [(app, window) for app in seen.apps for window in app.windows if ways_out(window)]
        return [f"{app.name} shows a dialog: {words_of(window) or window.title!r}" for app, window in dialogs]

    def _dismiss_crash(self, seen: Snapshot) -> bool:
        if not (found := self._desktop.note_any_crash(seen, map(Identity, self._launched))):
            return False
        return seen.finder.front and self._desktop.dismiss(seen.finder, found[1], seen, ways_out(found[1]))


def shut_down_choice(seen: Snapshot) -> Action | str:
    """Return the action that shuts down, or the reason why this snapshot does not allow it."""
    if not (finder := seen.finder).front:
        front = next((repr(app.name) for app in seen.apps if app.front), "another program")
        return seen.unread or f"the menu bar belongs to {front}, not to the Finder"
    if (menu := special_menu(finder)) and (item := shut_down_item(menu)):
        return Action("choose", finder, element=item, menu=menu)
    return finder.menus_unread or "the Finder shows no Special > Shut Down"
