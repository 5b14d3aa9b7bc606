"""Pressing a control and filling a field, with the mouse and the keyboard."""

from macrig.base.categories import Category
from macrig.base.errors import InputError
from macrig.base.request_errors import Refused
from macrig.machine.geometry import Point
from macrig.toolbox.hands import Hands, box_of
from macrig.toolbox.places import FieldPlace
from macrig.ui.backend import Action
from macrig.ui.model import Element

# A field's dialog takes these keys as commands, and Return too unless the field has room for a second line.
_NOT_TEXT = "\t\x1b\x03"
_TWO_LINES = 24


def press(hands: Hands, action: Action) -> None:
    hands.click(hands.reach_inside(action, box_of(action.element).grown(-3, -3)))


def fill(hands: Hands, action: Action) -> None:
    """Give a field the focus, select all of its text, and type over that."""
    is_one_line = box_of(action.element).height < _TWO_LINES
    if refused := set(action.text) & set(_NOT_TEXT + "\r" * is_one_line):
        raise InputError(
            f"{min(refused)!r} cannot be typed into a field, since its dialog takes that key itself"
        )
    if not (field := hands.element(action)).focused:
        hands.click(hands.reach_inside(action, box_of(field).grown(-2, -2)))
        if not hands.until(lambda: hands.element(action).focused):
            raise Refused(hands.purpose, Category.NO_EFFECT, "a click did not give the field the focus")
    _select_all(hands, action)
    hands.require_active(hands.window(action))  # An alert that has come up since would take the keys.
    if action.text:
        hands.type(action.text)
    elif field.text or field.text_doubt:
        hands.press("delete")


def _select_all(hands: Hands, action: Action) -> None:
    """Use Command-A only if the Edit menu has it, since it could be any command. A drag can only select.

    Where memory does not hold the selection, it is taken on trust. The caller reads the field back afterwards.
    """
    is_private = hands.element(action).handle is None

    def is_selected() -> bool:
        field = hands.element(action)
        return isinstance(field.handle, FieldPlace) and field.handle.selection == (0, len(field.text))

    def selects_all(item: Element) -> bool:
        return item.shortcut.upper() == "A" and item.enabled

    if is_selected():
        return
    hands.require_active(hands.window(action))
    app = hands.front(action.app)
    if len(app.menus) > 2 and any(map(selects_all, app.menus[2].items)):  # The Edit menu, in any language.
        hands.press("command-a")
        if is_private or hands.until(is_selected, 0.5):
            return
    box = box_of(hands.element(action))
    start = hands.reach_inside(action, box._replace(right=box.left + 3, bottom=box.top + 6))
    beyond = box.grown(3, 3).clipped(hands.screen)
    hands.drag(start, Point(beyond.right - 1, beyond.bottom - 1))
    if not (is_private or hands.until(is_selected, 0.5)):
        raise Refused(
            hands.purpose, Category.NO_EFFECT, "the text that the field holds could not be selected"
        )
