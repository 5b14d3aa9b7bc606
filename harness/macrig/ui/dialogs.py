"""A dialog as it was at one moment, which `Application.dialog` gives."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import Refused
from macrig.base.steps import mark_target, step
from macrig.base.text import printable
from macrig.now.client.transport import Json
from macrig.now.client.views import AppView, Element, WindowView
from macrig.ui.desktop import READ_AGAIN, Desktop
from macrig.ui.titles import matches


class Dialog:
    """A dialog as it was when it was read. Unlike a locator, it never stands for a later one."""

    def __init__(self, desktop: Desktop, view: AppView) -> None:
        self._desktop = desktop
        self._window: WindowView = view.dialogs[0]
        self._binding = desktop.binding(view.snapshot_id)

    @property
    def text(self) -> str:
        """Its static and editable text, one item a line."""
        return self._window.text

    @property
    def buttons(self) -> list[str]:
        """The titles of what can be pressed."""
        return [button.title for button in self._window.buttons]

    def act_arguments(self, title: str) -> Json:
        """What `press` would send to `now_semantic_ui_act`."""
        number = self._button(title).number
        return {
            "gesture": "dialogItem",
            "entityID": self._window.entity_id,
            "itemIndex": number,
            **self._binding,
        }

    @step
    def press(self, title: str) -> None:
        """Press a button, wait for the act to settle, and read the scene until the dialog has gone or changed."""
        desktop = self._desktop
        deadline = desktop.deadline(None)
        mark_target(self._button(title).box)
        while True:
            try:
                operation = desktop.gesture(f"pressing {title}", self.act_arguments(title), deadline)
                break
            except Refused as refusal:
                # Nothing was sent to the guest. If only something else on the screen changed, read it afresh.
                if refusal.code not in READ_AGAIN or deadline.expired:
                    raise
                view = next((view for view in desktop.views(deadline) if not view.unread), None)
                if view is None or self._window not in view.windows:
                    raise
                self._binding = desktop.binding(view.snapshot_id)
        desktop.keep_receipt("press", button=title, **operation)
        if all(
            view.unread or self._window in view.windows for view in desktop.views(deadline, in_front=False)
        ):
            message = f"{title} was pressed, and {desktop.name}'s dialog is unchanged after {deadline}"
            raise desktop.failure(GuestTimeout, message, Category.NO_EFFECT)

    def _button(self, title: str) -> Element:
        found = [button for button in self._window.buttons if matches(title, button.title, button.longest)]
        if not found:
            listed = ", ".join(map(repr, self.buttons)) or "none"
            raise GuestError(
                f"the dialog has no enabled button {title!r}. It has: {listed}", category=Category.NO_BUTTON
            )
        if len(found) > 1:
            places = " and ".join(str(button.box) for button in found)
            message = f"the dialog has {len(found)} buttons {title!r}, at {places}. Use a locator's nth()."
            raise GuestError(printable(message), category=Category.AMBIGUOUS)
        return found[0]

    def __repr__(self) -> str:
        return f"<Dialog {self.text!r} {self.buttons}>"
