"""Telling the user what became of their files, when nothing is wrong enough to stop for."""

import warnings
from collections.abc import Iterable

from macrig.base.text import one_line

_MOST_LISTED = 12


class FileNote(UserWarning):
    """A file was left out, left wrapped, or changed on its way to the Mac."""


def tell(notes: Iterable[str]) -> None:
    """Show each note as a warning. A note never fails a test, even where warnings are errors."""
    for note in notes:
        try:
            warnings.warn_explicit(one_line(note), FileNote, "macrig", 0)
        except FileNote as raised:
            warnings.showwarning(raised, FileNote, "macrig", 0)


def listed(names: Iterable[str]) -> str:
    """Join the names with commas, and give only a count for those past the first twelve."""
    names = list(names)
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more
