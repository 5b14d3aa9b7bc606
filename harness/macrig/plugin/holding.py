"""Stopping at a failure, with the machine alive, for a person to look around."""

import code
import contextlib
import sys
import traceback
from typing import Any

import pytest

from macrig.base.text import printable


def hold(config: pytest.Config, error: BaseException, screen: str | None, names: dict[str, Any]) -> None:
    """A Python prompt that holds `names`. `screen` says where to look. Returns when the person leaves it."""
    lines = [
        "",
        "Held at this failure:",
        printable("".join(traceback.format_exception_only(error))).rstrip(),
        "",
    ]
    if screen:
        lines.append(screen)
    lines.append(
        f"This prompt has {' and '.join(names)}. Ctrl-D shuts the machine down and gates it as usual."
    )

    def leave() -> None:
        raise SystemExit  # The built-in exit() would close standard input as well.

    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.suspend(in_=True)
    try:
        with (
            contextlib.redirect_stdout(sys.__stdout__),
            contextlib.redirect_stderr(sys.__stderr__),
            contextlib.suppress(SystemExit),
        ):
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401 - gives the prompt its history
            code.InteractiveConsole(names | {"exit": leave, "quit": leave}).interact("\n".join(lines), "")
    finally:
        if capture:
            capture.resume()
