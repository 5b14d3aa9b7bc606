"""The signs of a crash that can be seen from outside a guest. A real Mac gives none of them."""

from typing import Protocol

from macrig.ui.backend import Backend
from macrig.ui.model import Box, Element, MenuView, Snapshot, WindowView

NOTICE = "notice"
"""The `id` of a modeless notice that was found on the screen."""


class Signs(Protocol):
    @property
    def backend(self) -> Backend:
        """The back end that works from outside."""

    def desktop(self, *, patiently: bool) -> Snapshot:
        """Read the desktop. Unless it is done `patiently`, the result is often unread."""

    def system_error(self) -> int | None:
        """Return Mac OS's code for its last system error, or None if that cannot be read."""

    def set_system_error(self, code: int) -> None: ...

    def alert_on_screen(self) -> WindowView | None:
        """Find an alert or a notice by its pixels. It has a `box`, and no text. A bomb or a debugger raises."""

    def await_drawing(self) -> None:
        """Wait a little for an alert's pixels, since memory holds an alert before it is drawn."""

    def text_on_screen(self, box: Box) -> str:
        """Read text by OCR, or return "" if that cannot be done."""

    def dismiss_on_screen(self, alert: WindowView) -> None: ...

    def under_pointer(
        self, desktop: Snapshot, point: tuple[int, int]
    ) -> tuple[MenuView | None, Element | None]:
        """Return the button at a point, or the item there of a menu that is open."""
