"""The Open Firmware prompt, on the serial port."""

import re

from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.text import printable
from macrig.base.waiting import Deadline
from macrig.machine.qemu import Qemu, Record
from macrig.machine.serial import SerialPort

# OpenBIOS cuts a longer line and still says ok.
MAX_LINE = 78
_PROMPT = re.compile(rb"\n-?[0-9a-f]+ [>\]] $")


class Firmware:
    """The machine must be at the prompt: it has no boot disk, or its profile sets `auto-boot?` to false."""

    def __init__(self, port: SerialPort, qemu: Qemu, record: Record) -> None:
        self._port = port
        self._qemu = qemu
        self._record = record

    def run(self, line: str, timeout: float = 30) -> str:
        """Run one line of Forth and return what it printed: `vm.firmware.run("2 3 + .") == "5"`."""
        if len(line) > MAX_LINE or not (line.isascii() and line.isprintable()):
            raise InputError(f"the firmware takes one line of at most {MAX_LINE} ASCII characters. Split it.")
        deadline = Deadline(timeout)
        start = len(self._until_prompt(0, deadline, "no Open Firmware prompt on the serial port"))
        self._record("serial-input", text=f"{line}\r")
        self._qemu.wait(self._port.write(f"{line}\r".encode()))
        answer = self._until_prompt(start, deadline, f"the firmware did not finish {line!r}")
        text = _PROMPT.sub(b"", answer).decode("mac_roman").replace("\r", "")
        if not text.startswith(line):
            raise GuestError(
                printable(f"the firmware echoed {text[:MAX_LINE]!r} for {line!r}"), category="firmware"
            )
        if not (ending := re.search(r"\b(ok|compiled)\s*$", text[len(line) :])):
            raise GuestError(
                printable(f"the firmware said: {text[len(line) :].strip()}"), category="firmware"
            )
        return text[len(line) :][: ending.start()].strip()

    def _until_prompt(self, start: int, deadline: Deadline, problem: str) -> bytes:
        while not _PROMPT.search((output := bytes(self._port.output[start:]))[-32:]):
            try:
                self._qemu.wait(self._port.read_from(start + len(output)), deadline.remaining)
            except TimeoutError:
                raise GuestTimeout(f"{problem} after {deadline}") from None
        return output
