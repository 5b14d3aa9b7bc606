"""A back end of `ui` that is a script, not a Mac, and a clock that moves only when `ui` pauses."""

import itertools
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pytest
from macrig import Refused
from macrig.base import waiting
from macrig.ui import launching
from macrig.ui.backend import Limits, TryAgain
from macrig.ui.cleanup import Cleanup
from macrig.ui.desktop import Desktop
from macrig.ui.files import locate
from macrig.ui.model import FINDER, AppView, Element, MenuView, Snapshot, WindowView

ALERT = "The application “{}” has unexpectedly quit, because an error of type {} occurred."
_time = SimpleNamespace(now=0.0)
_ids = itertools.count(1)


def pause(seconds):
    _time.now += max(seconds, 1e-6)


@pytest.fixture(scope="module")
def clock():
    with mock.patch.object(waiting, "time", SimpleNamespace(monotonic=lambda: _time.now)):
        yield


def window(title, *elements, is_dialog=True):
    """Each element is an `Element`, or the title of a button."""
    items = [Element("button", item) if isinstance(item, str) else item for item in elements]
    numbered = tuple(replace(item, number=number) for number, item in enumerate(items, 1))
    text = "\n".join(item.text for item in items if item.kind in ("label", "field"))
    known = {"id": str(next(_ids)), "handle": "ref", "is_dialog": is_dialog}
    return WindowView("window", title, text=text, elements=numbered, **known)


def alert(text, *buttons):
    return window("", Element("label", text, text=text), *(buttons or ["OK"]))


def menu(title, *items):
    return MenuView(title, tuple(Element("menu item", i) if isinstance(i, str) else i for i in items))


class Process:
    def __init__(self, name, windows, menus):
        self.name, self.windows, self.menus = name, list(windows), tuple(menus)
        self.serial = (0, next(_ids))
        self.unread = None
        self.menus_at_click = None
        """If set, what its menus become at a click in the menu bar."""
        self.drawn = None
        """What OCR reads in any of its windows."""
        self.on = {}
        """What it does in place of the usual, by the verb or by the title of what is pressed or chosen."""


