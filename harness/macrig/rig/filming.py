"""Filming a test's machine, and deciding at the very end of the test whether the film is kept."""

import re
from collections.abc import Callable

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.evidence.events import Event, EventLog, read_events
from macrig.evidence.film import Film
from macrig.evidence.rung import summarize
from macrig.machine.machine import Machine
from macrig.rig.launch import Launch


class Filming:
    """One film through all of a machine's restarts and rewinds. Nothing that goes wrong with it fails a test."""

    def __init__(self, events: EventLog, launch: Launch) -> None:
        self._events = events
        self._always = launch.film == "always"
        self._film = Film(events.seconds, lambda: events.failed_at)
        # QEMU opens no window by itself once it has a VNC server.
        self._is_on = launch.film != "never" and launch.viewer != "window"
        if self._is_on:
            events.before_close.append(self._finish)

    def start(self, new_machine: Callable[[Film | None], Machine]) -> Machine:
        """Start a machine that can be filmed, or else one that cannot, if this QEMU has no working VNC."""
        if self._is_on:
            try:
                return new_machine(self._film)
            except RigError as error:
                if error.category != Category.QEMU_REFUSED or not re.search("(?i)vnc|keymap", str(error)):
                    raise
                self._is_on = False
                self._film.stop(f"this QEMU would not start with a VNC server. {error}")
        return new_machine(None)

    def _finish(self) -> None:
        """Run when the test's events are complete, since a fixture can still fail after the disk check."""
        try:
            if self._always or went_wrong(read_events(self._events.folder)):
                for problem in self._film.problems:
                    self._events.record("warning", message=f"the film is not whole: {problem}")
                self._film.save(self._events.folder)
        except Exception as error:
            reason = getattr(error, "strerror", None) or repr(error)
            self._events.record("warning", message=f"the film could not be written: {reason}")
        finally:
            self._film.discard()


def went_wrong(events: list[Event]) -> bool:
    """Whether a test failed, was cut short or had to be called again, or a `prepare` function failed."""
    kinds = {event["event"] for event in events}
    if "rung" not in kinds:
        return "failure" in kinds
    return "called-again" in kinds or summarize("", events).ended_badly
