"""Reading an alert on the screen, and recognising Mac OS's crash, disk check and debugger messages."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import cv2
import numpy as np
from PIL import Image

from macrig.machine.alert_frames import find_alert
from macrig.machine.geometry import Box
from macrig.machine.text.ocr import Pixels
from macrig.machine.text.phrases import Line, labels, nearest_phrase, paragraphs, within

_BOMB, _DEBUGGER = "the system has crashed with a bomb", "the guest has stopped in a debugger"
_TROUBLES = {
    _BOMB: ("Sorry, a system error occurred",),
    "an application has unexpectedly quit": ("unexpectedly quit",),
    "the disk is being checked, as after a start from a dirty volume": (
        "not shut down properly",
        "shut down improperly",
        "Disk First Aid is checking",
    ),
    _DEBUGGER: (
        "CurApName",
        "User break at",
        "Bus Error at",
        "Address Error at",
        "Illegal Instruction at",
        "PowerPC access exception",
        "PowerPC unmapped memory exception",
    ),
}
_MOST_QUOTED = 400


def describe_alert(screen: Image.Image, lines: Sequence[Line]) -> str | None:
    """Describe the alert for a failure message. Return None if the screen has no alert and no known trouble."""
    alert = find_alert(screen)
    dialog = _parts(np.asarray(screen), lines, alert.box) if alert and alert.kind != "debugger" else None
    quote = _quoted(*dialog) if dialog else ""
    for trouble, signs in _TROUBLES.items():
        for passage in paragraphs(lines):
            if any(_says(passage, sign) for sign in signs):
                is_in_dialog = dialog and passage.words[0] in (
                    word for line in dialog[0] for word in line.words
                )
                return f"{trouble}: {quote if is_in_dialog else _quoted([passage], [])}"
    if alert is None:
        return None
    leads = {"alert": "an alert says", "notice": "a notice says", "bomb": f"{_BOMB}:"}
    return _DEBUGGER if alert.kind == "debugger" else f"{leads[alert.kind]} {quote}"


def _says(passage: Line, sign: str) -> bool:
    """Return whether `passage` contains `sign`, allowing for a misread letter or two."""
    nearest = nearest_phrase([passage], sign) or ""
    return SequenceMatcher(None, nearest.lower().strip(".,"), sign.lower()).ratio() >= 0.9


def _quoted(message: Sequence[Line], buttons: Sequence[Line]) -> str:
    text = " ".join(line.text for line in message)
    cut = text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}..."
    return " ".join([f'"{cut}"', *(f"[{button.text}]" for button in buttons)])


def _parts(rgb: Pixels, lines: Sequence[Line], alert: Box) -> tuple[list[Line], list[Line]]:
    """Return the message and the buttons of the alert in this box."""
    inside = labels(within(lines, alert))
    buttons = [label for label in inside if _is_button(label, _paper(rgb, label))]
    return [label for label in inside if label not in buttons], buttons


def _is_button(label: Line, paper: Box) -> bool:
    return (
        paper.height <= 24
        and label.box.width + 12 <= paper.width <= 200
        and abs(paper.center.x - label.box.center.x) <= 3
    )


def _paper(rgb: Pixels, label: Line) -> Box:
    """The extent of the flat colour that `label` is written on."""
    reached = np.zeros((rgb.shape[0] + 2, rgb.shape[1] + 2), np.uint8)
    start = max(label.box.left - 2, 0), label.box.center.y
    left, top, width, height = cv2.floodFill(
        rgb.copy(), reached, start, 0, flags=4 | cv2.FLOODFILL_MASK_ONLY
    )[3]
    return Box(left, top, left + width, top + height)
