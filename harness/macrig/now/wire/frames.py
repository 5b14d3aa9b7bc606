"""Frames: an 8-byte big-endian header, then a payload."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from macrig.now.wire.errors import ProtocolError

CONTROL = 0
BULK = 1
LAST = 1
"""The flag on a transfer's last bulk frame."""
MAX_PAYLOAD = 32_768
HEADER = struct.Struct(">BBHI")


@dataclass(frozen=True)
class Frame:
    channel: int
    flags: int
    transfer: int
    payload: bytes

    def encode(self) -> bytes:
        return HEADER.pack(self.channel, self.flags, self.transfer, len(self.payload)) + self.payload


class FrameDecoder:
    """Turns a byte stream, cut anywhere, into frames."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Frame]:
        """Yield the frames that `data` completes. Raise `ProtocolError` on reaching an oversized frame."""
        self._buffer += data
        while len(self._buffer) >= HEADER.size:
            channel, flags, transfer, length = HEADER.unpack_from(self._buffer)
            if length > MAX_PAYLOAD:
                raise ProtocolError(f"A frame announces {length} bytes, and the limit is {MAX_PAYLOAD}.")
            end = HEADER.size + length
            if len(self._buffer) < end:
                break
            frame = Frame(channel, flags, transfer, bytes(self._buffer[HEADER.size : end]))
            del self._buffer[:end]
            yield frame
