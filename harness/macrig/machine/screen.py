"""The guest's screen, for tests."""

from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image

from macrig.base.categories import Category
from macrig.base.errors import GuestTimeout, InputError, RigError
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline, pauses
from macrig.machine.ambiguity import check_nth, chosen, numbered
from macrig.machine.arrow import pointer_boxes
from macrig.machine.find_low_memory import find_low_memory
from macrig.machine.geometry import Box, Edges, around, as_box
from macrig.machine.low_memory import read_point
from macrig.machine.machine import Machine
from macrig.machine.matching import Pattern, Picture, compared_pixels, require_region, store_pattern
from macrig.machine.screenshots import Camera, Recording, decode
from macrig.machine.text.absence import Absence
from macrig.machine.text.phrases import Line, find_phrase, what_was_read
from macrig.machine.title_bars import without_titles

_GONE_SECONDS = 0.5

_EVERYWHERE = Box(0, 0, 32767, 32767)


class Screen:
    """`vm.screen`: screenshots, and waits for pictures and text. A region is (left, top, right, bottom).

    Each wait raises GuestTimeout after `timeout` seconds, by default the profile's `deadlines.scene`.
    Reading text needs the extra `ocr`.
    """

    def __init__(
        self, machine: Callable[[], Machine], images: Path, recording: Callable[[Path], Recording]
    ) -> None:
        self._machine = machine
        self._images = images
        self._recording = recording

    @step
    def capture(self) -> Image.Image:
        """Return the screen as a Pillow RGB image."""
        screen = capture(self._machine())
        self._looked_at(None)
        return screen

    @step
    def save(self, name: str) -> Path:
        """Save a screenshot called `name` in the test's folder of the run, and return its path."""
        path = self._machine().qemu.wait(self._camera.keep(name))
        assert path is not None
        self._camera.flush()
        if problem := self._camera.lost.get(path.name):
            raise RigError(problem, category=Category.HOST_FAULT)
        return path

    @step
    def wait_for(
        self,
        image: str | Path,
        *,
        region: Edges | None = None,
        mask: list[Edges] | None = None,
        tolerance: float = 0.0,
        ignore_pointer: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Wait until the screen looks like `image`, a file that is looked for beside the test.

        Boxes are (left, top, right, bottom) on the screen. Only `region` is compared, less the boxes in
        `mask` and the image's transparent pixels. `tolerance` is the share of those pixels that may differ.
        `ignore_pointer` leaves out the arrow, wherever it is on the screen and in the image.
        """
        machine, path, mask = self._machine(), self._images / image, mask or []
        if when := self._recording(path):
            seconds = 1 if when == "when still" else 0
            still = self._still_screen(
                seconds, timeout, lambda screen: compared_pixels(screen, region, mask, path)
            )
            store_pattern(path, still, region)
            machine.record("screen-updated", image=path.name)
        pattern = Pattern(path, region, mask, tolerance, ignore_pointer=ignore_pointer)
        deadline = self._machine().deadline(timeout)
        for screen in self._screens(deadline):
            if (comparison := pattern.compare(screen)).matches:
                self._looked_at(region)
                machine.screenshot(path.stem)
                return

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
            category=Category.SCREEN_MISMATCH,
        )

    @step
    def find(
        self,
        image: str | Path,
        *,
        region: Edges | None = None,
        nth: int | None = None,
        timeout: float | None = None,
    ) -> Box:
        """Wait until a small `image`, a file beside the test, is somewhere on the screen, and return its box.

        If it is in several places, choose one as for `wait_for_text`.
        """
        check_nth(nth)
        picture, deadline, name = (
            Picture(self._images / image),
            self._machine().deadline(timeout),
            Path(image).name,
        )
        for screen in self._screens(deadline):
            if box := chosen(name, places := picture.find(screen, region and as_box(region)), nth):
                mark_target(found := around(places) if nth is None else box)
                self._looked_at(found)
                return box
        if places:
            message = f"{name} had no nth={nth} after {deadline}. It was in {numbered(places)}."
            raise GuestTimeout(message, category=Category.IMAGE_NOT_FOUND)
        raise GuestTimeout(
            f"{name} was not {_where(region)} after {deadline}. "
            "It must match pixel for pixel, with the pointer clear of it.",
            category=Category.IMAGE_NOT_FOUND,
        )

    @step
    def text(self, region: Edges | None = None) -> str:
        """Return the text on the screen, or in `region`, line by line from the top. It needs the extra `ocr`."""
        lines = self._read(capture(self._machine()), region)
        self._looked_at(region)
        return "\n".join(line.text for line in lines)

    @step
    def wait_for_text(
        self, text: str, *, region: Edges | None = None, nth: int | None = None, timeout: float | None = None
    ) -> Box:
        """Wait until the screen has `text`, as whole words and in the same case, and return its box.

        A label that is just `text` comes before a longer one that holds it, and a window's title comes last.
        If that leaves several places, the wait succeeds, but using the box raises a `GuestError` that lists them.
        Choose one with `region`, or with `nth`, which counts from 0 in reading order, or from -1 at the end.
        """
        _check_text("wait_for_text", text, nth)
        deadline = self._machine().deadline(timeout)
        for screen in self._screens(deadline):
            places = without_titles(screen, find_phrase(lines := self._read(screen, region), text))
            if box := chosen(repr(text), places, nth):
                mark_target(found := around(places) if nth is None else box)
                self._looked_at(found)
                return box
        if places:
            message = f"{text!r} had no nth={nth} after {deadline}. It was in {numbered(places)}."
            raise GuestTimeout(message, category=Category.TEXT_NOT_FOUND)
        message = f"{text!r} was not {_where(region)} after {deadline}. {what_was_read(lines, text)}"
        if any(pointer.overlaps(line.box) for pointer in pointer_boxes(screen) for line in lines):
            message += "\nThe pointer covers some text. Move it away with vm.mouse.move."
        raise GuestTimeout(message, category=Category.TEXT_NOT_FOUND)

    @step
    def wait_for_text_to_go(
        self, text: str, *, region: Edges | None = None, nth: int | None = None, timeout: float | None = None
    ) -> None:
        """Wait until `wait_for_text`, with the same options, would have found nothing for half a second.

        A blank screen does not count, and nor does text that the pointer may be covering.
        """
        _check_text("wait_for_text_to_go", text, nth)
        machine, absence = self._machine(), Absence(text, None if region is None else as_box(region))
        deadline = machine.deadline(timeout)

        def why_not_gone(screen: Image.Image) -> str | None:
            lines, page = self._read(screen, region), find_low_memory(machine)
            pointer = None if page is None else read_point(machine, page)
            places = absence.places(screen, without_titles(screen, find_phrase(lines, text)), pointer)
            if chosen(repr(text), places, nth):
                return f"It is in {numbered(places)}."
            return absence.doubt(screen, lines, pointer)

        while True:
            for screen in self._screens(deadline):
                if not (reason := why_not_gone(screen)):
                    break
            else:
                raise GuestTimeout(f"{text!r} was still {_where(region)} after {deadline}. {reason}")
            # A window that is being drawn again lacks its text for a moment.
            if not any(map(why_not_gone, changing_screens(machine, Deadline(_GONE_SECONDS)))):
                return
            if deadline.expired:
                raise GuestTimeout(f"{text!r} kept coming back {_where(region)} for {deadline}")

    @step
    def wait_until_still(
        self,
        seconds: float = 1,
        *,
        region: Edges | None = None,
        mask: list[Edges] | None = None,
        timeout: float | None = None,
    ) -> None:
        """Wait until the screen, or its `region` less the boxes in `mask`, has not changed for `seconds`."""
        self._still_screen(seconds, timeout, lambda screen: compared_pixels(screen, region, mask or []))

    def _still_screen(
        self, seconds: float, timeout: float | None, part: Callable[[Image.Image], bytes]
    ) -> Image.Image:
        deadline, still, screen = (
            self._machine().deadline(timeout),
            Deadline(seconds),
            capture(self._machine()),
        )
        earlier = part(screen)
        while not still.expired:
            if deadline.expired:
                hint = "Leave out what keeps changing, with region= or mask=."
                raise GuestTimeout(f"the screen was never still for {seconds:g} s in {deadline}. {hint}")
            self._machine().qemu.pause(min(seconds / 5, 0.25))
            if (latest := part(screen := capture(self._machine()))) != earlier:
                still, earlier = Deadline(seconds), latest
        return screen

    def _screens(self, deadline: Deadline) -> Iterator[Image.Image]:
        """Yield the screen whenever it changes. A crash ends the wait, since the test would wait in vain."""
        machine = self._machine()
        for screen in changing_screens(machine, deadline):
            if machine.watcher:
                machine.watcher.while_waiting()
            yield screen

    def _looked_at(self, region: Edges | None) -> None:
        """An alert in this part of the screen now counts as read."""
        if watcher := self._machine().watcher:
            watcher.looked_at(as_box(region) if region else _EVERYWHERE)

    def _read(self, screen: Image.Image, region: Edges | None) -> list[Line]:
        box = None if region is None else as_box(region)
        require_region(screen, region)
        return self._camera.reader.read(screen, box)

    @property
    def _camera(self) -> Camera:
        return camera_of(self._machine())


def camera_of(machine: Machine) -> Camera:
    if machine.camera is None:
        raise InputError("this machine has no screen. Set screen = true under [machine] in its profile.")
    return machine.camera


def capture(machine: Machine) -> Image.Image:
    return decode(machine.qemu.wait(camera_of(machine).frame()))


def changing_screens(machine: Machine, deadline: Deadline) -> Iterator[Image.Image]:
    """Yield the screen now, and again whenever it changes. The last look is taken after the deadline."""
    earlier = b""
    for pause in pauses(0.02):
        is_last = deadline.expired
        if (frame := machine.qemu.wait(camera_of(machine).frame())) != earlier:
            yield decode(earlier := frame)
        if is_last:
            return
        machine.qemu.pause(min(pause, deadline.remaining))


def _check_text(method: str, text: str, nth: int | None) -> None:
    check_nth(nth)
    if not isinstance(text, str):
        raise InputError(f"{method} takes plain text, not {text!r}. Search vm.screen.text() for a pattern.")


def _where(region: Edges | None) -> str:
    return f"in the region {tuple(region)} of the screen" if region else "on the screen"
