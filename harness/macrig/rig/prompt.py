"""A Python prompt on a running machine, for `macrig shell` and for a held failure."""

import code
import contextlib
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

import macrig
from macrig.base.errors import MacrigError
from macrig.base.masking import masked
from macrig.base.text import printable
from macrig.rig.rig import Rig


class Prompt(code.InteractiveConsole):
    def __init__(
        self, rig: Rig, variables: dict[str, Any], worked: Callable[[str], None] = lambda source: None
    ) -> None:
        """`worked` is given the source of each statement that raised nothing."""
        self._rig = rig
        self._worked = worked
        self._source = ""
        ours = {"vm": rig.vm, "macrig": macrig, "look": self._look}
        ours |= {"now": rig.qualified_now} if rig.qualified_now else {}
        super().__init__(
            {"expect": macrig.expect, "Path": Path, **variables, **ours, "exit": _leave, "quit": _leave}
        )

    def open(self, heading: str) -> None:
        """Run the prompt until the person leaves it."""
        self._rig.watching.account.is_attended = True
        lines = [heading, self._rig.mac.show_screen()]
        if now := self._rig.qualified_now:
            token_file = self._rig.mac.scratch / "token"
            token_file.touch(mode=0o600)
            token_file.write_text(now.host.token)
            lines.append(f"An MCP client can join at {now.host.url}, with the bearer token in {token_file}")
        names = "vm, now" if now else "vm"
        lines.append(f"This prompt has {names} and expect. look() lists what is on the screen.")
        lines.append("Ctrl-D shuts the machine down and checks its disks as usual.")
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 (importing it is what gives the prompt its history)
        with contextlib.suppress(SystemExit):
            self.interact(printable("\n".join(filter(None, lines))), "")

    def _look(self) -> None:
        """Print what is on the screen, as lines that paste into a test."""
        lines = self._rig.locators() or [
            f"vm.screen.wait_for_text({line!r})" for line in self._rig.vm.screen.text().splitlines()
        ]
        print(printable("\n".join(lines) or "There is no text on the screen."))

    def runsource(self, source: str, filename: str = "<input>", symbol: str = "single") -> bool:
        self._source = source
        return super().runsource(source, filename, symbol)

    def runcode(self, code: CodeType) -> None:
        try:
            exec(code, self.locals)
        except SystemExit:
            raise
        except MacrigError as error:
            self.write(printable(masked(f"{type(error).__name__}: {error}\n")))
        except BaseException:
            self.showtraceback()
        else:
            self._worked(self._source)


def _leave() -> None:
    raise SystemExit  # The built-in exit() would close standard input as well.
