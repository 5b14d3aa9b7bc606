"""Where the files that ship with macrig lie: profiles, sample projects and the reference guest."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled(relative: str) -> Path:
    """A path as it is written in the checkout, such as `fixtures/projects`. A wheel mirrors that layout."""
    installed = _PACKAGE / "_bundled"
    return (installed if installed.is_dir() else _PACKAGE.parent.parent) / relative
