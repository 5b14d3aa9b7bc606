"""Acceptance tests for classic Mac software, on private QEMU mac99 machines.

The names in `__all__` are the public surface. The types that they return can be imported from here too, for
annotations. All load on first use, since pytest imports this package in every run. PYTEST_DONT_REWRITE
"""

import os
import time
from functools import cache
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
    from macrig.machine.firmware import Firmware as Firmware
    from macrig.machine.geometry import Box as Box
    from macrig.machine.geometry import Point as Point
    from macrig.machine.keyboard import Keyboard as Keyboard
    from macrig.machine.network import GuestNetwork as GuestNetwork
    from macrig.machine.pointer.mouse import Mouse as Mouse
    from macrig.machine.qmp import Qmp as Qmp
    from macrig.machine.screen import Screen as Screen
    from macrig.machine.serial import Serial as Serial
    from macrig.now.api import Now
    from macrig.now.client.files import GuestFiles as GuestFiles
    from macrig.now.client.results import Report as Report
    from macrig.now.client.transport import Host as Host
    from macrig.now.formats.receipts import BuildReceipt as BuildReceipt
    from macrig.now.formats.states import BuildState as BuildState
    from macrig.now.projects.building import Build, BuildFailed, Candidate, Product
    from macrig.now.projects.project import Project
    from macrig.now.projects.sources import Sources
    from macrig.now.switchboard.tap import WireTap as WireTap
    from macrig.rig.checkpoint import Checkpoint
    from macrig.rig.disks.released import ReleasedDisks as ReleasedDisks
    from macrig.rig.machine_files import MachineFiles as MachineFiles
    from macrig.rig.open_vm import open_vm
    from macrig.rig.vm import VM
    from macrig.ui.applications import Application
    from macrig.ui.controls import Control as Control
    from macrig.ui.controls import Field as Field
    from macrig.ui.controls import MenuItem as MenuItem
    from macrig.ui.crashes import Crashed
    from macrig.ui.dialogs import Dialog
    from macrig.ui.expectations import Expectation as Expectation
    from macrig.ui.expectations import expect
    from macrig.ui.locators import Locator
    from macrig.ui.windows import Window
    from macrig.userfiles.classic_file import ClassicFile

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


@cache
def _homes() -> dict[str, str]:
    """Return the module of each name that this file imports for type checkers."""
    import ast
    from pathlib import Path

    nodes = ast.walk(ast.parse(Path(__file__).read_bytes()))
    imports = [(str(node.module), node.names) for node in nodes if isinstance(node, ast.ImportFrom)]
    return {each.name: home for home, names in imports if home.startswith("macrig.") for each in names}


def __getattr__(name: str) -> Any:
    if name not in _homes():
        raise AttributeError(f"module 'macrig' has no attribute {name!r}")
    return getattr(import_module(_homes()[name]), name)
