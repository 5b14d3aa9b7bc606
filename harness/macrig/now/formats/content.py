"""Turning the text, bytes or file that a test gives into the file that the guest stores."""

import re
import unicodedata

from macrig.base.errors import InputError
from macrig.classic.files import MacFile

Content = str | bytes | MacFile
"""Text is stored as MacRoman with CR line ends. Bytes are stored as they are."""


def as_file(path: str, content: Content) -> MacFile:
    return content if isinstance(content, MacFile) else MacFile(data_fork(path, content))


def data_fork(path: str, content: Content) -> bytes:
    if isinstance(content, MacFile):
        return content.data
    if isinstance(content, bytes):
        return content
    if not isinstance(content, str):
        raise InputError(
            f"{path} must be given as text, bytes or a ClassicFile, not {type(content).__name__}"
        )
    return mac_text(path, content)


def mac_text(path: str, text: str, remedy: str = "Replace it.") -> bytes:
    """Encode `text` as MacRoman with CR line ends, or raise `InputError` with the line that cannot be encoded."""
    text = re.sub(r"\r?\n", "\r", unicodedata.normalize("NFC", text.removeprefix("\ufeff")))
    try:
        return text.encode("mac_roman", "surrogateescape")
    except UnicodeEncodeError as error:
        line = text.count("\r", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: MacRoman has no {text[error.start]!r}. {remedy}") from None
