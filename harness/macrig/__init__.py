"""Acceptance tests for classic Mac software, on private QEMU mac99 machines.

The names in `__all__` are the public surface. They load on first use, since pytest imports this package in every
run. PYTEST_DONT_REWRITE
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
_OPENERS: list[Any] = []
"""For each pytest run that is in a test, innermost last: a function by which `open_vm` asks to join that run."""

if TYPE_CHECKING:
    from macrig.base.errors import GateError, GuestError, GuestTimeout, InputError, MacrigError, RigError
    from macrig.base.masking import secret
    from macrig.base.request_errors import NeverSent, OutcomeUnknown, Refused
    from macrig.machine.firmware import Firmware
    from macrig.machine.geometry import Box, Point
    from macrig.machine.keyboard import Keyboard
    from macrig.machine.network import GuestNetwork
    from macrig.machine.pointer.mouse import Mouse
    from macrig.machine.qmp import Qmp
    from macrig.machine.screen import Screen
    from macrig.machine.serial import Serial
    from macrig.now.api import Now
    from macrig.now.client.files import GuestFiles
    from macrig.now.client.results import Report
    from macrig.now.client.transport import Host
    from macrig.now.formats.receipts import BuildReceipt
    from macrig.now.formats.states import BuildState
    from macrig.now.projects.building import Build, BuildFailed, Candidate, Product
    from macrig.now.projects.project import Project
    from macrig.now.projects.sources import Sources
    from macrig.now.switchboard.tap import WireTap
    from macrig.rig.cdrom import Cdrom
    from macrig.rig.checkpoint import Checkpoint
    from macrig.rig.clipboard import Clipboard
    from macrig.rig.disks.released import ReleasedDisks
    from macrig.rig.machine_disk import MachineDisk
    from macrig.rig.machine_files import MachineFiles
    from macrig.rig.open_vm import open_vm
    from macrig.rig.recorded_writes import RecordedWrites
    from macrig.rig.vm import VM
    from macrig.ui.applications import Application
    from macrig.ui.choosers import ListBox, Popup, ScrollBar
    from macrig.ui.controls import Control, Field
    from macrig.ui.crashes import Crashed
    from macrig.ui.dialogs import Dialog
    from macrig.ui.expectations import Expectation, expect
    from macrig.ui.locators import Locator
    from macrig.ui.menus import MenuItem
    from macrig.ui.windows import Window
    from macrig.userfiles.classic_file import ClassicFile

_HOMES = {
    "base.errors": "GateError GuestError GuestTimeout InputError MacrigError RigError",
    "base.masking": "secret",
    "base.request_errors": "NeverSent OutcomeUnknown Refused",
    "machine.firmware": "Firmware",
    "machine.geometry": "Box Point",
    "machine.keyboard": "Keyboard",
    "machine.network": "GuestNetwork",
    "machine.pointer.mouse": "Mouse",
    "machine.qmp": "Qmp",
    "machine.screen": "Screen",
    "machine.serial": "Serial",
    "now.api": "Now",
    "now.client.files": "GuestFiles",
    "now.client.results": "Report",
    "now.client.transport": "Host",
    "now.formats.receipts": "BuildReceipt",
    "now.formats.states": "BuildState",
    "now.projects.building": "Build BuildFailed Candidate Product",
    "now.projects.project": "Project",
    "now.projects.sources": "Sources",
    "now.switchboard.tap": "WireTap",
    "rig.cdrom": "Cdrom",
    "rig.checkpoint": "Checkpoint",
    "rig.clipboard": "Clipboard",
    "rig.disks.released": "ReleasedDisks",
    "rig.machine_disk": "MachineDisk",
    "rig.machine_files": "MachineFiles",
    "rig.open_vm": "open_vm",
    "rig.recorded_writes": "RecordedWrites",
    "rig.vm": "VM",
    "ui.applications": "Application",
    "ui.choosers": "ListBox Popup ScrollBar",
    "ui.controls": "Control Field",
    "ui.crashes": "Crashed",
    "ui.dialogs": "Dialog",
    "ui.expectations": "Expectation expect",
    "ui.locators": "Locator",
    "ui.menus": "MenuItem",
    "ui.windows": "Window",
    "userfiles.classic_file": "ClassicFile",
}
__all__ = [
    "VM",
    "Application",
    "Box",
    "Build",
    "BuildFailed",
    "BuildReceipt",
    "BuildState",
    "Candidate",
    "Cdrom",
    "Checkpoint",
    "ClassicFile",
    "Clipboard",
    "Control",
    "Crashed",
    "Dialog",
    "Expectation",
    "Field",
    "Firmware",
    "GateError",
    "GuestError",
    "GuestFiles",
    "GuestNetwork",
    "GuestTimeout",
    "Host",
    "InputError",
    "Keyboard",
    "ListBox",
    "Locator",
    "MachineDisk",
    "MachineFiles",
    "MacrigError",
    "MenuItem",
    "Mouse",
    "NeverSent",
    "Now",
    "OutcomeUnknown",
    "Point",
    "Popup",
    "Product",
    "Project",
    "Qmp",
    "RecordedWrites",
    "Refused",
    "ReleasedDisks",
    "Report",
    "RigError",
    "Screen",
    "ScrollBar",
    "Serial",
    "Sources",
    "Window",
    "WireTap",
    "expect",
    "open_vm",
    "secret",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"macrig.{home}"), name)
    raise AttributeError(f"module 'macrig' has no attribute {name!r}")
