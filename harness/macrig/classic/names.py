"""Names and text between this computer and a classic Mac."""

import os
import re
import unicodedata

# What `surrogateescape` makes of each byte that is not UTF-8, and that byte's MacRoman character.
_ESCAPED = {0xDC00 + byte: bytes([byte]).decode("mac_roman") for byte in range(128, 256)}


def decoded(data: bytes) -> str:
    """Return a file's name as composed text. macOS stores names as UTF-8, and a classic Mac as MacRoman."""
    return unicodedata.normalize("NFC", data.decode("utf-8", "surrogateescape").translate(_ESCAPED))


def composed(local_name: str) -> str:
    """Return the name of a file on this computer as composed text, whatever the locale."""
    return decoded(os.fsencode(local_name))


def composed_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """Compile a pattern with each accent joined to its letter, as it is in all text from a classic Mac."""
    given = re.compile(pattern)
    return re.compile(unicodedata.normalize("NFC", given.pattern), given.flags)


def mac_name(local_name: str) -> str:
    """Return the name that a local file has on the Mac. As on macOS, a colon becomes a slash."""
    return composed(local_name).replace(":", "/")


def local_name(name: str) -> str:
    """The reverse of `mac_name`."""
    return os.fsdecode(name.replace("/", ":").encode())
