"""The script that `image bake` runs in place of a person."""

import inspect
import runpy
import traceback
from collections.abc import Callable
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, MacrigError
from macrig.rig.vm import VM


def load_script(given: str) -> tuple[Callable[[VM], None], Path]:
    """Return a function that runs the script, and its folder. `FILE.py` runs with `vm` set; `FILE.py:NAME` is
    called."""
    file, _, name = given.rpartition(":") if ".py:" in given else (given, "", "")
    try:
        compile((path := Path(file).absolute()).read_bytes(), file, "exec")
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot run the script {file}: {error}") from None

    def run(vm: VM) -> None:
        try:
            names = runpy.run_path(str(path), {"vm": vm})
            if name and not callable(names.get(name)):
                raise InputError(f"{file} has no function {name}")
            if name:  # Like a test, the function names the fixtures that it takes.
                wanted = inspect.signature(names[name]).parameters
                names[name](*(vm.now if each == "now" else vm for each in wanted))
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(path)]
            where = f"{file}, line {lines[-1]}" if lines else file
            if not isinstance(error, MacrigError):
                raise GuestError(
                    f"{where}: {type(error).__name__}: {error}", category=Category.SCRIPT_FAILED
                ) from None
            error.add_note(f"  at {where}")
            raise

    return run, path.parent
