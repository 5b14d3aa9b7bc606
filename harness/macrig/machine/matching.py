"""Comparing the screen with a stored image."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageChops

from macrig.base.errors import InputError
from macrig.machine.arrow import pointer_boxes
from macrig.machine.geometry import Box, Edges


@dataclass(frozen=True)
class Comparison:
    matches: bool
    summary: str
    expected: Image.Image
    actual: Image.Image
    differing: Image.Image | None = None

    def pictures(self) -> dict[str, Image.Image]:
        """Return the expected and actual images, and a faded copy of the screen with each differing pixel in red."""
        difference = Image.blend(self.actual, Image.new("RGB", self.actual.size, "white"), 0.7)
        difference.paste("red", mask=self.differing or Image.new("L", self.actual.size, 255))
        return {"expected": self.expected, "actual": self.actual, "difference": difference}


class Pattern:
    def __init__(
        self,
        path: Path,
        region: Edges | None,
        mask: list[Edges],
        tolerance: float,
        *,
        ignore_pointer: bool = False,
    ) -> None:
        if not 0 <= tolerance < 1:
            raise InputError(f"tolerance is a share of the pixels, from 0 to below 1, not {tolerance}")
        stored = _open(path)
        self._ignore_pointer = ignore_pointer
        for pointer in pointer_boxes(stored.convert("RGB")) if ignore_pointer else ():
            stored.paste(0, pointer)
        if region and stored.size != _size(region):
            if not _inside(region, stored.size):
                raise InputError(
                    f"{path.name} is {_dimensions(stored)}, which does not hold the region {region}"
                )
            stored = stored.crop(region)
        self._region = region
        self._expected = stored.convert("RGB")
        self._compared = stored.getchannel("A").point(lambda alpha: 255 if alpha else 0)
        left, top = region[:2] if region else (0, 0)
        for box in mask:
            self._compared.paste(0, (box[0] - left, box[1] - top, box[2] - left, box[3] - top))
        self._pixels = self._compared.histogram()[255]
        if not self._pixels:
            raise InputError(f"every pixel of {path.name} is masked, so any screen would match it")
        self._allowed = int(tolerance * self._pixels)

    def compare(self, screen: Image.Image) -> Comparison:
        fits = _inside(self._region, screen.size) if self._region else screen.size == self._expected.size
        if not fits:
            size = _dimensions(self._expected)
            wanted = f"the region is {self._region}" if self._region else f"the image is {size}"
            summary = f"the screen is {_dimensions(screen)} and {wanted}"
            return Comparison(False, summary, self._expected, screen)
        actual = screen.crop(self._region)
        red, green, blue = ImageChops.difference(actual, self._expected).split()
        largest = ImageChops.lighter(ImageChops.lighter(red, green), blue)
        differing = ImageChops.darker(largest.point(lambda step: 255 if step else 0), self._compared)
        left, top = self._region[:2] if self._region else (0, 0)
        seen = self._compared.copy()
        for pointer in pointer_boxes(screen) if self._ignore_pointer else ():
            differing.paste(0, pointer.moved(-left, -top))
            seen.paste(0, pointer.moved(-left, -top))
        if not seen.getbbox():
            return Comparison(False, "the pointer covers all that is compared", self._expected, actual)
        count = differing.histogram()[255]
        summary = f"{count} of {self._pixels} pixels differ and {self._allowed} may"
        return Comparison(count <= self._allowed, summary, self._expected, actual, differing)


class Picture:
    """A small image, to be found anywhere on the screen, pixel for pixel. Its transparent pixels match anything."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(
                f"there is no image {path}. Cut it from a screenshot, which vm.screen.save makes."
            )
        stored = _open(path)
        self._rgb = stored.convert("RGB")
        self._opaque = stored.getchannel("A").point(lambda alpha: 255 if alpha else 0)
        if not self._opaque.getbbox():
            raise InputError(f"every pixel of {path.name} is transparent, so any screen would match it")
        pixels, opaque, width = self._rgb.tobytes(), self._opaque.tobytes(), stored.width
        runs = [
            (run.start(), y, pixels[3 * (y * width + run.start()) : 3 * (y * width + run.end())])
            for y in range(stored.height)
            for run in re.finditer(b"\xff+", opaque[y * width : (y + 1) * width])
        ]
        # The busiest stretch of a row is looked for first, as it is found in the fewest wrong places.
        self._anchor = max(runs, key=lambda run: len(zlib.compress(run[2])))

    def find(self, screen: Image.Image, region: Edges | None) -> list[Box]:
        """Return the box of each match, from the top. A match that overlaps an earlier one is left out."""
        require_region(screen, region)
        part, (x, y, anchor) = screen.crop(region), self._anchor
        pixels, at, places = part.tobytes(), -1, []
        overlapping = Image.new("1", part.size)  # The corners at which a match would overlap an earlier one.
        while (at := pixels.find(anchor, at + 1)) >= 0:
            row, column = divmod(at // 3, part.width)
            box = Box(0, 0, *self._rgb.size).moved(column - x, row - y)
            if at % 3 == 0 and _inside(box, part.size) and not overlapping.getpixel(box[:2]):
                place = part.crop(box)
                if Image.composite(self._rgb, place, self._opaque).tobytes() == place.tobytes():
                    places.append(box.moved(*region[:2]) if region else box)
                    overlapping.paste(1, box._replace(left=box.left - box.width + 1))
        return places


def require_region(screen: Image.Image, region: Edges | None) -> None:
    if region and not _inside(region, screen.size):
        raise InputError(f"the screen is {_dimensions(screen)}, which does not hold the region {region}")


def compared_pixels(
    screen: Image.Image, region: Edges | None, mask: list[Edges], stored: Path | None = None
) -> bytes:
    """The pixels of `region`, less the boxes in `mask` and what is transparent in the `stored` image."""
    require_region(screen, region)
    visible = screen.copy()
    for box in mask:
        visible.paste(0, box)
    if stored and stored.exists():
        ignored = _open(stored).getchannel("A").point(lambda alpha: 0 if alpha else 255)
        visible.paste(0, region[:2] if region and ignored.size == _size(region) else (0, 0), ignored)
    return visible.crop(region).tobytes()


def store_pattern(path: Path, screen: Image.Image, region: Edges | None) -> None:
    """Write the screen to `path`, keeping the transparent parts and the extent of an image already there."""
    old = _open(path) if path.exists() else None
    new = screen if old and old.size == screen.size else screen.crop(region)
    if old and old.size == new.size:
        new.putalpha(old.getchannel("A"))
    path.parent.mkdir(parents=True, exist_ok=True)
    new.save(path)


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path) as image:
            return image.convert("RGBA")
    except FileNotFoundError:
        raise InputError(
            f"there is no image {path}. Run once with --macrig-update-screens to make it."
        ) from None
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from None


def _size(box: Edges) -> tuple[int, int]:
    return box[2] - box[0], box[3] - box[1]


def _inside(box: Edges, size: tuple[int, int]) -> bool:
    return 0 <= box[0] < box[2] <= size[0] and 0 <= box[1] < box[3] <= size[1]


def _dimensions(image: Image.Image) -> str:
    return f"{image.width}x{image.height}"
