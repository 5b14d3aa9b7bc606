"""The guest's screen, for tests."""

from collections.abc import Callable
from pathlib import Path

from PIL import Image

from macrig.base.errors import GuestTimeout, InputError, RigError
from macrig.base.steps import step
from macrig.base.waiting import Deadline, pauses
from macrig.machine.camera import Camera, Recording, decode
from macrig.machine.machine import Machine
from macrig.machine.matching import Box, Pattern, compared_pixels, store_pattern


class Screen:
    def __init__(
        self, machine: Callable[[], Machine], images: Path, recording: Callable[[Path], Recording]
    ) -> None:
        self._machine = machine
        self._images = images
        self._recording = recording

    @step
    def capture(self) -> Image.Image:
        """The screen as it is now."""
        return decode(self._frame())

    @step
    def save(self, name: str) -> Path:
        """Keep a screenshot with the rung's evidence, and return its path."""
        path = self._machine().qemu.wait(self._camera.keep(name))
        assert path is not None
        self._camera.flush()
        if problem := self._camera.lost.get(path.name):
            raise RigError(problem, category="host-fault")
        return path

    @step
    def wait_for(
        self,
        image: str | Path,
        *,
        region: Box | None = None,
        mask: list[Box] | None = None,
        tolerance: float = 0.0,
        timeout: float = 30,
    ) -> None:
        """Wait until the screen looks like `image`, a file that is looked for beside the test.

        Boxes are (left, top, right, bottom) on the screen. Only `region` is compared, less the boxes in
        `mask` and the image's transparent pixels. `tolerance` is the share of those pixels that may differ.
        """
        machine, path, mask = self._machine(), self._images / image, mask or []
        if when := self._recording(path):
            seconds = 1 if when == "when still" else 0
            still = self._still_screen(
                seconds, timeout, lambda screen: compared_pixels(screen, region, mask, path)
            )
            store_pattern(path, still, region)
            machine.record("screen-updated", image=path.name)
        pattern = Pattern(path, region, mask, tolerance)
        deadline, compared = Deadline(timeout), b""
        for pause in pauses(0.02):
            if (frame := self._frame()) != compared:
                compared, comparison = frame, pattern.compare(decode(frame))
            if comparison.matches:
                machine.screenshot(path.stem)
                return
            if deadline.expired:
                break
            machine.qemu.pause(min(pause, deadline.remaining))

        files = {}
        for role, picture in comparison.pictures().items():
            files[role] = self._camera.next_path(f"{path.stem}-{role}")
            picture.save(files[role])
        machine.record(
            "screen-mismatch", image=path.name, **{role: file.name for role, file in files.items()}
        )
        raise GuestTimeout(
            f"the screen did not match {path.name} after {deadline}: {comparison.summary}. "
            f"See {files['difference'].name}",
            category="screen-mismatch",
        )

    @step
    def wait_until_still(
        self,
        seconds: float = 1,
        *,
        region: Box | None = None,
        mask: list[Box] | None = None,
        timeout: float = 30,
    ) -> None:
        """Wait until the screen, or its `region` less the boxes in `mask`, has not changed for `seconds`."""
        self._still_screen(seconds, timeout, lambda screen: compared_pixels(screen, region, mask or []))

    def _still_screen(
        self, seconds: float, timeout: float, part: Callable[[Image.Image], bytes]
    ) -> Image.Image:
        deadline, still, screen = Deadline(timeout), Deadline(seconds), self.capture()
        earlier = part(screen)
        while not still.expired:
            if deadline.expired:
                hint = "Leave out what keeps changing, with region= or mask=."
                raise GuestTimeout(f"the screen was never still for {seconds:g} s in {deadline}. {hint}")
            self._machine().qemu.pause(min(seconds / 5, 0.25))
            if (latest := part(screen := self.capture())) != earlier:
                still, earlier = Deadline(seconds), latest
        return screen

    def _frame(self) -> bytes:
        return self._machine().qemu.wait(self._camera.frame())

    @property
    def _camera(self) -> Camera:
        if (camera := self._machine().camera) is None:
            raise InputError("this machine has no screen. Set screen = true under [machine] in its profile.")
        return camera
