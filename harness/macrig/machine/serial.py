"""The guest's serial port, for tests."""

import re
import unicodedata
from collections.abc import Callable

import pexpect
from pexpect.spawnbase import SpawnBase

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError, MacrigError
from macrig.base.steps import step
from macrig.classic.names import composed_pattern
from macrig.machine import serial_port
from macrig.machine.machine import Machine


class Serial:
    """`vm.serial`: MacRoman text to and from the guest. Each `expect` reads on from the last match or restart."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        self._machine = machine

    @property
    def text(self) -> str:
        """All output since the machine was last turned on."""
        return self._machine().serial.output.decode("mac_roman")

    @step
    def expect(self, pattern: str | re.Pattern[str], timeout: float | None = None) -> re.Match[str]:
        """Wait for a regular expression and return the match: `vm.serial.expect(r"(\\d+) MB")[1]`.

        Raises GuestTimeout if it has not appeared in `timeout` seconds.
        """
        machine = self._machine()
        match = _Reader(machine, machine.serial.matched).search(
            composed_pattern(pattern), machine.deadline(timeout).seconds
        )
        machine.serial.matched += match.end()
        return match

    @step
    def send(self, text: str) -> None:
        """Send `text`, adding no line ending. Raises GuestTimeout if the guest has not read it in 30 s."""
        machine = self._machine()
        try:
            data = unicodedata.normalize("NFC", text).encode("mac_roman")
        except UnicodeEncodeError as error:
            raise InputError(f"MacRoman has no {error.object[error.start]!r}, so it cannot be sent") from None
        machine.record("serial-input", text=text)
        try:
            machine.qemu.wait(machine.serial.write(data), 30)
        except TimeoutError:
            raise GuestTimeout("the guest has not read its serial port for 30 s") from None


def ask(machine: Machine, text: str, pattern: str, timeout: float) -> None:
    """Send `text`, and wait for `pattern` in the reply. The reply stays in the log, but is hidden from the test."""
    reader = _Reader(machine, start := len(machine.serial.output))
    Serial(lambda: machine).send(text)
    del machine.serial.output[start : start + reader.search(composed_pattern(pattern), timeout).end()]


class _Reader(SpawnBase):  # type: ignore[type-arg]
    """pexpect's matching, over output that something else drains."""

    def __init__(self, machine: Machine, start: int) -> None:
        super().__init__(encoding="mac_roman")
        self.delayafterread = None
        self._machine = machine
        self._position = start

    def search(self, pattern: re.Pattern[str], timeout: float) -> re.Match[str]:
        self.expect([pattern, pexpect.TIMEOUT], timeout=timeout)
        if not isinstance(self.match, re.Match):
            raise GuestTimeout(f"no {pattern.pattern!r} on the serial port after {timeout:g} s")
        return self.match

    def read_nonblocking(self, size: int = 1, timeout: float | None = None) -> str:
        port = self._machine.serial
        if len(port.output) <= self._position:
            if port.overflowed:
                message = (
                    f"the guest wrote more than {serial_port.MAX_LOG_BYTES >> 20} MiB to its serial port"
                )
                raise GuestError(message, category=Category.SERIAL_FLOOD)
            try:
                self._machine.qemu.wait(port.read_from(self._position), timeout or 0)
            except TimeoutError:
                raise pexpect.TIMEOUT("no output") from None
            except MacrigError:
                port.close()  # Its last words may be what the test is waiting for.
                if len(port.output) <= self._position:
                    raise
        data = port.output[self._position :]
        self._position += len(data)
        return data.decode("mac_roman")
