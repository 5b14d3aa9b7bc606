"""A real Mac that dials in. macrig cannot boot it, shut it down, check its disks or see its screen or processor."""

import asyncio
import socket
import time
from typing import NoReturn

from macrig.base import background
from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError, RigError
from macrig.now.guest_identity import REFERENCE_MARK, guest_identity
from macrig.now.switchboard.switchboard import Switchboard
from macrig.now.wire.messages import Hello
from macrig.profiles.settings import Metal
from macrig.rig.failures import storage_fault
from macrig.rig.mac import Identity, Setup
from macrig.rig.shutdown import end_programs
from macrig.rig.watching import Watching


class RealMac:
    def __init__(self, setup: Setup) -> None:
        assert setup.profile.settings.metal is not None
        self._metal = setup.profile.settings.metal
        self.setup = self._setup = setup
        self._record = setup.events.record
        self._has_dialled = False

    @property
    def machine(self) -> NoReturn:
        self._refuse()

    disks = network = machine

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InputError("this test needs QEMU, and the profile is for a real Mac")

    save = resume = discard = _refuse

    def prepare(self) -> None:
        metal, holds = self._metal, self._setup.holds
        with self._setup.stages.stage("prepare"):
            entry = self._setup.launch.cache.new("scratch")
            holds.callback(entry.remove)
            self.scratch = entry.path
            try:
                self.switchboard = Switchboard(socket.create_server((metal.listen, metal.port)), self._record)
            except OSError as error:
                message = f"cannot listen on {metal.listen}:{metal.port}: {error.strerror}. Is something else using it?"
                raise RigError(message, category=Category.HOST_FAULT) from None
            holds.callback(lambda: background.run(self.switchboard.close()))

    def power_on(self) -> Identity:
        metal, seconds = self._metal, self._setup.profile.settings.deadlines.boot
        with self._setup.stages.stage("boot"):
            try:
                hello = background.run(asyncio.wait_for(self.switchboard.wait_for_hello(), seconds))
            except TimeoutError:
                hint = " A Mac on the network needs metal.listen set to this computer's address."
                message = f"no Mac dialled {metal.listen}:{metal.port} in {seconds:g} s."
                raise GuestTimeout(
                    message + hint * metal.listen.startswith("127."), category=Category.NO_DIAL
                ) from None
        with self._setup.stages.stage("qualify"):
            identity = guest_identity(hello)
            self._record("identity", facts=identity)
            _require_declared(hello, metal)
            self.switchboard.admits = lambda other: other.name == hello.name
            is_reference = REFERENCE_MARK in (hello.machine_model or "")
            self._record("level", level="reference" if is_reference else "metal")
        self._has_dialled = True
        return identity

    def shut_down(self, vm: object, watching: Watching) -> None:
        """End the programs that the test launched. The Mac stays on."""
        end_programs(self.switchboard, self._setup.profile, watching)

    def gate(self) -> None:
        if self._has_dialled:
            self._record("gate", cleanup="not-applicable", passed=True, disks=[], kept=[])

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def screenshot(self, *_: object, **__: object) -> None:
        """Return None, since a real Mac's screen and processor cannot be seen from here."""

    recent_screenshot = diagnose = show_screen = screenshot

    def fault(self) -> RigError | None:
        return storage_fault(self._setup.events, [self._setup.events.folder])


def _require_declared(hello: Hello, metal: Metal) -> None:
    for key, found, declared in (
        ("name", hello.name, metal.name),
        ("model", hello.machine_model, metal.model),
    ):
        if declared is not None and found != declared:
            message = f"the Mac that dialled has the {key} {found!r}, and the profile declares {declared!r}"
            raise GuestError(message, category=Category.WRONG_MACHINE)
