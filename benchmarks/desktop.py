"""Reading a desktop from memory, against reading its screen by OCR."""

from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import macrig
from macrig.machine.screen import capture
from macrig.machine.text.ocr_loader import new_reader
from macrig.machine.text.phrases import find_phrase
from macrig.toolbox.reader import DesktopReader, reader_of

from benchmarks.measuring import Row, side_by_side

_PATIENCE = 30


def desktop(folder: Path) -> Iterator[Row]:
    """A first reading keeps nothing of an earlier one. Loading the OCR's models is left out."""
    with macrig.open_vm("reference-plain", root=folder, out=folder / "run") as vm:
        app = vm.launch("Applications:Controls")
        macrig.expect(app.window("Controls")).to_be_visible()
        machine = vm._machine()

        def from_memory(reader: DesktopReader) -> None:
            [front] = (app for app in reader.snapshot(_PATIENCE).apps if app.front)
            assert "Chose: nothing" in front.windows[0].text and front.menus

        def by_ocr() -> None:
            assert find_phrase(new_reader().read(capture(machine)), "Chose: nothing")

        def through_monitor() -> None:
            with patch.object(machine.memory, "_start", None):
                from_memory(distant)

        distant = DesktopReader(machine)
        jobs = [lambda: from_memory(DesktopReader(machine)), lambda: from_memory(reader_of(machine))]
        first, again, monitor, ocr = side_by_side([*jobs, through_monitor, by_ocr], 21)
    yield Row("A first reading of a desktop from memory, against a first OCR of it", first, ocr, faster_by=20)
    yield Row("A later reading, against the same", again, ocr, faster_by=20)
    yield Row(
        "A later reading through QEMU's monitor, as on macOS, against the same", monitor, ocr, faster_by=20
    )
