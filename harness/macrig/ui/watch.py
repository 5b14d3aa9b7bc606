"""The watch for crashes. A crash has several signs, each enough alone, and none needs English or an agent.

They are Mac OS's error code in low memory, an alert after a program's end, and an end that nobody asked for.
"""

import contextlib
from dataclasses import replace
from typing import NamedTuple

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.steps import unrecorded
from macrig.base.waiting import Deadline
from macrig.ui.account import ALERT_SECONDS
from macrig.ui.backend import TryAgain
from macrig.ui.crashes import Crashed, crash_from, is_crash_code, names_in, says_crashed
from macrig.ui.desktop import Desktop, ways_out
from macrig.ui.model import FINDER, AppView, Snapshot, WindowView, overlap
from macrig.ui.signs import NOTICE

# How long Mac OS may take, after it has set the error code, to end the program.
_END_SECONDS = 2.0
_NO_SIGNS = Snapshot(unread="a real Mac cannot be seen from outside")


class Shown(NamedTuple):
    """An alert. One that was found only by its pixels has no `owner`."""

    window: WindowView
    owner: AppView | None = None


class FindersTurn:
    """Tells when the Finder has had time to report a crash: between two readings in front, and `seconds`."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._deadline: Deadline | None = None

    def is_over(self) -> bool:
        """Call it for each reading that shows the Finder in front."""
        if self._deadline is None:
            self._deadline = Deadline(self.seconds)
            return False
        return self._deadline.expired


class Watch:
    """Looks at a desktop and keeps its account. It holds no state, so any number can share one desktop."""

    def __init__(self, desktop: Desktop) -> None:
        self._desktop = desktop
        self._account = desktop.account
        self._signs = desktop.signs

    def begin(self) -> None:
        """Note the programs and the error code of a machine that has just been booted or restored."""
        if self._signs:
            self._account.system_error = self._signs.system_error()
            self.from_outside(patiently=True)

    def from_outside(self, *, patiently: bool) -> Snapshot:
        if self._signs is None:
            return _NO_SIGNS
        if not (snapshot := self._signs.desktop(patiently=patiently)).unread:
            self._account.see_from_outside(snapshot)
        return snapshot

    def look(self, seen: Snapshot | None = None, *, closely: bool = False) -> Snapshot:
        """Raise `Crashed` if Mac OS has reported a crash, and else return the desktop as it is seen from outside.

        `seen` is what the desktop's own back end has just read. Looking `closely` may take a screenshot.
        """
        desktop, has_dialog = self._desktop, bool(seen and seen.finder.dialogs)
        outer = seen if seen and desktop.is_outside else self.from_outside(patiently=closely or has_dialog)
        if has_dialog and not desktop.is_outside and (outer.unread or self._account.known_only_to_agent):
            desktop.read(programs_only=True)
        shown = self._report_in(outer) or (self._report_in(seen) if seen and outer.unread else None)
        shown = shown or (self._report_on_screen(outer) if closely else None)
        if shown or self._new_code() is not None:
            self._raise_crash(shown, outer)
        return outer

    def look_after_end(self) -> None:
        """After a program's end, raise `Crashed` if it crashed. The Finder shows its alert only once in front."""
        desktop, turn = self._desktop, FindersTurn(self._account.late_alert_seconds)
        self.look(closely=True)
        # If another program's dialog holds the front, the look before Shut Down is the one that counts.
        for snapshot in desktop.watch_finder(Deadline(desktop.timeout / 4 + turn.seconds)):
            is_over = snapshot.finder.front and not snapshot.finder.unread and turn.is_over()
            self.look(snapshot, closely=is_over and bool(turn.seconds))
            if is_over:
                self._account.has_heard_finder = True
                return

    def require_ends_asked_for(self, during: str = "") -> None:
        """Raise `Crashed` for a program that has ended although nobody asked it to."""
        if self._account.unasked:
            self._desktop.pause(self._account.settling.remaining)
            self.look_after_end()
            name = min(self._account.unasked)
            self._account.note_crash({name}, with_alert=False)
            what = (
                f"{name} vanished{during and f' {during}'}: it has ended, and nobody asked it to. Some crashes leave "
                "no other sign. If it was meant to end there, call wait_for_exit() on it"
            )
            raise self._noted(Crashed(name, None, what=what, category=Category.VANISHED))

    def settle(self) -> Snapshot:
        """Look for the last time at a machine that is about to be saved, rewound or cut off. The front stays."""
        desktop, account = self._desktop, self._account
        desktop.pause(account.blind_input.remaining)
        outer = self.look(closely=True)
        if not desktop.is_outside and account.launched and (outer.unread or account.known_only_to_agent):
            desktop.programs()
        self.require_ends_asked_for()
        if account.suspects:
            front = account.front
            if not account.has_heard_finder:
                self.look_after_end()
                account.settling = Deadline(ALERT_SECONDS)
            desktop.pause(account.settling.remaining)
            self.look(desktop.read(), closely=True)
            account.note_input()
            desktop.return_to_front(front)
            outer = self.from_outside(patiently=True)
        return outer

    # The signs

    def _new_code(self) -> int | None:
        code = self._signs.system_error() if self._signs else None
        if code is None or code == self._account.system_error:
            self._account.left_no_code = set(self._account.suspects)
            return None
        if self._account.system_error is None or not is_crash_code(code):
            self._account.system_error = code
            return None
        return code

    def _report_in(self, snapshot: Snapshot) -> Shown | None:
        """Return the alert that reports a crash, whoever owns it."""
        account = self._account
        follows_an_end = (account.suspects or account.awaits_alert) and not account.has_input_since_end
        for app in snapshot.apps:
            for window in app.dialogs if app.name == FINDER else app.alerts:
                is_finders = app.name == FINDER and window.is_alert
                is_unreadable = window.text_doubt and account.suspects
                if says_crashed(window.text) or (
                    app.name not in account.suspects and names_in(window.text, account.suspects)
                ):
                    return Shown(window, app)
                if is_finders and (follows_an_end or is_unreadable):
                    return Shown(window, app)
                # The agent that could tell of this program's end may be held up by the alert.
                if is_finders and self._signs and names_in(window.text, account.known_only_to_agent):
                    return Shown(window, app)
        return None

    def _report_on_screen(self, outer: Snapshot) -> Shown | None:
        """Return an alert or a notice that follows a program's end, and that is no listed program's window."""
        account = self._account
        has_ended = bool(account.suspects or account.awaits_alert)
        if not (self._signs and (has_ended or outer.unread) and (alert := self._signs.alert_on_screen())):
            return None
        assert alert.box
        if not outer.unread:
            # The window may have opened since memory was read.
            windows = [
                w
                for seen in (outer, self.from_outside(patiently=True))
                for app in seen.apps
                for w in app.windows
            ]
            if alert.id != NOTICE and any(
                w.box and w.is_dialog and overlap(w.box, alert.box) for w in windows
            ):
                return None
        alert = replace(alert, text=self._signs.text_on_screen(alert.box))
        is_ownerless = has_ended and (
            alert.id == NOTICE or not outer.unread or not account.has_input_since_end
        )
        return Shown(alert) if is_ownerless or says_crashed(alert.text) else None

    # Raising it

    def _raise_crash(self, shown: Shown | None, outer: Snapshot) -> None:
        """Record the crash with its alert on the screen, and then dismiss that, so that a test can go on."""
        account, code = self._account, self._new_code()
        in_front = {account.front} if account.front else set()
        if outer.unread:
            outer = self.from_outside(patiently=True)
        desktop = self._desktop if outer.unread else self._desktop.outside
        shown = self._report_in(outer) or shown or self._await_report(desktop)
        if shown and self._signs:
            self._signs.await_drawing()
            if shown.owner is None:
                self._signs.alert_on_screen()  # Until its icon is drawn, a bomb looks like any alert.
        if shown and code is None and account.awaits_alert and not account.suspects:
            account.awaits_alert = False  # It is the late alert of a crash that has been raised.
            return self.dismiss(shown, desktop)
        ended = account.suspects or account.known_only_to_agent
        if code is not None:
            others = account.suspects | account.known_only_to_agent
            ended = (account.suspects - account.left_no_code) or others or in_front
        crash = crash_from(
            shown.window.text if shown else "", ended, code, desktop.backend.limits.placeholder
        )
        account.note_crash(
            {crash.application} if crash.application in ended else set(ended), with_alert=bool(shown)
        )
        self._noted(crash)
        # An alert that stays is met again before Shut Down. Dismissing it is no part of the test's step.
        with contextlib.suppress(GuestError), unrecorded():
            if self._signs and code is not None and account.system_error is not None:
                # With the code left in place, a second crash of the same type would change nothing.
                self._signs.set_system_error(account.system_error)
            if shown:
                self.dismiss(shown, desktop)
        raise crash

    def _await_report(self, desktop: Desktop) -> Shown | None:
        """Low memory has a new code. Give Mac OS time to end the program, and to say what it has to."""
        account, deadline = self._account, Deadline(_END_SECONDS + desktop.timeout / 4)
        ending, speaking = Deadline(_END_SECONDS), None
        for _ in desktop.tries(deadline, 0.02):
            snapshot = desktop.read()
            outer = snapshot if desktop.is_outside else self.from_outside(patiently=False)
            if shown := self._report_in(snapshot) or self._report_on_screen(outer):
                return shown
            if account.known_only_to_agent and not (account.suspects or self._desktop.is_outside):
                self._desktop.read(programs_only=True)  # It crashed before it was ever seen from outside.
            if snapshot.finder.front:
                speaking = speaking or Deadline(max(ALERT_SECONDS, account.late_alert_seconds))
            elif account.suspects:
                desktop.bring_forward(snapshot.finder, snapshot)
            if (speaking and speaking.expired) if account.suspects else ending.expired:
                break
        if self._signs:
            self._signs.alert_on_screen()  # A bomb ends no program.
        return None

    def dismiss(self, shown: Shown, desktop: Desktop) -> None:
        if shown.owner is None:
            assert self._signs
            return self._signs.dismiss_on_screen(shown.window)
        for _ in desktop.tries(desktop.deadline(None)):
            seen = desktop.read()
            owner = next((app for app in seen.apps if app.name == shown.owner.name), None)
            window = next((w for w in owner.dialogs if w.box == shown.window.box), None) if owner else None
            if owner and not owner.front:
                desktop.bring_forward(owner, seen)
            elif owner and window:
                with contextlib.suppress(TryAgain):
                    desktop.dismiss(owner, window, seen, ways_out(window) or window.buttons)
                    break
            elif not (seen.unread or (owner and owner.unread)):
                break
        return None

    def _noted(self, crash: Crashed) -> Crashed:
        desktop = self._desktop
        crash.screenshot = desktop.saved_screenshot("crash")
        if crash.screenshot:
            crash.add_note(f"  screenshot: {crash.screenshot}")
        desktop.note_crash(crash)
        desktop.keep_receipt(
            "crash", {key: getattr(crash, key) for key in ("application", "error_type", "alert")}
        )
        return crash
