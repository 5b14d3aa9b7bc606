"""The Linux guest, as examples/linux has it."""

import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/linux"
PROFILE = EXAMPLE / "vm-images/linux.toml"
_guest = runpy.run_path(str(EXAMPLE / "guest.py"))
run, greeting_server = _guest["run"], _guest["greeting_server"]


def on_linux(test):
    return pytest.mark.usefixtures("linux_images")(pytest.mark.macrig(image=PROFILE)(test))
