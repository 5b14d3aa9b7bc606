"""A real Mac that dials in: nothing to boot, to shut down or to gate."""

import asyncio
import contextlib
import socket
import time
from typing import TYPE_CHECKING

from macrig.base import background
from macrig.base.errors import GuestError, GuestTimeout, RigError
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Metal
from macrig.rig.qualify import REFERENCE_MARK, guest_identity, require_expected_build
from macrig.rig.stages import Stages
from macrig.rig.vm import VM
from macrig.rig.wishes import Wishes
from macrig.switchboard.switchboard import Switchboard
from macrig.wire.messages import Hello

if TYPE_CHECKING:
    from macrig.driver.now import Now


class MetalRig:
    """Used as a `Rig` is."""

    def __init__(self, profile: Profile, events: EventLog, cache: Cache, wishes: Wishes) -> None:
        self.stages = Stages(events, wishes.on_stage, wishes.on_failure)
        self._profile = profile
        self._events = events
        self._cache = cache
        self._wishes = wishes
        self._holds = contextlib.ExitStack()
        events.record("profile", image=profile.name, fault=profile.fault, table=profile.table)

    def start(self) -> VM:
        metal, seconds = self._profile.settings.metal, self._profile.settings.deadlines.boot
        assert metal is not None
        with self.stages.stage("boot"):
            self._switchboard = background.run(self._listen(metal))
            self._holds.callback(lambda: background.run(self._switchboard.close()))
            try:
                hello = background.run(asyncio.wait_for(self._switchboard.wait_for_hello(), seconds))
            except TimeoutError:
                hint = " A Mac on the network needs metal.listen set to this computer's address."
                message = f"no Mac dialled {metal.listen}:{metal.port} in {seconds:g} s."
                raise GuestTimeout(
                    message + hint * metal.listen.startswith("127."), category="no-dial"
                ) from None
        with self.stages.stage("qualify"):
            identity = guest_identity(hello)
            self._events.record("identity", facts=identity)
            _require_declared(hello, metal)
            self._switchboard.admits = lambda other: other.name == hello.name
            is_reference = REFERENCE_MARK in (hello.machine_model or "")
            self._events.record("level", level="reference" if is_reference else "metal")
            require_expected_build(identity, self._profile, self._events.record)
        self.stages.begin("test")
        return VM(self._switchboard, self._events.folder, self._events.record, self._wishes.images)

    async def _listen(self, metal: Metal) -> Switchboard:
        try:
            return Switchboard(socket.create_server((metal.listen, metal.port)), self._events.record)
        except OSError as error:
            message = (
                f"cannot listen on {metal.listen}:{metal.port}: {error.strerror}. Is something else using it?"
            )
            raise RigError(message, category="host-fault") from None

    def open_loop(self) -> "Now":
        from macrig.rig.hosts.connect import Loop

        with self.stages.stage("qualify"):
            scratch = self._cache.new("scratch")
            self._holds.callback(scratch.remove)
            loop = Loop(self._profile, self._wishes.host_factory, scratch.path, self._events, self._holds)
            now = loop.open(self._switchboard, time.sleep, lambda name: None)
        self.stages.begin("test")
        return now

    def finish(self) -> None:
        self.stages.end()
        self._events.record("gate", cleanup="not-applicable", passed=True, disks=[], kept=[])
        self.close()

    def close(self) -> None:
        self.stages.end(ok=False)
        self._holds.close()


def _require_declared(hello: Hello, metal: Metal) -> None:
    for key, found, declared in (
        ("name", hello.name, metal.name),
        ("model", hello.machine_model, metal.model),
    ):
        if declared is not None and found != declared:
            message = f"the Mac that dialled has the {key} {found!r}, and the profile declares {declared!r}"
            raise GuestError(message, category="wrong-machine")
