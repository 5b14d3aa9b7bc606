"""The guest's screen, for tests."""

from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.errors import GuestTimeout, InputError
from macrig.base.waiting import Deadline, pauses
from macrig.machine.camera import Camera, decode
from macrig.machine.qemu import Qemu, Record

if TYPE_CHECKING:
    from PIL import Image

Box = tuple[int, int, int, int]


class Screen:
    def __init__(self, camera: Camera | None, qemu: Qemu, record: Record, images: Path, update: bool) -> None:
        self._maybe_camera = camera
        self._qemu = qemu
        self._record = record
        self._images = images
        self._update = update

    def capture(self) -> "Image.Image":
        """The screen as it is now."""
        return decode(self._frame())

    def save(self, name: str) -> Path:
        """Keep a screenshot with the rung's evidence, and return its path."""
        path = self._qemu.wait(self._camera.keep(name))
        assert path is not None
        self._camera.flush()
        return path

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
        from macrig.machine.matching import Pattern

        path = self._images / image
        if self._update:
            self._store(path, region, timeout)
        pattern = Pattern(path, region, mask or [], tolerance)
        deadline, compared = Deadline(timeout), b""
        for pause in pauses(0.02):
            if (frame := self._frame()) != compared:
                compared, comparison = frame, pattern.compare(decode(frame))
            if comparison.matches:
                self._qemu.wait(self._camera.keep(path.stem))
                return
            if deadline.expired:
                break
            self._qemu.pause(min(pause, deadline.remaining))

        files = {}
        for role, picture in comparison.pictures().items():
            files[role] = self._camera.next_path(f"{path.stem}-{role}")
            picture.save(files[role])
        self._record("screen-mismatch", image=path.name, **{role: file.name for role, file in files.items()})
        raise GuestTimeout(
            f"the screen did not match {path.name} after {deadline}: {comparison.summary}. "
            f"See {files['difference'].name}",
            category="screen-mismatch",
        )

    def wait_until_still(self, seconds: float = 1, *, timeout: float = 30) -> None:
        """Wait until the screen has not changed for `seconds`."""
        deadline, still, frame = Deadline(timeout), Deadline(seconds), self._frame()
        while not still.expired:
            if deadline.expired:
                raise GuestTimeout(f"the screen was never still for {seconds:g} s in {deadline}")
            self._qemu.pause(min(seconds / 5, 0.25))
            if (latest := self._frame()) != frame:
                still, frame = Deadline(seconds), latest

    def _store(self, path: Path, region: Box | None, timeout: float) -> None:
        from macrig.machine.matching import store_pattern

        self.wait_until_still(timeout=timeout)
        store_pattern(path, self.capture(), region)
        self._record("screen-updated", image=path.name)

    def _frame(self) -> bytes:
        return self._qemu.wait(self._camera.frame())

    @property
    def _camera(self) -> Camera:
        if self._maybe_camera is None:
            raise InputError("this machine has no screen. Set screen = true under [machine] in its profile.")
        return self._maybe_camera
