"""The account of a machine's programs: which run, which have ended, and whether the test asked for that."""

from collections import Counter
from typing import Any, NamedTuple

from macrig.base.errors import GuestError
from macrig.base.waiting import Deadline
from macrig.ui.identity import Identity
from macrig.ui.model import FINDER, Box, Snapshot, WindowView, overlap

# How long after a program's end Mac OS may take to say that it crashed, once the Finder is in front.
ALERT_SECONDS = 0.5
ON_SCREEN = "the screen"
"""The owner of an alert that was found only by its pixels."""


class _Seen(NamedTuple):
    """An alert that the test has looked at. Its `text` is None if it could not be read whole."""

    owner: str
    box: Box | None
    text: str | None


class Account:
    """One machine has one account, whichever back ends read it. It does no reading itself."""

    def __init__(self, late_alert_seconds: float = 0) -> None:
        self.late_alert_seconds = late_alert_seconds
        """How long the Finder of this Mac is known to take, once in front, to report a crash."""
        self.identities: list[Identity] = []
        """One for each `Application` that the test has been given."""
        self.is_attended = False
        """Whether a person can work in the machine's window, and so end programs and read alerts unobserved."""
        self.start()

    def start(self, saved: dict[str, Any] | None = None) -> None:
        """Begin again, for a machine that has been booted or that goes on from what `save` returned."""
        saved = saved or {}
        self.launched = set[str](saved.get("launched", ()))
        """The programs that the test started or took up, by any means. They are ended before Shut Down."""
        self.suspects = set[str]()
        """The programs that have ended, and that Mac OS may yet say have crashed."""
        self.left_no_code = set[str]()
        """The suspects after whose end the error code was seen to be unchanged."""
        self.unasked = set[str]()
        """The programs that have ended although nobody asked them to."""
        self.front: str | None = None
        self.system_error: int | None = None
        """The code that low memory held when the watch began."""
        self.is_shutting_down = False
        self.has_heard_finder = False
        """Whether the Finder has been in front, with no alert, since the last end."""
        self.has_input_since_end = False
        self.awaits_alert = False
        """Whether a crash has been raised whose alert has not been seen."""
        self.settling = Deadline(0)
        """Runs until the last end has had time to bring an alert."""
        self.blind_input = Deadline(0)
        """Runs until the last input that nothing confirms has had time to take effect."""
        self.cleared_alert: GuestError | None = None
        """The error for an alert that had to be dismissed before the test had looked at it."""
        self._asked = set[str](saved.get("asked", ()))
        self._seen = [_Seen(owner, box and tuple(box), text) for owner, box, text in saved.get("seen", ())]
        self._running = Counter[str]()
        self._visible: set[str] | None = None
        """Every program that has been listed from outside. A faceless one never is."""

    def save(self) -> dict[str, Any]:
        return {"launched": sorted(self.launched), "asked": sorted(self._asked), "seen": list(self._seen)}

    # Programs

    def adopt(self, name: str, *, from_outside: bool) -> None:
        """Note a program that the test has launched or taken up. It may have ended before any list had it."""
        self.launched.add(name)
        if from_outside:
            self._visible = (self._visible or set()) | {name}
        elif self._visible and name not in self._running:
            self._visible.discard(name)  # An agent launches a program before it has a menu bar.
        self._running[name] = max(self._running[name], 1)

    def see_from_outside(self, snapshot: Snapshot) -> None:
        """Take in a reading from outside, which lists every program that has a menu bar."""
        listed = Counter(app.name for app in snapshot.apps)
        if self._visible is not None:
            self.launched |= {name for name in listed if not self._running[name]} - {FINDER}
        self._visible = (self._visible or set()) | set(listed)
        self._count({name: listed[name] for name in self._visible}, snapshot)
        readable = {app.name: [w.box for w in app.alerts] for app in snapshot.apps if not app.unread}
        self._seen = [one for one in self._seen if one.box in readable.get(one.owner, [one.box])]

    def see_from_agent(self, snapshot: Snapshot) -> None:
        """Take in an agent's list. It has the system's faceless programs too, which come and go as they please."""
        listed, visible = Counter(app.name for app in snapshot.apps), self._visible or set()
        most = {name: self._running[name] if name in visible else listed[name] for name in self.launched}
        self._count({name: min(listed[name], count) for name, count in most.items()}, snapshot)

    def _count(self, running: dict[str, int], snapshot: Snapshot) -> None:
        self.front = next((app.name for app in snapshot.apps if app.front), self.front)
        for name, count in running.items():
            for _ in range(self._running[name] - count):
                self._note_end(name)
            self._running[name] = count
        self._running = +self._running

    def _note_end(self, name: str) -> None:
        if name not in self._asked and not (self.is_shutting_down or self.is_attended):
            self.unasked.add(name)
        self._asked.discard(name)
        self.suspects.add(name)
        self.left_no_code.discard(name)
        self.has_heard_finder, self.has_input_since_end = False, self.is_attended
        self.settling = Deadline(ALERT_SECONDS)

    @property
    def known_only_to_agent(self) -> set[str]:
        """The running programs whose end could not be seen from outside."""
        return set(self._running) - (self._visible or set())

    def ask_to_end(self, name: str) -> None:
        self._asked.add(name)

    def cancel_end(self, name: str) -> None:
        self._asked.discard(name)
        self.is_shutting_down = False

    def note_input(self) -> None:
        if self.has_heard_finder and self.settling.expired:
            self.suspects.clear()
            self.awaits_alert = False
        self.has_input_since_end = True

    def note_crash(self, names: set[str], *, with_alert: bool) -> None:
        """Note that the ends of these programs have been raised as a crash."""
        for name in names & self.known_only_to_agent:
            del self._running[name]
        self.unasked -= names
        self.suspects -= names
        self.awaits_alert = not with_alert
        self.has_input_since_end = False

    # Alerts

    def look_at(self, owner: str, alert: WindowView) -> None:
        if (seen := _as_seen(owner, alert)) not in self._seen:
            self._seen.append(seen)

    def has_seen(self, owner: str, alert: WindowView) -> bool:
        """Back ends agree on an alert's box. One that cannot read the text whole is taken to mean the same."""
        if self.is_attended:
            return True
        now = _as_seen(owner, alert)
        for one in self._seen:
            if ON_SCREEN in (one.owner, owner) and one.box and now.box and overlap(one.box, now.box):
                return True
            if one[:2] == now[:2] and (one == now or None in (one.text, now.text)):
                return True
        return False

    def see_no_alert_on_screen(self) -> None:
        self._seen = [one for one in self._seen if one.owner != ON_SCREEN]

    def answer(self, owner: str, alert: WindowView) -> None:
        """Forget an alert whose text is unknown once it is answered, or the next in its place would pass for it."""
        self._seen = [one for one in self._seen if one != (owner, alert.box, None)]


def _as_seen(owner: str, alert: WindowView) -> _Seen:
    return _Seen(owner, alert.box, None if alert.text_doubt or alert.text_unread else alert.text)
