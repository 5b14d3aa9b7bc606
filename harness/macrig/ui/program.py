"""Watching and acting on one running program. `Application` and the locators are built on this."""

from collections.abc import Iterator
from dataclasses import replace

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.steps import mark_act, mark_reading
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, Facts, TryAgain
from macrig.ui.desktop import Desktop
from macrig.ui.identity import Identity
from macrig.ui.intent import SENDS_NOTHING, Intent
from macrig.ui.model import AppView, Snapshot, WindowView
from macrig.ui.seen import Seen
from macrig.ui.watch import Watch

_WAIT_SECONDS = 1.0
# How long an act is watched for an effect, which it need not have.
_EFFECT_SECONDS = 1.0
_AFTERMATH_SECONDS = 0.05
# However short a wait is, the program gets this long to come to the front and be read.
_FIRST_READING_SECONDS = 3.0
_ONLY_TO_READ = ("refresh menus", *SENDS_NOTHING)


class Program:
    """One program on a desktop. Each reading of its windows raises `Crashed` if Mac OS reports a crash."""

    def __init__(self, desktop: Desktop, identity: Identity) -> None:
        self.desktop = desktop
        self.identity = identity
        self.name = identity.name
        self.watch = Watch(desktop)

    def process(self, patience: float = 0) -> AppView | None:
        """Return the program's entry in the list of running programs, or None if it has ended."""
        return self.identity.find(self.desktop.programs(patience))

    def views(self, deadline: Deadline, *, in_front: bool = True) -> Iterator[AppView]:
        """Yield a fresh view, then one after each change, until the deadline or the program's end.

        Mac OS disables a background program's controls and hides its menus, so by default the program is
        brought to the front, and counts as unread until it is there.
        """
        desktop, patience = self.desktop, Deadline(max(deadline.seconds, _FIRST_READING_SECONDS) * in_front)
        snapshot: Snapshot | None = None
        for _ in desktop.tries(Deadline(float("inf"))):
            snapshot = desktop.read(snapshot, min(deadline.remaining, _WAIT_SECONDS))
            self.watch.look(snapshot)
            view, problem = self.identity.find(snapshot), snapshot.unread
            if not view or not view.front:
                if (process := self.process()) is None:
                    self.watch.look_after_end()
                    mark_reading(Seen(gone := AppView(self.name, running=False)))
                    yield gone
                    return
                if in_front and not process.front:
                    problem = desktop.bring_forward(process) or "it did not come to the front"
                if in_front or not view:
                    view = AppView(self.name, unread=problem or "its windows have not been seen yet")
            if not view.unread:
                patience = deadline
            mark_reading(Seen(view))
            yield replace(view, seen=snapshot)
            if deadline.expired and patience.expired:
                return

    def await_effect(self, before: AppView) -> None:
        """Return once the program has changed or ended, or has had a second in which to do so."""
        for view in self.views(Deadline(_EFFECT_SECONDS), in_front=False):
            if not view.unread and view != before:
                # This change may be the late end of the step before, with the act's own effect just behind it.
                if view.running:
                    list(self.views(Deadline(_AFTERMATH_SECONDS), in_front=False))
                return

    def perform(self, action: Action, timeout: float | None = None) -> Facts:
        """Carry out an action once, bound to the snapshot in which its program was seen."""
        Intent(self.desktop).before_action(action)
        if action.verb not in _ONLY_TO_READ:
            mark_act(Seen(action.app) if action.element else None)
        return self.desktop.backend.perform(action, action.app.seen, self.desktop.deadline(timeout).seconds)

    def perform_when_ready(self, action: Action, timeout: float | None) -> None:
        """Carry out an action on the whole program, and try again while the back end says that it did nothing."""
        for _ in self.desktop.tries(deadline := self.desktop.deadline(timeout)):
            try:
                self.perform(action)
                return
            except TryAgain:
                self.watch.look()
                if deadline.expired:
                    raise

    def look_at(self, window: WindowView | None) -> None:
        """Note that the test has read a window, or something in it."""
        if window and window.is_alert:
            self.desktop.account.look_at(self.name, window)

    def keep_receipt(self, operation: str, /, **facts: object) -> None:
        self.desktop.keep_receipt(operation, {"application": self.name, **facts})

    def vanished(self, during: str) -> GuestError:
        """Make the error for a program that the test still needed. Raises `Crashed` if nobody asked it to end."""
        self.watch.require_ends_asked_for(during)
        message = f"{self.name} had already ended {during}"
        return self.desktop.failure(GuestError, message, Category.NOT_RUNNING)
