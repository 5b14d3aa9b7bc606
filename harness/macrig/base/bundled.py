"""Where the files that ship with macrig lie: profiles, sample projects and the reference guest."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_TOP = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent.parent


def bundled(relative: str) -> Path:
    """Return where a shipped file is, given its path in the checkout, such as `fixtures/projects`."""
    return _TOP / relative


CRASH_CHECK = bundled("fixtures/crash-check")
"""The programs that show whether a crash can be seen. They are part of macrig, and no build of the user's."""
