"""The `macrig` command: where it starts, and where errors become messages and exit statuses."""

import sys

from macrig.base.errors import ExitStatus, MacrigError
from macrig.base.masking import masked
from macrig.base.text import printable
from macrig.cache.gc import tidy
from macrig.cache.store import Cache
from macrig.cli.app import COMMANDS, GROUPS, make_app

# These fill the cache without making a run, which would tidy it.
_FILL_THE_CACHE = (["image"], ["host"])


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    named = [word for word in sys.argv[1:2] if word in (*COMMANDS, *GROUPS)]
    try:
        (make_app(named) if named else make_app())(sys.argv[1:], prog_name="macrig")
    except MacrigError as error:
        lines = [f"macrig: {error}", *getattr(error, "__notes__", ())]
        print(printable(masked("\n".join(lines))), file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(printable(masked(f"macrig: {where}{error.strerror or error}")), file=sys.stderr)
        sys.exit(ExitStatus.COULD_NOT_TELL)
    finally:
        if named in _FILL_THE_CACHE:
            tidy(Cache())
