"""labgrid, in an environment of its own."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from macrig.disk.qemu_tools import find_tool

from benchmarks.measuring import PYTEST, ROOT, command

LABGRID = ("labgrid==26.0.1", "pytest==9.2.0")
SETUP = """
targets:
  main:
    drivers:
      QEMUDriver:
        qemu_bin: qemu
        machine: mac99,via=pmu
        cpu: g4
        memory: 512M
        extra_args: -nodefaults -no-user-config -no-reboot {arguments}
        nic: user,model=sungem,ipv6=off,restrict=on
tools:
  qemu: {qemu}
"""


def labgrid(folder: Path, arguments: str) -> Callable[[], None]:
    """A job that runs the folder's `test_theirs.py` on a QEMU with these further arguments."""
    python = ROOT / ".venv/labgrid/bin/python"
    if not (python.parent / "labgrid-client").exists():
        print("Installing labgrid in .venv/labgrid", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *LABGRID], check=True, stdout=sys.stderr)
    (folder / "setup.yaml").write_text(SETUP.format(qemu=find_tool("qemu-system-ppc"), arguments=arguments))
    plugin = ("--disable-plugin-autoload", "-p", "labgrid.pytestplugin", "--lg-env=setup.yaml")
    return command(folder, python, *PYTEST[1:], *plugin, "test_theirs.py")
