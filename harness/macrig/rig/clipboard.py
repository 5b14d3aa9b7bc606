"""`vm.clipboard`."""

from collections.abc import Callable

from macrig.base.steps import step


class Clipboard:
    """`vm.clipboard`: what the guest's programs have cut or copied."""

    def __init__(self, read_text: Callable[[], str]) -> None:
        self._read_text = read_text

    @property
    @step
    def text(self) -> str:
        """The clipboard's text, or `""` if it holds none. Raises GuestError if it cannot be read."""
        return self._read_text()

    def __repr__(self) -> str:
        return "vm.clipboard"
