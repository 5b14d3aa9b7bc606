"""What a test's input means for the account: whether it asks a program to end, or would dismiss an unread alert."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.key_layout import split_chord
from macrig.base.waiting import Deadline
from macrig.ui.account import ON_SCREEN
from macrig.ui.backend import Action
from macrig.ui.desktop import Desktop
from macrig.ui.model import FINDER, AppView, Box, Element, MenuView, Snapshot, WindowView, overlap
from macrig.ui.quitting import is_cancel, is_quit, turns_off
from macrig.ui.signs import NOTICE
from macrig.ui.watch import Shown, Watch

SENDS_NOTHING = ("describe", "read back", "read screen")
# Nothing confirms blind input, so the program gets this long to act on it before the machine is judged.
_BLIND_SECONDS = 0.1
# An agent that is silent this long, with an alert in front, is held up by it. Pixels alone are less sure.
_STARVED_SECONDS, _STARVED_BY_PIXELS_SECONDS = 3.0, 10.0


class Intent:
    """Is told of each input before it is sent, and of what the test looks at."""

    def __init__(self, desktop: Desktop) -> None:
        self._desktop = desktop
        self._account = desktop.account
        self._signs = desktop.signs
        self._watch = Watch(desktop)

    # Acts by name

    def before_action(self, action: Action) -> None:
        if action.verb in SENDS_NOTHING:
            return
        if action.verb == "launch":
            self._watch.look(closely=True)
        self._watch.require_ends_asked_for()
        app, element = action.app, (action.element, *action.choices)[-1]
        if action.verb in ("type", "key") and not action.window:
            self._require_seen(app, is_deliberate=action.verb == "key")
        if action.verb == "key":
            self._note_key(app, action.text)
        elif action.verb == "quit":
            self._account.ask_to_end(app.name)
        elif action.verb in ("choose", "press", "answer") and element:
            self._note_choice(app, action.menu, element)
            if action.window:
                self._account.answer(app.name, action.window)
        self._account.note_input()

    # The keyboard, the mouse and the screen themselves

    def before_typing(self) -> None:
        self._before_blind_input(is_deliberate=False)

    def before_key(self, chord: str) -> None:
        for app in self._before_blind_input(is_deliberate=True)[1]:
            self._note_key(app, chord)

    def before_click(self, point: tuple[int, int]) -> None:
        outer, apps = self._before_blind_input(is_deliberate=True)
        self._note_pointer(outer, apps, point)

    def before_release(self, point: tuple[int, int]) -> None:
        """A drag is about to end. It may have gone down a menu."""
        outer = self._watch.from_outside(patiently=True)
        self._note_pointer(outer, [app for app in outer.apps if app.front], point)

    def before_menu(self, path: tuple[str, ...]) -> None:
        for app in self._before_blind_input(is_deliberate=True)[1]:
            menu = next((menu for menu in app.menus if menu.title == path[0]), MenuView(path[0]))
            named = (item for item in menu.items if item.title.strip("… ") == path[-1].strip("…. "))
            self._note_choice(app, menu, next(named, Element("menu item", path[-1])))

    def looked_at(self, box: Box) -> None:
        """The test has read this part of the screen."""
        for owner, alert in self._alerts(self._watch.from_outside(patiently=True)):
            if alert.box and overlap(alert.box, box):
                self._account.look_at(owner, alert)

    def while_waiting(self) -> None:
        self._watch.look()

    def while_agent_is_silent(self, seconds: float) -> None:
        """An alert of the Finder's stops NOW. Read it and dismiss it from outside, and raise unless it was seen."""
        if self._signs is None:
            return
        outer = Watch(outside := self._desktop.outside).look(
            self._watch.from_outside(patiently=True), closely=True
        )
        if seconds < (_STARVED_BY_PIXELS_SECONDS if outer.unread else _STARVED_SECONDS):
            return
        for owner, alert in self._alerts(outer):
            if owner in (FINDER, ON_SCREEN):
                error = (
                    None
                    if self._account.has_seen(owner, alert)
                    else self.unseen(owner, alert, "kept NOW from answering")
                )
                self._watch.dismiss(Shown(alert, None if outer.unread else outer.finder), outside)
                if error:
                    self._account.cleared_alert = error
                    raise error

    def require_alerts_seen(self, outer: Snapshot) -> None:
        """Raise for an alert that the test has not looked at, before the machine is rewound or turned off."""
        if error := self._account.cleared_alert:
            self._account.cleared_alert = None
            raise error
        is_agent_needed = outer.unread and not self._desktop.is_outside and self._account.launched
        seen = self._desktop.read() if is_agent_needed else outer
        for owner, alert in self._alerts(seen):
            self.require_seen(owner, alert)

    def require_seen(self, owner: str, alert: WindowView) -> None:
        if not self._account.has_seen(owner, alert):
            raise self.unseen(owner, alert, "the test never looked at")

    def unseen(self, owner: str, alert: WindowView, which: str) -> GuestError:
        text = alert.text
        if self._signs:
            self._signs.await_drawing()
        if self._signs and alert.box and (alert.text_doubt or not text):
            text = self._signs.text_on_screen(alert.box) or text
        message = (
            f"{owner} shows an alert that {which}: {' '.join(text.split())!r}. "
            "If the alert is expected, read it first, as with app.dialog() or vm.screen.wait_for_text."
        )
        return self._desktop.failure(GuestError, message, Category.UNSEEN_ALERT)

    def _before_blind_input(self, *, is_deliberate: bool) -> tuple[Snapshot, list[AppView]]:
        """Look for a crash. Return the desktop, and the front program or else each that might be in front."""
        outer = self._watch.look(closely=True)
        self._watch.require_ends_asked_for()
        apps = [app for app in outer.apps if app.front]
        if outer.unread:
            apps = [AppView(name) for name in self._account.launched | {FINDER}]
            for owner, alert in self._alerts(outer):
                if not self._account.has_seen(owner, alert):
                    raise self.unseen(owner, alert, "the test has not looked at, and its input could dismiss")
        for app in apps:
            self._require_seen(app, is_deliberate=is_deliberate)
        self._account.note_input()
        self._account.blind_input = Deadline(_BLIND_SECONDS)
        return outer, apps

    def _require_seen(self, app: AppView, *, is_deliberate: bool) -> None:
        """One key or click may answer a question that the test knew would come. A message has to be read."""
        for alert in app.alerts[:1]:
            if is_deliberate and len(alert.buttons) > 1:
                self._account.look_at(app.name, alert)
            elif not self._account.has_seen(app.name, alert):
                raise self.unseen(app.name, alert, "the test has not looked at, and its input could dismiss")

    def _alerts(self, snapshot: Snapshot) -> list[tuple[str, WindowView]]:
        if not snapshot.unread:
            return [(app.name, alert) for app in snapshot.apps for alert in app.alerts]
        alert = self._signs and self._signs.alert_on_screen()
        if alert and alert.id != NOTICE:
            return [(ON_SCREEN, alert)]
        self._account.see_no_alert_on_screen()
        return []

    def _note_pointer(self, outer: Snapshot, apps: list[AppView], point: tuple[int, int]) -> None:
        if self._signs and not outer.unread:
            menu, element = self._signs.under_pointer(outer, point)
            if element and apps:
                self._note_choice(apps[0], menu, element)

    def _note_key(self, app: AppView, chord: str) -> None:
        held, key = split_chord(chord)
        keys, buttons = (*held, key.lower()), [b for window in app.windows[:1] for b in window.buttons]
        if keys == ("command", "q") or (keys in (("return",), ("enter",)) and any(map(is_quit, buttons))):
            self._account.ask_to_end(app.name)
        elif keys in (("escape",), ("command", ".")):
            self._account.cancel_end(app.name)

    def _note_choice(self, app: AppView, menu: MenuView | None, element: Element) -> None:
        if is_quit(element):
            self._account.ask_to_end(app.name)
        elif app.name == FINDER and menu and turns_off(app, menu, element):
            self._account.is_shutting_down = True
        elif is_cancel(element):
            self._account.cancel_end(app.name)
