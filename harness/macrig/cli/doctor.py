"""`macrig doctor`."""

import json
from dataclasses import asdict
from pathlib import Path

import typer

from macrig.base.errors import ExitStatus
from macrig.cli.diagnostics import examine
from macrig.cli.parameters import AsJson
from macrig.cli.terminal import show_checks
from macrig.profiles.options import find_root


def doctor(as_json: AsJson = False) -> None:
    """Check QEMU, its ROM files, the cache, free space and the profiles, and say how to mend each."""

    checks = examine(find_root(Path.cwd()))
    ok = all(check.ok for check in checks)
    if as_json:
        print(json.dumps({"ok": ok, "checks": [asdict(check) for check in checks]}, indent=2))
    else:
        show_checks(checks)
    raise typer.Exit(ExitStatus.GOOD if ok else ExitStatus.NO)
