"""Which of the running programs an `Application` stands for."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.ui.model import AppView, Snapshot


class Identity:
    """A program is known by its name, less each namesake that has ever run beside it."""

    def __init__(self, name: str, creator: str = "", path: str = "") -> None:
        self.name = name
        self.creator = creator
        self.path = path.lower()
        self.namesakes: set[tuple[int, int]] = set()
        self._serial: tuple[int, int] | None = None

    def candidates(self, snapshot: Snapshot) -> list[AppView]:
        """Return each program in the snapshot that could be this one."""
        return [
            app
            for app in snapshot.apps
            if app.name == self.name
            and app.serial not in self.namesakes
            and self.creator in ("", app.creator or self.creator)
        ]

    def find(self, snapshot: Snapshot) -> AppView | None:
        """Return this program's view, or None. Of several candidates, keep the last one found, or the front one."""
        if not (found := self.candidates(snapshot)):
            return None
        if len(found) > 1 and not all(app.serial for app in found):
            raise GuestError(
                f"{len(found)} programs called {self.name!r} are running, and they cannot be told apart. "
                "Quit one before you launch the other.",
                category=Category.AMBIGUOUS,
            )
        own = max(found, key=lambda app: (app.serial == self._serial, app.front))
        self._serial = own.serial
        self.namesakes.update(app.serial for app in found if app.serial and app is not own)
        return own

    def tell_from(self, others: list["Identity"], before: Snapshot, after: Snapshot) -> None:
        """Tell this program from its namesakes, by the lists of programs from just before and after its launch."""
        old, now = ({app.serial for app in self.candidates(s) if app.serial} for s in (before, after))
        if new := now - old:
            self.namesakes |= old
        for other in (other for other in others if other.name == self.name):
            other.namesakes |= new
            # With no new process, either this very file was running already, or the program has ended at once.
            if self.path and other.path not in ("", self.path):
                self.namesakes.update(app.serial for app in other.candidates(before) if app.serial)
