"""The Open Firmware prompt, on the serial port."""

import re
from collections.abc import Callable

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.steps import step
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.machine.machine import Machine

# OpenBIOS cuts a longer line and still says ok.
MAX_LINE = 78
_PROMPT = re.compile(rb"\n-?[0-9a-f]+ [>\]] $")


class Firmware:
    """`vm.firmware`: the Open Firmware prompt. The machine needs no boot disk, or `auto-boot?` set to false."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        self._machine = machine

    @step
    def run(self, line: str, timeout: float | None = None) -> str:
        """Run one line of Forth and return what it printed: `vm.firmware.run("2 3 + .") == "5"`.

        Raises GuestError if the firmware reports an error, and GuestTimeout if no prompt comes in `timeout`
        seconds.
        """
        if len(line) > MAX_LINE or not (line.isascii() and line.isprintable()):
            raise InputError(f"the firmware takes one line of at most {MAX_LINE} ASCII characters. Split it.")
        deadline = (machine := self._machine()).deadline(timeout)
        start = len(self._until_prompt(0, deadline, "no Open Firmware prompt on the serial port"))
        machine.record("serial-input", text=f"{line}\r")
        machine.qemu.wait(machine.serial.write(f"{line}\r".encode()))
        answer = self._until_prompt(start, deadline, f"the firmware did not finish {line!r}")
        text = _PROMPT.sub(b"", answer).decode("mac_roman").replace("\r", "")
        if not text.startswith(line):
            raise GuestError(
                printable(f"the firmware echoed {text[:MAX_LINE]!r} for {line!r}"), category=Category.FIRMWARE
            )
        if not (ending := re.search(r"\b(ok|compiled)\s*$", text[len(line) :])):
            raise GuestError(
                printable(f"the firmware said: {text[len(line) :].strip()}"), category=Category.FIRMWARE
            )
        return text[len(line) :][: ending.start()].strip()

    def _until_prompt(self, start: int, deadline: Deadline, problem: str) -> bytes:
        machine = self._machine()
        while not _PROMPT.search((output := bytes(machine.serial.output[start:]))[-32:]):
            try:
                machine.qemu.wait(machine.serial.read_from(start + len(output)), deadline.remaining)
            except TimeoutError:
                raise GuestTimeout(f"{problem} after {deadline}") from None
        return output
