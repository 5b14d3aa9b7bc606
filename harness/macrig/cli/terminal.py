"""Showing long work and checklists on the terminal."""

import textwrap
import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from macrig.base.text import printable
from macrig.disk.checklist import Check

_QUIET_SECONDS = 5.0


class Working:
    """A line of progress on stderr. Where it cannot be redrawn, it is printed again every few seconds."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False)
        self._what, self._share = "", ""
        self._since = self._printed = time.monotonic()
        self._live = Live(
            console=self._console, get_renderable=self._line, transient=True, refresh_per_second=4
        )

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._live.stop()

    def show(self, what: str, done: int = 0, total: int = 0) -> None:
        now, is_new = time.monotonic(), what != self._what
        self._what, self._share = what, f" {100 * done // total}%" if total else ""
        self._since = now if is_new else self._since
        if not self._console.is_terminal and ((is_new and not total) or now - self._printed > _QUIET_SECONDS):
            self._printed = now
            self._console.print(printable(f"{what}{self._share}"))

    def _line(self) -> Text:
        return Text(printable(f"{self._what}{self._share}, {time.monotonic() - self._since:.0f} s"), "dim")


def say(text: str) -> None:
    print(printable(text), flush=True)


def show_checks(checks: Sequence[Check]) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    for check in checks:
        first, *rest = printable(f"{check.name}: {check.detail}" if check.detail else check.name).split("\n")
        passed = ("note  ", "yellow") if check.remedy else ("ok    ", "green")
        console.print(Text.assemble(passed if check.ok else ("FAIL  ", "bold red"), first))
        if more := "\n".join([*rest, printable(check.remedy)]).strip():
            console.print(textwrap.indent(more, " " * 6))
