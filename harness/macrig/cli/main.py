"""The `macrig` command: where it starts, and where errors become messages and exit statuses."""

import sys

from macrig.base.errors import ExitStatus, MacrigError
from macrig.base.text import printable
from macrig.cli.app import COMMANDS, GROUPS, make_app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        named = [word for word in sys.argv[1:2] if word in (*COMMANDS, *GROUPS)]
        (make_app(named) if named else make_app())(sys.argv[1:], prog_name="macrig")
    except MacrigError as error:
        lines = [f"macrig: {error}", *getattr(error, "__notes__", ())]
        print(printable("\n".join(lines)), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(printable(f"macrig: {where}{error.strerror or error}"), file=sys.stderr)
        sys.exit(ExitStatus.COULD_NOT_TELL)
