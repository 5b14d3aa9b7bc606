"""Reading an alert on the screen, and recognising Mac OS's crash, disk check and debugger messages."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import cv2
import numpy as np
from PIL import Image

from macrig.machine.geometry import Box
from macrig.machine.text.ocr import Pixels
from macrig.machine.text.phrases import Line, labels, nearest_phrase, paragraphs, within

_TROUBLES = {
    "the system has crashed with a bomb": ("Sorry, a system error occurred",),
    "an application has unexpectedly quit": ("unexpectedly quit",),
    "the disk is being checked, as after a start from a dirty volume": (
        "not shut down properly",
        "shut down improperly",
        "Disk First Aid is checking",
    ),
    "the guest has stopped in a debugger": (
        "MacsBug",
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
    """Describe the alert for a failure message. Return None if the screen has no dialog and no known trouble."""
    dialog = _front_dialog(np.asarray(screen), lines)
    quote = _quoted(*dialog) if dialog else ""
    for trouble, signs in _TROUBLES.items():
        for passage in paragraphs(lines):
            if any(_says(passage, sign) for sign in signs):
                is_in_dialog = dialog and passage.words[0] in (
                    word for line in dialog[0] for word in line.words
                )
                return f"{trouble}: {quote if is_in_dialog else _quoted([passage], [])}"
    return f"an alert says {quote}" if dialog else None


def _says(passage: Line, sign: str) -> bool:
    """Return whether `passage` contains `sign`, allowing for a misread letter or two."""
    nearest = nearest_phrase([passage], sign) or ""
    return SequenceMatcher(None, nearest.lower().strip(".,"), sign.lower()).ratio() >= 0.9


def _quoted(message: Sequence[Line], buttons: Sequence[Line]) -> str:
    text = " ".join(line.text for line in message)
    cut = text if len(text) <= _MOST_QUOTED else f"{text[:_MOST_QUOTED]}..."
    return " ".join([f'"{cut}"', *(f"[{button.text}]" for button in buttons)])


def _front_dialog(rgb: Pixels, lines: Sequence[Line]) -> tuple[list[Line], list[Line]] | None:
    """Return the message and buttons of an uncovered panel that has a button and fills less than half the screen."""
    papers = {label: _paper(rgb, label) for label in labels(lines)}
    panels = {box for box, is_whole in papers.values() if is_whole and box.height >= 40}
    for panel in sorted(panels, key=lambda box: box.width * box.height):
        inside = [label for label in papers if within([label], panel)]
        buttons = [label for label in inside if _is_button(label, papers[label][0])]
        if buttons and 2 * panel.width * panel.height < rgb.shape[0] * rgb.shape[1]:
            return [label for label in inside if label not in buttons], buttons
    return None


def _is_button(label: Line, paper: Box) -> bool:
    return (
        paper.height <= 24
        and label.box.width + 12 <= paper.width <= 200
        and abs(paper.center.x - label.box.center.x) <= 3
    )


def _paper(rgb: Pixels, label: Line) -> tuple[Box, bool]:
    """The extent of the flat colour that `label` is written on, and whether that is a whole rectangle."""
    reached = np.zeros((rgb.shape[0] + 2, rgb.shape[1] + 2), np.uint8)
    start = max(label.box.left - 2, 0), label.box.center.y
    left, top, width, height = cv2.floodFill(
        rgb.copy(), reached, start, 0, flags=4 | cv2.FLOODFILL_MASK_ONLY
    )[3]
    paper = reached[top + 1 : top + 1 + height, left + 1 : left + 1 + width]
    inner = paper[1:-1, 1:-1] if min(width, height) > 2 else paper
    edge = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
    return Box(left, top, left + width, top + height), bool(edge.mean() > 0.9)
