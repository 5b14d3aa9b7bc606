"""The arguments of `now_semantic_ui_act`. Each gesture refuses the keys of the others."""

from typing import Annotated, Literal

from pydantic import Field

from macrig.now.host.contract.arguments import Addressed, Positive, Sentence

Name = Annotated[str, Field(min_length=1)]


class Gesture(Addressed):
    gesture: str
    snapshot_id: Positive | None = None


class OnWindow(Gesture):
    gesture: Literal["select", "close", "zoom"]
    entity_id: str
    modifiers: int | None = None


class Activate(Gesture):
    gesture: Literal["activate"]
    entity_id: str


class PressDialogItem(Gesture):
    gesture: Literal["dialogItem"]
    entity_id: str
    item_index: Positive


class ChooseMenuItem(Gesture):
    gesture: Literal["menuItem"]
    menu_id: int
    item_index: Positive


class ChooseAppleMenuItem(Gesture):
    gesture: Literal["appleMenuItem"]
    item_name: Name


class PressKey(Gesture):
    gesture: Literal["key"]
    key_code: int
    key_char: int | None = None
    modifiers: int | None = None


class TypeText(Gesture):
    gesture: Literal["type"]
    text: Sentence


class OnFinderItem(Gesture):
    gesture: Literal["finderOpen", "finderSelect"]
    item_name: Name
    container: str | None = None


class Plain(Gesture):
    gesture: Literal["hide", "hideOthers", "showAll", "finderDeselect", "cancel"]


GESTURES = Gesture.__subclasses__()
