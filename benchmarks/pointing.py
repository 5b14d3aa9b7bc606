"""Pointing at the reference guest while every core is busy."""

import os
import random
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import macrig
from macrig.machine.arrow import find_arrow
from macrig.machine.geometry import Point

from benchmarks.measuring import Count

TARGETS, CLICKS = 500, 200
_SPIN = (
    f"import os\nwhile os.getppid() == {os.getpid()}: pass"  # It ends with this process, however that ends.
)


def pointing(folder: Path) -> Iterator[Count]:
    """macrig steers by low memory, so a move is judged by the arrow, and a click by the guest's own log."""
    numbers = random.Random(14)
    with ExitStack() as stack:
        vm = stack.enter_context(macrig.open_vm(image="reference", out=folder / "run"))
        for _ in range(os.cpu_count() or 1):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", _SPIN]))
            stack.callback(spinner.kill)
        width, height = vm.screen.capture().size

        hits = 0
        for _ in range(TARGETS):
            vm.mouse.move(target := Point(numbers.randrange(width - 8), numbers.randrange(height - 8)))
            arrow = find_arrow(vm.screen.capture())
            hits += arrow is not None and arrow.distance(target) <= 2

        # On the bare desktop, where a click opens nothing.
        targets = [
            Point(numbers.randrange(width - 150), numbers.randrange(30, height - 130)) for _ in range(CLICKS)
        ]
        for target in targets:
            vm.mouse.click(target)
        vm.shut_down()
        logged = re.findall(r"mouse (down|up) at (\d+),(\d+)", vm.serial.text)

    yield Count("Seeded targets hit within 2 pixels, with every core busy", hits, TARGETS, at_least=1)
    wanted = [(change, target) for target in targets for change in ("down", "up")]
    right = [
        change == meant and Point(int(x), int(y)).distance(target) <= 2
        for (change, x, y), (meant, target) in zip(logged, wanted, strict=False)
    ]
    arrived = sum(map(min, right[::2], right[1::2])) if len(logged) <= len(wanted) else 0
    yield Count("Clicks that went down and up there, in order", arrived, CLICKS, at_least=1)
