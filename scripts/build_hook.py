"""Compiles the reference guest while the package is built, and puts the shipped files into the wheel."""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUNDLED = (
    "fixtures/reference-guest/build/*",
    "fixtures/reference-guest/disk/*",
    "fixtures/projects/**/*",
    "fixtures/crash-check/*",
    "fixtures/new-project/*",
    ".github/workflows/nightly.yml",
    "vm-images/reference.toml",
    "vm-images/firmware.toml",
    "vm-images/os91.toml",
    "vm-images/plain.toml",
    "vm-images/os9.toml",
    "vm-images/reference-plain.toml",
    "vm-images/os91-now-app.toml",
    "reports/*.toml",
)


class BuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        subprocess.run([sys.executable, root / "fixtures/reference-guest/build.py"], check=True)
        if version == "editable":
            return  # It reads the checkout.
        for path in (path for pattern in BUNDLED for path in root.glob(pattern) if path.is_file()):
            build_data["force_include"][str(path)] = f"macrig/_bundled/{path.relative_to(root).as_posix()}"
