"""Importing the extra `ocr` on first use, since its libraries take half a second to load."""

from typing import TYPE_CHECKING

from macrig.base.categories import Category
from macrig.base.errors import InputError

if TYPE_CHECKING:
    from macrig.machine.text.reader import Reader


def new_reader() -> "Reader":
    try:
        from macrig.machine.text.reader import Reader
    except ImportError as error:
        raise InputError(
            f"reading text from the screen needs macrig's extra `ocr` ({error}). "
            'Install macrig again with it: pip install "path/to/macrig[ocr]"',
            category=Category.NO_OCR,
        ) from None
    return Reader()
