"""Finding QEMU's programs, and the environment that they run in."""

import os
import shutil
import subprocess
import sys

from macrig.base.categories import Category
from macrig.base.child import Child
from macrig.base.errors import RigError

# Nothing else reaches QEMU: a CI job's environment is full of secrets, and QEMU_* variables change it.
_ALLOWED_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "TMPDIR")
_TOOL_SECONDS = 600


def install_command() -> str:
    if sys.platform == "darwin":
        return "brew install qemu"
    return "sudo apt-get install qemu-system-ppc qemu-utils seabios"


def find_tool(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise RigError(
            f"{name} is not on PATH. Install QEMU: {install_command()}", category=Category.QEMU_MISSING
        )
    return os.path.abspath(path)  # noqa: PTH100 (a link's own name must stay: it may be a dispatcher)


def tool_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _ALLOWED_VARIABLES if name in os.environ} | {"LC_ALL": "C"}


def qemu_img(*arguments: str) -> str:
    return _run("qemu-img", *arguments)


def _run(tool: str, *arguments: str) -> str:
    """Run one of QEMU's programs and return its output; a failure raises with its own words."""
    child = Child([find_tool(tool), *arguments], output=subprocess.PIPE, environment=tool_environment())
    with child.process:
        try:
            output, complaint = child.process.communicate(timeout=_TOOL_SECONDS)
        except subprocess.TimeoutExpired:
            raise RigError(f"{tool} {arguments[0]} did not finish in {_TOOL_SECONDS} s") from None
        finally:
            child.kill()
    if child.process.returncode:
        raise RigError(f"{tool} {arguments[0]} failed: {complaint.decode(errors='replace').strip()}")
    return output.decode(errors="replace")
