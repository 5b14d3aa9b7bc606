"""Where the files that ship with macrig lie: profiles, sample projects and the reference guest."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def bundled(relative: str) -> Path:
    """Return where a shipped file is, given its path in the checkout, such as `fixtures/projects`."""
    installed = _PACKAGE / "_bundled"
    return (installed if installed.is_dir() else _PACKAGE.parent.parent) / relative
