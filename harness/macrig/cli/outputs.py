"""The files that `report` and `gate` write."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from macrig.base.errors import InputError, MacrigError
from macrig.evidence.report.unreadable import error_junit, error_markdown, error_page
from macrig.evidence.run_folder import stored_plan

STDOUT = Path("-")


def check_outputs(*paths: Path | None, as_json: bool) -> bool:
    """Refuse bad output paths before any is written. Return whether one output takes standard output."""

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


@contextmanager
def replaced_on_error(
    heading: str, subject: list[str], *, page: Path | None, markdown: Path | None, junit: Path | None = None
) -> Iterator[None]:
    """On an error, overwrite an earlier command's files with it, so that they are not read as this command's result."""
    try:
        yield
    except (MacrigError, OSError) as error:
        facts = [f"Tried: {datetime.now(UTC):%Y-%m-%d %H:%M} UTC", *subject]
        for path, render in ((page, error_page), (markdown, error_markdown), (junit, error_junit)):
            if path and path.is_file() and path != STDOUT:
                with suppress(InputError):
                    write_output(path, render(heading, facts, str(error)))
        raise
