"""Making films without a machine, reading them back, and saying what a VNC server says."""

import json
import struct

from macrig.evidence.verify import validator
from PIL import Image

GREETING = b"RFB 003.008\n\x01\x01\0\0\0\0"
PIXEL_FORMAT = struct.pack(">BBBBHHHBBB3x", 32, 24, 0, 1, 255, 255, 255, 16, 8, 0)


def pixels(image):
    return image.tobytes("raw", "BGRX")


def shoot(film, screen, *boxes):
    """Add a frame in which `boxes` have changed, or else all of it."""
    film.add(pixels(screen), screen.size, boxes or [(0, 0, *screen.size)])


def index_of(test_folder):
    validator("film").validate(index := json.loads((test_folder / "film/index.json").read_bytes()))
    return index


def frames_of(test_folder):
    """Return each frame of a stored film by its time, drawn as the schema describes."""
    frames = {}
    for number, sheet in enumerate(index_of(test_folder)["sheets"], 1):
        screen = Image.new("RGB", sheet["size"])
        with Image.open(test_folder / f"film/{number}.png") as source:
            for seconds, left, top, width, height, x, y in sheet["patches"]:
                screen.paste(source.crop((x, y, x + width, y + height)), (left, top))
                frames[seconds] = screen.copy()
    return frames


def vnc_greeting(width, height):
    return GREETING + struct.pack(">HH", width, height) + PIXEL_FORMAT + b"\0\0\0\4QEMU"


def vnc_update(screen, *boxes, new_size=False):
    parts = [struct.pack(">HHHHi", 0, 0, *screen.size, -223)] if new_size else []
    for left, top, width, height in boxes:
        patch = screen.crop((left, top, left + width, top + height))
        parts.append(struct.pack(">HHHHi", left, top, width, height, 0) + pixels(patch))
    return struct.pack(">BxH", 0, len(parts)) + b"".join(parts)
