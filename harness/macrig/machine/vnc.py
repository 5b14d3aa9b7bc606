"""The little of VNC (RFC 6143) that filming needs: a client that only watches, and takes raw pixels."""

import struct
from collections.abc import Callable
from typing import BinaryIO

_PIXEL_BYTES = 4
"""A pixel is blue, green, red and a spare byte, which is how QEMU holds it."""
_VERSION = b"RFB 003.008\n"
_NO_PASSWORD = 1
_PIXEL_FORMAT = struct.pack(">BBBBHHHBBB", 32, 24, 0, 1, 255, 255, 255, 16, 8, 0)
_UPDATE, _BELL, _CLIPBOARD = 0, 2, 3
_RAW, _NEW_SIZE, _CLIPBOARD_ABILITIES = 0, -223, -1063131698
_MAX_PIXELS = 4096 * 4096
_MAX_CLIPBOARD_BYTES = 1024 * 1024
_NEAR_PIXELS, _MAX_BOXES = 32, 8

Box = tuple[int, int, int, int]
"""Left, top, width and height."""


class VncError(Exception):
    """The server said something that this client cannot follow."""


class VncClient:
    """Keeps a copy of a VNC server's screen. A read raises EOFError once the server has gone."""

    def __init__(self, incoming: BinaryIO, send: Callable[[bytes], object]) -> None:
        self._incoming, self._send = incoming, send
        self.size = (0, 0)
        self.screen: bytes | bytearray = b""
        """The rows from the top. It is a `bytearray` only while it is being changed in place."""

    def greet(self) -> None:
        """Open the session, and ask for the whole screen."""
        if (version := self._read(len(_VERSION))) != _VERSION:
            raise VncError(f"it greeted with {version!r}")
        self._send(_VERSION + bytes([_NO_PASSWORD, 1]))  # The last byte lets other clients stay.
        if _NO_PASSWORD not in self._read(self._read(1)[0]) or any(self._read(4)):
            raise VncError("it wants a password")
        width, height, pixel_format, name_length = struct.unpack(">HH13s5xH", self._read(24))
        if pixel_format != _PIXEL_FORMAT:
            raise VncError(f"its pixels have the format {pixel_format.hex()}")
        self._read(name_length)
        self._send(struct.pack(">BxHiii", 2, 3, _RAW, _NEW_SIZE, _CLIPBOARD_ABILITIES))
        self._resize(width, height)
        self.ask(whole=True)

    def ask(self, *, whole: bool = False) -> None:
        """Ask for the next change. The server says nothing until there is one."""
        self._send(struct.pack(">BBHHHH", 3, not whole, 0, 0, *self.size))

    def keep_awake(self) -> None:
        """Have QEMU look at the screen now. It would look at a still one only every 3 s, and miss a brief alert.

        Any message about keys, the mouse or the clipboard does that. This one only says that the client has no
        clipboard, so it changes nothing, for the guest or for a person who watches.
        """
        self._send(struct.pack(">B3xiI", 6, -4, 1 << 24))

    def read_change(self) -> list[Box]:
        """Read one update into `screen`, and return a few boxes that hold all that it drew."""
        while (kind := self._read(1)[0]) != _UPDATE:
            self._skip(kind)
        boxes: list[Box] = []
        for _ in range(int.from_bytes(self._read(3)[1:])):
            left, top, width, height, encoding = struct.unpack(">HHHHi", self._read(12))
            if encoding == _NEW_SIZE:
                self._resize(width, height)
                boxes = []
            elif encoding != _RAW:
                raise VncError(f"it sent pixels in the encoding {encoding}")
            elif left + width > self.size[0] or top + height > self.size[1]:
                raise VncError("it drew outside the screen")
            elif width and height:
                self._draw(box := (left, top, width, height), self._read(width * height * _PIXEL_BYTES))
                boxes = _joined(boxes, box)
        return boxes

    def _read(self, count: int) -> bytes:
        if len(data := self._incoming.read(count)) < count:
            raise EOFError
        return data

    def _skip(self, kind: int) -> None:
        if kind == _CLIPBOARD:
            if (length := abs(int.from_bytes(self._read(7)[3:], signed=True))) > _MAX_CLIPBOARD_BYTES:
                raise VncError(f"it sent a clipboard of {length} bytes")
            self._read(length)
        elif kind != _BELL:
            raise VncError(f"it sent a message of type {kind}")

    def _resize(self, width: int, height: int) -> None:
        if not 0 < width * height <= _MAX_PIXELS:
            raise VncError(f"its screen is {width} by {height}")
        self.size, self.screen = (width, height), bytes(width * height * _PIXEL_BYTES)

    def _draw(self, box: Box, pixels: bytes) -> None:
        left, top, width, height = box
        if (width, height) == self.size:
            self.screen = pixels
            return
        if not isinstance(self.screen, bytearray):
            self.screen = bytearray(self.screen)
        length = width * _PIXEL_BYTES
        for row in range(height):
            start = ((top + row) * self.size[0] + left) * _PIXEL_BYTES
            self.screen[start : start + length] = pixels[row * length : (row + 1) * length]


def _joined(boxes: list[Box], new: Box) -> list[Box]:
    """Join `new` with the boxes near it. A pointer and a caret that are far apart stay two small boxes."""
    apart: list[Box] = []
    for box in boxes:
        both = _around(box, new)
        is_near = both[2] <= box[2] + new[2] + _NEAR_PIXELS and both[3] <= box[3] + new[3] + _NEAR_PIXELS
        if is_near or len(apart) == _MAX_BOXES - 1:
            new = both
        else:
            apart.append(box)
    return [*apart, new]


def _around(one: Box, other: Box) -> Box:
    left, top = min(one[0], other[0]), min(one[1], other[1])
    right, bottom = max(one[0] + one[2], other[0] + other[2]), max(one[1] + one[3], other[1] + other[3])
    return left, top, right - left, bottom - top
