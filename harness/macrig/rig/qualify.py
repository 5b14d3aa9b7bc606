"""Proving that a machine is up, and that it is the one expected."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.now.guest_identity import guest_identity
from macrig.now.switchboard.diagnosis import why_no_dial
from macrig.profiles.settings import Wire
from macrig.rig.mac import Identity, Mac, Setup
from macrig.rig.probes import Probe


class Qualifier:
    """A guest with NOW is up when it dials. Any other is up when its probe passes."""

    def __init__(self, mac: Mac, setup: Setup) -> None:
        self._machine = mac.machine
        self._switchboard = mac.switchboard
        self._record = setup.events.record
        self._settings = setup.profile.settings
        self._probe = Probe(mac, setup)
        self._probed: Identity | None = None

    def wait_for_boot(self) -> None:
        """Wait until the guest is up. If it never dials, diagnose why from its network traffic."""
        seconds = self._settings.deadlines.boot
        if (wire := self._settings.wire) is None:
            self._probed = self._probe.after_boot(seconds)
            return
        self._machine.start_capture()
        try:
            self._wait_for_dial(wire, seconds)
        except GuestTimeout as timeout:
            traffic, gateway = self._machine.stop_capture(keep=True), self._machine.network.gateway
            category, cause = why_no_dial(traffic, (wire.address, wire.port), gateway)
            raise GuestTimeout(f"{timeout}.\n{cause}", category=category) from None
        self._machine.stop_capture(keep=False)

    def wait_for_restore(self) -> None:
        """Probe a restored guest, which is up at once, and then wait for it to dial again."""
        self._probed = self._probe.after_restore(self._settings.deadlines.restore)
        self.wait_for_redial()

    def wait_for_redial(self) -> None:
        if self._settings.wire:
            self._wait_for_dial(self._settings.wire, self._settings.deadlines.restore)

    def qualify(self) -> Identity:
        """Check the probe and the NOW guest separately, so that neither failure hides the other. Return the
        identity."""
        identity: Identity = {}
        errors = []
        checks = {"worker": self._check_probe} | ({"guest": self._check_guest} if self._settings.wire else {})
        for name, check in checks.items():
            try:
                identity |= check()
                self._record("check", name=name, ok=True)
            except GuestError as error:
                self._record("check", name=name, ok=False, problem=str(error))
                errors.append(error)
        if errors:
            raise type(errors[0])("\n".join(map(str, errors)), category=Category(errors[0].category))
        return identity

    def _check_probe(self) -> Identity:
        return (
            self._probe.after_boot(self._settings.deadlines.worker) if self._probed is None else self._probed
        )

    def _check_guest(self) -> Identity:
        assert self._switchboard.hello is not None
        return guest_identity(self._switchboard.hello)

    def _wait_for_dial(self, wire: Wire, seconds: float) -> None:
        try:
            self._machine.qemu.wait(self._switchboard.wait_for_hello(), seconds)
        except TimeoutError:
            raise self._no_dial(wire, seconds) from None

    def _no_dial(self, wire: Wire, seconds: float) -> GuestError:
        if problem := self._switchboard.problem:
            return GuestError(
                f"the guest dialled but does not speak NOW: {problem}", category=Category.INCOMPATIBLE_GUEST
            )
        message = f"no hello from the NOW guest on {wire.address}:{wire.port} after {seconds:g} s"
        if self._settings.worker.probe == "port":
            message += (
                ", though the worker answers" if self._probe.worker_answers() else ", nor from the worker"
            )
        return GuestTimeout(message, category=Category.NO_DIAL)
