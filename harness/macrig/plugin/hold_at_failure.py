"""Stopping at a failure, with the machine alive, for a person to look around."""

import contextlib
import sys
import traceback
from dataclasses import replace
from typing import Any

import pytest

from macrig.base.call_text import is_users
from macrig.base.text import printable
from macrig.evidence.events import EventLog
from macrig.rig.launch import Launch
from macrig.rig.rig import Rig

_COMMAND_LINE = ("pytest", "__main__", "typer", "click")


def holding(config: pytest.Config, launch: Launch, events: EventLog) -> Launch:
    """Return a launch whose machine stops at its first failure, if `--macrig-hold` asks for that."""
    viewer, was_held = config.getoption("macrig_hold"), False

    def on_failure(error: BaseException, rig: Rig) -> None:
        nonlocal was_held
        if viewer and not was_held:
            was_held = True
            events.record("held")
            _hold(config, error, rig)

    return replace(launch, viewer=viewer, on_failure=on_failure)


def _hold(config: pytest.Config, error: BaseException, rig: Rig) -> None:
    """Open a Python prompt with the failed test's variables, and return when the person leaves it."""
    from macrig.rig.prompt import Prompt  # With the driver, 25 ms.

    heading = "\nHeld at this failure:\n" + printable("".join(traceback.format_exception_only(error)))
    capture: Any = config.pluginmanager.get_plugin("capturemanager")
    if capture:
        capture.suspend(in_=True)
    try:
        with contextlib.redirect_stdout(sys.__stdout__), contextlib.redirect_stderr(sys.__stderr__):
            Prompt(rig, _variables(error)).open(heading)
    finally:
        if capture:
            capture.resume()


def _variables(error: BaseException) -> dict[str, Any]:
    """Return the variables of the test and of the user's functions on its stack. The innermost win."""
    outer = reversed([frame for frame, _ in traceback.walk_stack(None)])
    variables: dict[str, Any] = {}
    for frame in (*outer, *(frame for frame, _ in traceback.walk_tb(error.__traceback__))):
        module, file = frame.f_globals.get("__name__", ""), frame.f_code.co_filename
        is_library = module.partition(".")[0] in _COMMAND_LINE or "site-packages" in file
        if module.startswith("macrig.rungs") or (is_users(frame) and not is_library):
            variables = frame.f_globals | variables | dict(frame.f_locals)
    return variables
