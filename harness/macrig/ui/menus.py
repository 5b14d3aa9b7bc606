"""The locator for an item of a menu or a submenu."""

from collections.abc import Iterator

from macrig.base.errors import InputError
from macrig.base.request_errors import Refused
from macrig.base.steps import step
from macrig.base.waiting import Deadline
from macrig.ui.backend import Action, TryAgain
from macrig.ui.locators import Locator, Target
from macrig.ui.model import AppView, Element
from macrig.ui.queries import Found, find, listed
from macrig.ui.rereading import Pace

# A program with no window may still be starting. It gets this long to add an item, before its menu bar is clicked.
_STARTING_SECONDS = 1.0


class MenuItem(Locator):
    """A locator for a menu item, such as `app.menu_item("Edit", "Undo")` returns.

    An item of a submenu is enabled only if each item that leads to it is.
    """

    @step
    def choose(self, timeout: float | None = None) -> None:
        """Choose the item once it is enabled. Return once the program has changed or ended, or after a second.

        Raises `InputError` if the item has a submenu.
        """

        def plan(target: Target) -> Action:
            if _has_submenu(item := target.element):
                items = item.choices_unread or listed([repr(choice.title) for choice in item.choices])
                raise InputError(f"{self._query} has a submenu, so name one of its items too: {items}")
            return target.action("choose")

        self._program.await_effect(self._act("choose", self._desktop.deadline(timeout), plan).view)

    def _findings(self, deadline: Deadline, *, to_act: bool = False) -> Iterator[Target]:
        """Many programs update their menus only at a click in the menu bar, so trust only a reading after one."""
        if not self._desktop.backend.limits.has_stale_menus:
            yield from super()._findings(deadline)
            return
        pace, starting = Pace(deadline), Deadline(min(_STARTING_SECONDS, deadline.remaining / 2))
        for view in self._program.views(deadline):
            if view.unread or not view.running:
                yield Target(view, find(self._query, view))
            elif to_act and _can_be_chosen(found := self._query.search(view)):
                yield Target(view, found)  # The back end looks again once the menu is open.
            elif to_act and not (found.matches or view.windows or starting.expired):
                yield Target(view, find(self._query, view))
            elif pace.is_due(view):
                target = self._refreshed(view)
                pace.note_reading(target.view)
                yield target

    def _refreshed(self, view: AppView) -> Target:
        menu, purpose = self._query.search(view).menu, f"the click in the menu bar to read {self._query}"
        try:
            self._program.perform(Action("refresh menus", view, menu=menu, purpose=purpose))
        except TryAgain as refusal:
            doubt = f"{view.name} shows {view.summary()}"
            return Target(view, Found(instead=f"the menus cannot be opened: {refusal.reason}", doubt=doubt))
        except Refused as refusal:
            raise self._explained("read", refusal) from None
        for fresh in self._program.views(Deadline(0)):  # This waits briefly for a view that can be read.
            if not fresh.unread:
                break
        return Target(fresh, find(self._query, fresh))


def _has_submenu(item: Element) -> bool:
    return bool(item.choices or item.choices_unread)


def _can_be_chosen(found: Found) -> bool:
    return len(found.matches) == 1 and found.matches[0].enabled and not _has_submenu(found.matches[0])
