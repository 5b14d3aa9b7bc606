"""One machine's watch for crashes, which lasts through its restarts and rewinds and is shared by `vm` and `now`."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from macrig.base.recording import Record
from macrig.machine.machine import Machine
from macrig.profiles.profile import Profile
from macrig.ui.account import Account
from macrig.ui.backend import Backend
from macrig.ui.desktop import Desktop
from macrig.ui.intent import Intent
from macrig.ui.watch import Watch

if TYPE_CHECKING:
    from macrig.toolbox.signs import OutsideSigns


class Watched(Protocol):
    """What the watch needs of a `Mac`."""

    @property
    def machine(self) -> Machine: ...

    def pause(self, seconds: float) -> None: ...

    def screenshot(self, name: str) -> Path | None: ...


class Watching:
    def __init__(
        self, mac: Watched, profile: Profile, record: Record, note_crash: Callable[[Exception], None]
    ) -> None:
        self.account = Account(profile.settings.deadlines.alert or 0)
        self.note_crash = note_crash
        self.has_failed = False
        """Whether the test has failed already, so that its end need not be patient."""
        self._mac = mac
        self._settings = settings = profile.settings
        self._record = record
        self._is_seen = not settings.metal and profile.hardware.screen

    @cached_property
    def signs(self) -> "OutsideSigns | None":
        if not self._is_seen:
            return None
        # It needs Pillow, which a machine with no screen is spared.
        from macrig.toolbox.signs import OutsideSigns

        return OutsideSigns(lambda: self._mac.machine, is_mac_os=self._settings.is_mac_os)

    def desktop(self, backend: Backend | None = None) -> Desktop:
        """Return the desktop through a back end, by default the one that works from outside."""
        if backend is None:
            assert self.signs
            backend = self.signs.backend
        return Desktop(
            backend,
            self._settings.deadlines.scene,
            self._mac.pause,
            self._mac.screenshot,
            self.note_crash,
            keep_receipt=lambda operation, facts: self._record("receipt", operation=operation, facts=facts),
            record=self._record,
            account=self.account,
            signs=self.signs,
        )

    def begin(self, saved: dict[str, Any] | None) -> None:
        """Start to watch a machine that has just been booted, or restored from a state that has `saved`."""
        self.account.start(saved)
        if self.signs is None:
            return
        from macrig.toolbox.halts import watch_for_halts

        machine, desktop = self._mac.machine, self.desktop()
        Watch(desktop).begin()
        machine.watcher = Intent(desktop)
        if (has_low_memory := self.account.system_error is not None) or self._settings.is_mac_os:
            machine.while_running(watch_for_halts(machine, has_low_memory=has_low_memory))

    def turn_off(self) -> None:
        """Watch nothing from outside. Call this before the machine starts."""
        self._is_seen = False

    def stop_listening(self) -> None:
        """From here on, input is macrig's own."""
        if self.signs:
            self._mac.machine.watcher = None

    def look(self) -> None:
        """Raise any crash that can be seen from outside."""
        if self._running:
            watch = Watch(self.desktop())
            watch.look(closely=True)
            watch.require_ends_asked_for()

    def settle(self, agents: Desktop | None, *, discarding: bool) -> None:
        """Raise all that a save, or with `discarding` a rewind or a power cut, would hide."""
        if not (agents or self._running):
            return
        desktop = agents or self.desktop()
        outer = Watch(desktop).settle()
        if discarding:
            self._require_no_halt()
            Intent(desktop).require_alerts_seen(outer)

    def _require_no_halt(self) -> None:
        if (machine := self._running) and self.account.system_error is not None:
            from macrig.toolbox.halts import require_no_halt

            require_no_halt(machine)

    def while_agent_is_silent(self, seconds: float) -> None:
        if self._running:
            Intent(self.desktop()).while_agent_is_silent(seconds)

    @property
    def _running(self) -> Machine | None:
        machine = self._mac.machine if self.signs else None
        return machine if machine and machine.watcher and machine.qemu.running else None
