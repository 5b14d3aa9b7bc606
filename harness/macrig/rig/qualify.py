"""Proving that a machine is up, and that it is the one expected."""

from typing import Any

from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine
from macrig.machine.qemu import Record
from macrig.profiles.profile import Profile
from macrig.rig.user_functions import load_function
from macrig.rig.vm import VM
from macrig.rig.worker import ask_worker, worker_identity
from macrig.switchboard.diagnosis import why_no_dial
from macrig.wire.messages import CONTRACT, Hello

Identity = dict[str, Any]
REFERENCE_MARK = "macrig reference guest"


class Qualifier:
    """A guest with NOW is up when it dials. Any other is up when its worker probe passes."""

    def __init__(self, machine: Machine, profile: Profile, record: Record) -> None:
        self._machine = machine
        self._profile = profile
        self._record = record
        self._settings = profile.settings
        self._worker: Identity | None = None

    def wait_for_boot(self, seconds: float) -> None:
        """A guest that never dials is diagnosed from its traffic."""
        if (wire := self._settings.wire) is None:
            self._wait_until_up(seconds)
            return
        self._machine.start_capture()
        try:
            self._wait_until_up(seconds)
        except GuestTimeout as timeout:
            category, cause = why_no_dial(self._machine.stop_capture(keep=True), (wire.address, wire.port))
            raise GuestTimeout(f"{timeout}.\n{cause}", category=category) from None
        self._machine.stop_capture(keep=False)

    def wait_for_restore(self, seconds: float) -> None:
        """A restored worker is up at once, so it is asked while the guest sits out its redial."""
        if self._settings.wire:
            self._worker = self._probe_worker(seconds)
        self._wait_until_up(seconds)

    def _wait_until_up(self, seconds: float) -> None:
        if self._settings.wire is None:
            self._worker = self._probe_worker(seconds)
            return
        switchboard = self._machine.switchboard
        try:
            self._machine.qemu.wait(switchboard.wait_for_hello(), seconds)
        except TimeoutError:
            raise self._no_dial(seconds) from None

    def qualify(self) -> Identity:
        """The worker and the guest, each on its own, so that one's failure does not hide the other's."""
        identity: Identity = {}
        errors = []
        checks = {"worker": self._check_worker} | (
            {"guest": self._check_guest} if self._settings.wire else {}
        )
        for name, check in checks.items():
            try:
                identity |= check()
                self._record("check", name=name, ok=True)
            except GuestError as error:
                self._record("check", name=name, ok=False, problem=str(error))
                errors.append(error)
        if errors:
            raise type(errors[0])("\n".join(map(str, errors)), category=errors[0].category)
        return identity

    def _check_worker(self) -> Identity:
        return self._probe_worker(self._settings.deadlines.worker) if self._worker is None else self._worker

    def _check_guest(self) -> Identity:
        hello = self._machine.switchboard.hello
        assert hello is not None
        return guest_identity(hello)

    def _probe_worker(self, seconds: float) -> Identity:
        worker = self._settings.worker
        if worker.probe == "port":
            return worker_identity(self._ask_worker(seconds), worker)
        # The probe gets its own view of the machine, so that the test's still starts at the first line.
        vm = VM(self._machine, self._machine.places.evidence, self._record, self._profile.folder)
        if worker.probe == "serial" and worker.pattern:
            vm.serial.expect(worker.pattern, timeout=seconds)
        elif worker.probe == "screen" and worker.image:
            vm.screen.wait_for(worker.image, timeout=seconds)
        elif worker.probe == "function" and worker.function:
            answer = load_function(worker.function, self._profile)(vm)
            if answer is False:
                raise GuestError(f"the worker probe {worker.function} returned False", category="no-worker")
        return {}

    def _ask_worker(self, seconds: float) -> dict[str, Any]:
        qemu, port = self._machine.qemu, self._settings.worker.port
        answer = qemu.wait(ask_worker(qemu.wait(self._machine.forwarded_port(port)), Deadline(seconds)))
        if isinstance(answer, dict):
            return answer
        if self._machine.switchboard.hello:
            raise GuestError(
                f"the worker is missing: NOW is up, but no worker said hello on port {port} in {seconds:g} s "
                f"({answer}). Start the worker at boot, or choose another worker.probe.",
                category="no-worker",
            )
        raise GuestTimeout(
            f"no worker hello on port {port} after {seconds:g} s ({answer})", category="no-worker"
        )

    def _no_dial(self, seconds: float) -> GuestError:
        wire, problem = self._settings.wire, self._machine.switchboard.problem
        assert wire is not None
        if problem:
            return GuestError(
                f"the guest dialled but does not speak NOW: {problem}", category="incompatible-guest"
            )
        message = f"no hello from the NOW guest on {wire.address}:{wire.port} after {seconds:g} s"
        if self._settings.worker.probe == "port":
            try:
                self._ask_worker(0.5)
                message += ", though the worker answers"
            except GuestTimeout:
                message += ", nor from the worker"
        return GuestTimeout(message, category="no-dial")


def require_expected_build(identity: Identity, profile: Profile, record: Record) -> None:
    expect = profile.settings.expect
    pairs = {
        "build": (identity.get("guest_build"), expect.guest_build),
        "resident fingerprint": (identity.get("resident_build"), expect.resident_fingerprint),
    }
    problems = [
        f"the guest's {name} is {found or 'unknown'}, and {wanted} is expected"
        for name, (found, wanted) in pairs.items()
        if wanted and wanted.lower() != found
    ]
    record("check", name="build", ok=not problems, problem="; ".join(problems) or None)
    if problems:
        remedy = "Check that it was installed in place of the one that starts at boot."
        raise GuestError(f"{'; '.join(problems)}. {remedy}", category="wrong-build")


def guest_identity(hello: Hello) -> Identity:
    if hello.contract != CONTRACT:
        raise GuestError(
            f"the NOW guest speaks contract revision {hello.contract} and macrig speaks {CONTRACT}. "
            "Install a matching New Old World.",
            category="incompatible-guest",
        )
    return {
        "guest_name": hello.name,
        "guest_os": hello.os,
        "guest_model": hello.machine_model,
        "guest_version": hello.version,
        "guest_build": hello.build,
        "resident_build": hello.extension_build,
    }
