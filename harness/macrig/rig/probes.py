"""The profile's probe: its check that a guest is up."""

from functools import partial
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.waiting import Deadline
from macrig.machine import serial
from macrig.machine.liveness import wait_for_life, wait_until_settled
from macrig.machine.screenshots import Recording
from macrig.now.worker import ask_worker, worker_identity
from macrig.rig.mac import Identity, Mac, Setup
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM


class Probe:
    def __init__(self, mac: Mac, setup: Setup) -> None:
        self._mac = mac
        self._machine = mac.machine
        self._setup = setup
        self._settings = setup.profile.settings.worker

    def after_boot(self, seconds: float) -> Identity:
        try:
            return self._probe(seconds)
        finally:
            self._machine.serial.matched = 0  # The test still reads from the first line.

    def _probe(self, seconds: float) -> Identity:
        settings, profile, deadline = self._settings, self._setup.profile, Deadline(seconds)
        vm = VM(self._mac, self._setup.events, profile.folder, partial(self._record_if_new, deadline))
        if settings.probe == "port":
            return self._ask_worker(seconds)
        if settings.probe == "serial" and settings.pattern:
            vm.serial.expect(settings.pattern, timeout=seconds)
        elif settings.probe == "screen" and settings.image:
            vm.screen.wait_for(settings.image, timeout=seconds)
        elif settings.probe == "still":
            wait_until_settled(self._machine, settings.still_seconds, deadline, past_firmware=True)
        elif settings.probe == "finder":
            from macrig.rig.finder import wait_for_finder  # It needs Pillow, which takes 14 ms.

            wait_for_finder(self._machine, vm, settings.still_seconds, deadline)
        elif settings.probe == "function" and settings.function:
            answer = load_function(settings.function, profile)(vm)
            if answer is False:
                raise GuestError(f"the probe {settings.function} returned False", category=Category.NO_WORKER)
        return {}

    def after_restore(self, seconds: float) -> Identity:
        """Probe a restored guest. It must show life first: a dead guest's saved screen and serial log would
        still match."""
        settings = self._settings
        if settings.probe == "serial" and settings.send and settings.pattern:
            serial.ask(self._machine, settings.send, settings.pattern, seconds)
        elif settings.probe not in ("now", "port"):
            wait_for_life(self._machine, seconds)
        return {} if settings.probe in ("still", "finder") else self.after_boot(seconds)

    def worker_answers(self) -> bool:
        return isinstance(self._hello(0.5), dict)

    def _ask_worker(self, seconds: float) -> Identity:
        answer, port = self._hello(seconds), self._settings.port
        if isinstance(answer, dict):
            return worker_identity(answer, self._settings)
        if self._mac.switchboard.hello:
            raise GuestError(
                f"the worker is missing: NOW is up, but no worker said hello on port {port} in {seconds:g} s "
                f"({answer}). Start the worker at boot, or choose another worker.probe.",
                category=Category.NO_WORKER,
            )
        raise GuestTimeout(
            f"no worker hello on port {port} after {seconds:g} s ({answer})", category=Category.NO_WORKER
        )

    def _hello(self, seconds: float) -> Identity | str:
        port = self._machine.qemu.wait(self._machine.forwarded_port(self._settings.port))
        return self._machine.qemu.wait(ask_worker(port, Deadline(seconds)))

    def _record_if_new(self, deadline: Deadline, image: Path) -> Recording:
        """Have a missing probe image written once the guest has settled, which is the only sign that it is up."""
        if not self._setup.launch.update_screens or image.exists():
            return None
        wait_until_settled(self._machine, self._settings.still_seconds, deadline, past_firmware=False)
        return "at once"
