"""Text from a guest or a user, made safe to show."""

import re

from macrig.base.masking import masked

# Control characters steer terminals and are illegal in XML; the bidirectional ones reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Return `text` with LF line ends, and with each control character written as its escape."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), lines)


def one_line(text: str) -> str:
    """Return `text` as `printable` does, with line ends escaped too. A name on a disk can hold any character."""
    return printable(text.replace("\r", "\\r").replace("\n", "\\n"))


def file_name(text: str) -> str:
    """A short name of plain characters that is safe on any file system and in a link."""
    text = masked(text, only_distinctive=True)
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:80] or "unnamed"
