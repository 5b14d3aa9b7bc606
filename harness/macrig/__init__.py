"""Acceptance tests for classic Mac software, on private QEMU mac99 machines.

The names in `__all__` are the public surface. They load on first use, since pytest imports this package
in every run. PYTEST_DONT_REWRITE
"""

import os
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
# A project can take a password out of the environment before the masking of secrets is loaded.
ENVIRONMENT_AT_START = dict(os.environ)
_IMPORTED_AT = time.time()
"""The nearest that macrig knows to when the process began to import the project's code."""

if TYPE_CHECKING:
    from macrig.base.errors import GateError, GuestError, GuestTimeout, InputError, MacrigError, RigError
    from macrig.base.masking import secret
    from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused
    from macrig.classic.files import ClassicFile
    from macrig.now.api import Now
    from macrig.now.projects.building import Build, BuildFailed, Candidate, Product
    from macrig.now.projects.project import Project
    from macrig.now.projects.sources import Sources
    from macrig.rig.checkpoint import Checkpoint
    from macrig.rig.open_vm import open_vm
    from macrig.rig.vm import VM
    from macrig.ui.applications import Application
    from macrig.ui.crashes import Crashed
    from macrig.ui.dialogs import Dialog
    from macrig.ui.expectations import expect
    from macrig.ui.locators import Locator
    from macrig.ui.windows import Window

__all__ = [
    "VM",
    "Application",
    "Build",
    "BuildFailed",
    "Candidate",
    "Checkpoint",
    "ClassicFile",
    "Crashed",
    "Dialog",
    "GateError",
    "GuestError",
    "GuestTimeout",
    "InputError",
    "Locator",
    "MacrigError",
    "NeverSent",
    "Now",
    "OutcomeUnknown",
    "Product",
    "Project",
    "Refused",
    "RigError",
    "Sources",
    "Window",
    "expect",
    "open_vm",
    "secret",
]

_HOMES = (
    "base.errors",
    "base.masking",
    "classic.files",
    "base.request_errors",
    "ui.crashes",
    "ui.expectations",
    "ui.applications",
    "now.projects.building",
    "now.api",
    "rig.vm",
    "rig.open_vm",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"macrig.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module 'macrig' has no attribute {name!r}")
