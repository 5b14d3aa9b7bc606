"""Ending a test's programs and choosing the Finder's Special > Shut Down, which leaves the volumes clean."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import OutcomeUnknown, Refused
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, TryAgain
from macrig.ui.crashes import Crashed
from macrig.ui.desktop import Desktop, ways_out, words_of
from macrig.ui.intent import Intent
from macrig.ui.model import FINDER, AppView, Snapshot, WindowView
from macrig.ui.quitting import shut_down_item, special_menu
from macrig.ui.watch import FindersTurn, Watch

_EFFECT_SECONDS = 2.0


class Cleanup:
    """Clears a desktop after a test. What should fail the test is kept in `errors`, for the caller to raise last."""

    def __init__(self, desktop: Desktop) -> None:
        self.errors: list[GuestError] = []
        self.stayed: list[str] = []
        """The names of the launched programs that would not quit."""
        self._desktop = desktop = replace(desktop, timeout=_EFFECT_SECONDS, note_crash=lambda _: None)
        self._account, self._watch, self._intent = desktop.account, Watch(desktop), Intent(desktop)
        self._touched: set[str] = set()
        """The programs that cleanup has acted on. An alert that follows from that is not the test's."""

    @property
    def _launched(self) -> set[str]:
        return self._account.launched - {*self._desktop.backend.limits.own_programs}

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except GuestError as error:
            if not isinstance(error, Crashed) and error.category != Category.UNSEEN_ALERT:
                raise
            if str(error) not in map(str, self.errors):
                self.errors.append(error)

    def take_stock(self) -> None:
        """Look at the desktop as the test has left it, before any program is asked to end."""
        self._desktop.pause(self._account.blind_input.remaining)
        outer = Snapshot(unread="a crash came first")
        with self._noting():
            outer = self._watch.look(closely=True)
            if (
                not self._desktop.is_outside
                and self._launched
                and (outer.unread or self._account.known_only_to_agent)
            ):
                self._desktop.read(programs_only=True)
            self._watch.require_ends_asked_for()
            self._intent.require_alerts_seen(outer)

    def end_programs(self, deadline: Deadline) -> None:
        """Quit each launched program. A program in a dialog ignores that, so dialogs are dismissed, unsaved."""
        asked: set[object] = set()
        self._account.is_shutting_down = True
        for _ in self._desktop.tries(deadline, 0.01) if self._launched else ():
            if (listed := self._desktop.read(programs_only=True)).unread:
                self.stayed = self.stayed or sorted(self._launched)
                continue
            running = [app for app in listed.apps if app.name in self._launched]
            self.stayed = [app.name for app in running]
            if not running:
                return
            # A busy guest refuses an act, and may take it the next time.
            with contextlib.suppress(Refused), self._noting():
                self._step_towards_exit(max(running, key=lambda app: app.front), asked)

    def _step_towards_exit(self, process: AppView, asked: set[object]) -> None:
        desktop, which = self._desktop, (process.name, process.serial)
        if not process.front:
            desktop.bring_forward(process)
        if (seen := desktop.read()).unread:
            return None
        outer = self._watch.look(seen)
        if seen.finder.front and seen.finder.alerts:
            return self._dismiss(seen.finder, seen.finder.alerts[0], seen)
        app = next((app for app in seen.apps if (app.name, app.serial) == which), process)
        if process.front and app.windows and ways_out(app.windows[0]):
            self._dismiss(app, app.windows[0], seen)
            asked.discard(which)
        elif which not in asked and (process.front or not desktop.is_outside):
            quiet = {not (one.unread or one.alerts) for one in outer.apps if one.name == app.name}
            if desktop.is_outside or quiet == {True} or (process.front and not app.unread):
                self._touched.add(app.name)
            desktop.backend.perform(Action("quit", process), None, desktop.timeout)
            asked.add(which)
        return None

    def _dismiss(self, app: AppView, window: WindowView, seen: Snapshot) -> None:
        if window.is_alert and app.name not in self._touched:
            with self._noting():
                self._intent.require_seen(app.name, window)
        self._touched.add(app.name)
        self._desktop.dismiss(
            app, window, seen, ways_out(window) or (window.buttons if window.is_alert else [])[-1:]
        )

    def reach_finder(self, deadline: Deadline) -> tuple[Action, Snapshot]:
        """Bring the Finder forward, dismiss any alert, and return the action that would shut down."""
        account, turn = self._account, FindersTurn(self._account.late_alert_seconds)
        for seen in self._desktop.watch_finder(deadline, 0.001):
            choice, errors = shut_down_choice(seen), len(self.errors)
            may_have_crashed = account.suspects or account.launched
            is_over = isinstance(choice, Action) and (not may_have_crashed or turn.is_over())
            try:
                with self._noting():
                    self._watch.look(seen, closely=is_over and bool(account.suspects))
                    for app in (app for app in seen.apps if app.front and app.alerts):
                        choice = f"{app.name} shows {app.alerts[0].summary()}"
                        # On a real Mac, another program may hold somebody's unsaved work.
                        if self._desktop.signs or app.name in (FINDER, *account.launched):
                            self._dismiss(app, app.alerts[0], seen)
            except Refused as refusal:
                choice = str(refusal)
            if len(self.errors) > errors:
                choice = "a crash's alert was in the way"
            if isinstance(choice, Action) and (is_over or deadline.expired):
                return choice, seen
            if not (isinstance(choice, Action) or seen.unread):
                turn = FindersTurn(account.late_alert_seconds)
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

    def while_agent_is_silent(self, seconds: float) -> None:
        with self._noting():
            self._intent.while_agent_is_silent(seconds)

    def while_shutting_down(self, *, discarding: bool) -> list[str]:
        """Look from outside for a crash. Describe each dialog in the way, or with `discarding` dismiss it."""
        seen = Snapshot()
        with self._noting():
            seen = self._watch.look()
        for app in (app for app in seen.apps if discarding and app.front and app.alerts):
            with contextlib.suppress(Refused):
                self._desktop.outside.dismiss(app, app.alerts[0], seen, ways_out(app.alerts[0]))
        return [] if discarding else _described(seen)

    def obstacles(self) -> list[str]:
        """Describe each dialog that may be holding up a Shut Down that was chosen, and note any crash."""
        for _ in self._desktop.tries(Deadline(_EFFECT_SECONDS), 0.05):
            seen = self._desktop.read()
            if any(app.front and not app.unread for app in seen.apps):
                break
        with self._noting():
            self._watch.look(seen)
        return _described(seen)


def _described(seen: Snapshot) -> list[str]:
    dialogs = [(app, window) for app in seen.apps for window in app.windows if ways_out(window)]
    return [f"{app.name} shows a dialog: {words_of(window) or window.title!r}" for app, window in dialogs]


def shut_down_choice(seen: Snapshot) -> Action | str:
    """Return the action that shuts down, or the reason why this snapshot does not allow it."""
    if not (finder := seen.finder).front:
        front = next((repr(app.name) for app in seen.apps if app.front), "another program")
        return seen.unread or f"the menu bar belongs to {front}, not to the Finder"
    if (menu := special_menu(finder)) and (item := shut_down_item(menu)):
        return Action("choose", finder, element=item, menu=menu)
    return finder.menus_unread or "the Finder shows no Special > Shut Down"