class ScriptedMac:
    """Like Mac OS, it shows a crash's alert only once the Finder has run in front, and a dialog blocks Quit."""

    def __init__(self, timeout=30, limits=None):
        self.limits = limits or Limits()
        self.processes = []
        self.finder = self.start(FINDER, menus=[menu("Special", "Restart", "Shut Down")])
        self.installed = {}
        """What launching each path does."""
        self.files = ScriptedFiles()
        self.hiccups = []
        """What goes wrong with the next calls: None, "unread" for a reading or "busy" for an act."""
        self.done, self.receipts, self.crashes, self.events, self.screenshots = [], [], [], [], []
        self._unreported = []
        self.desktop = Desktop(
            self,
            timeout,
            pause,
            self.screenshots.append,
            self.crashes.append,
            partial(locate, self.files),
            self._keep_receipt,
        )

    def start(self, name, *windows, menus=()):
        self.processes.insert(0, process := Process(name, windows, menus))
        return process

    def end(self, process, error_type=None):
        self.processes.remove(process)
        if error_type is not None:
            self._unreported.append(alert(ALERT.format(process.name, error_type)))

    def application(self, name, timeout=None):
        return launching.running(self.desktop, name, timeout)

    def launch(self, path):
        return launching.launch(self.desktop, path)

    def cleanup(self, *launched):
        def record(event, **fields):
            self.events.append((event, fields))

        for name in launched:
            self.desktop.account.adopt(name, from_outside=False)
        return Cleanup(replace(self.desktop, record=record))

    def read(self, newer_than, timeout, *, programs_only=False):
        if self._hiccup("unread"):
            return Snapshot(unread="the guest is busy")
        views = []
        for process in self.processes:
            view = AppView(process.name, front=process is self.processes[0], serial=process.serial)
            if programs_only or process.unread:
                views.append(replace(view, unread=process.unread or "not asked for"))
            else:
                views.append(replace(view, windows=tuple(process.windows), menus=process.menus * view.front))
        if self.processes[0] is self.finder and self._unreported and not programs_only:
            self.finder.windows += self._unreported
            self._unreported = []
        return Snapshot(tuple(views))

    def perform(self, action, seen, timeout):
        verb, app, shown, element, _, text, *_ = action
        if verb == "describe":
            return {str(button.number): {"item": button.number} for button in shown.buttons}
        if self._hiccup("busy"):
            raise TryAgain(verb, "busy", "the guest is busy")
        if verb == "launch":
            self.installed[text]()
            return {}
        process = next(
            (p for p in self.processes if p.name == app.name and app.serial in (None, p.serial)), None
        )
        if process is None or (shown and verb != "read back" and shown not in process.windows):
            raise TryAgain(verb, "stale", "that has gone")
        if verb == "read back":
            return {"text": process.windows[0].elements[element.number - 1].text}
        path = " > ".join(item.title for item in (element, *action.choices)) if element else ""
        self.done.append((process, verb, text or path))
        if verb == "read screen":
            return (
                {}
                if process.drawn is None
                else {"window": replace(shown, text=process.drawn, text_doubt="OCR")}
            )
        if verb in ("refresh menus", "choose") and self.limits.has_stale_menus:
            self._open_menus(process, action)
        if reaction := process.on.get(element and element.title) or process.on.get(verb):
            reaction()
        elif verb in ("pick", "scroll", "move", "resize"):
            process.windows[process.windows.index(shown)] = _changed(action)
        else:
            self._as_usual(process, verb, shown, element, text)
        return {}

    def acts(self, *verbs):
        return [what for _, verb, what in self.done if verb in verbs]

    def _open_menus(self, process, action):
        if process.windows and process.windows[0].is_dialog:
            raise TryAgain(action.verb, "modal", "a modal dialog is in front")
        process.menus = tuple(process.menus_at_click or process.menus)
        if action.verb == "choose" and not any(action.element in each.items for each in process.menus):
            self.done.pop()
            raise TryAgain(action.verb, "stale", "the item changed as its menu opened")

    def _as_usual(self, process, verb, shown, element, text):
        windows = process.windows
        if verb == "activate":
            self.processes.sort(key=lambda other: other is not process)
        elif verb == "quit" and not (windows and windows[0].is_dialog):
            self.end(process)
        elif verb == "select":
            if windows[0].is_dialog:
                raise Refused(verb, "modal", "a dialog is in front")
            windows.sort(key=lambda other: other is not shown)
        elif verb in ("close", "answer"):
            windows.remove(shown)
        elif verb in ("toggle", "fill") or (shown and text == "tab"):
            items = list(shown.elements)
            if verb == "key":
                items = [replace(item, focused=item is element) for item in items]
            else:
                change = {"text": text} if verb == "fill" else {"checked": not element.checked}
                items[element.number - 1] = replace(element, **change)
            windows[windows.index(shown)] = replace(shown, elements=tuple(items))

    def _hiccup(self, kind):
        return bool(self.hiccups) and self.hiccups[0] in (kind, None) and self.hiccups.pop(0)

    def _keep_receipt(self, operation, facts):
        self.receipts.append((operation, facts))


def _changed(action):
    """Return the action's window as it is after the action."""
    shown, element = action.window, action.element
    if action.verb in ("move", "resize"):
        (left, top, right, bottom), (x, y) = shown.box, action.numbers
        moved, resized = (x, y, x + right - left, y + bottom - top), (left, top, left + x, top + y)
        return replace(shown, box=moved if action.verb == "move" else resized)
    if action.verb == "scroll":
        new = replace(element, value=action.numbers[0], text=str(action.numbers[0]))
    else:
        [choice] = action.choices
        choices = tuple(replace(item, checked=item is choice) for item in element.choices)
        new = replace(element, choices=choices, value=choice.number, text=choice.title)
    return replace(shown, elements=tuple(new if item is element else item for item in shown.elements))


class ScriptedFiles(dict):
    """Each file by its path, with None for a folder."""

    root = "Disk"

    def names(self, folder=""):
        return [path.rpartition(":")[2] for path in self if path.rpartition(":")[0] == folder]

    def stat(self, path):
        if path not in self:
            return None
        entry = {"name": path.rpartition(":")[2], "isFolder": self[path] is None}
        return entry if entry["isFolder"] else entry | {"fileType": self[path].type}
