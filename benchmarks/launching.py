"""Driving an application from outside on a plain disk, against driving it through NOW."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import macrig
from macrig import VM, Now, expect

from benchmarks.measuring import Row

ROUNDS = 5
IMAGES = ("reference-plain", "reference")
# By the name of the note that is saved.
MEASURES = {
    "Shopping": "Launching Notes, saving a note and quitting on a plain disk, against doing so through NOW",
    "Groceries": "The same once more on that machine",
}


def save_a_note(mac: VM | Now, name: str) -> None:
    app = mac.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("Buy 12 floppies")
    app.menu("File", "Save As…")
    app.window("Save").field().fill(name)
    app.window("Save").button("Save").press()
    expect(app.window(name)).to_be_visible()
    assert app.quit()


def launching(folder: Path) -> Iterator[Row]:
    """Each round has a fresh machine, as a test has. Only its first note pays for what is done once, at a first use."""
    seconds = defaultdict[tuple[str, str], list[float]](list)
    for number in range(ROUNDS + 1):
        for image in IMAGES:
            with macrig.open_vm(image, out=folder / f"{image}-{number}") as vm:
                mac = vm.now if vm.has_now else vm
                for name in MEASURES:
                    start = time.perf_counter()
                    save_a_note(mac, name)
                    seconds[name, image].append(time.perf_counter() - start)
                disks = vm.shut_down()
                assert {disks.read(f"Macintosh HD:{name}").data for name in MEASURES} == {b"Buy 12 floppies"}
    for name, measure in MEASURES.items():
        outside, through_now = (statistics.median(seconds[name, image][1:]) for image in IMAGES)
        yield Row(measure, outside, through_now, 1.25)
