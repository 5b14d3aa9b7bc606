"""The files that `report` and `gate` write."""

import sys
from pathlib import Path

from macrig.base.errors import InputError
from macrig.evidence.run_folder import stored_plan

STDOUT = Path("-")


def check_outputs(*paths: Path | None, as_json: bool) -> bool:
    """Before anything is written. True if standard output is taken, so that words must go to standard error."""

    for path in paths:
        if path and path != STDOUT and (run := next(filter(stored_plan, path.resolve().parents), None)):
            raise InputError(
                f"{path} would be inside the run {run}, which then would not verify. Put it elsewhere."
            )
    takers = as_json + paths.count(STDOUT)
    if takers > 1:
        raise InputError("only one output can go to standard output. Give the others a file.")
    return takers == 1


def write_output(path: Path, data: bytes) -> None:
    if path == STDOUT:
        sys.stdout.buffer.write(data)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Choose another file.") from None
