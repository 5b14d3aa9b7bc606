"""RapidOCR's two models: one finds lines of text, and one reads a line."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

# Otherwise ONNX Runtime reports its use to its maker, from the moment that it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import cv2
import numpy as np
import onnxruntime  # noqa: F401 (RapidOCR does not require it, and would miss it only at the first reading)
from numpy.typing import NDArray
from rapidocr import RapidOCR

from macrig.machine.geometry import Box

Pixels = NDArray[np.uint8]

_ALPHABET = bytes(range(32, 256)).decode("mac_roman")
_FINDING_SCALE = 1.5
_FINDING_GRID = 32
_BORDER = 16
_LINE_HEIGHT = 48


@dataclass(frozen=True)
class Guess:
    text: str
    columns: list[float]
    """Where each character is, in pixels from the picture's left."""
    confidence: float
    """From 0 to 1. A single doubtful or possibly missing letter lowers it for the whole line."""


class Models:
    def __init__(self) -> None:
        folder = files("rapidocr") / "models"
        engine = RapidOCR(
            params={
                "Global.log_level": "error",
                # Given a path, RapidOCR never downloads.
                "Det.model_path": str(folder / "PP-OCRv6_det_small.onnx"),
                "Rec.model_path": str(folder / "PP-OCRv6_rec_small.onnx"),
                "Det.limit_type": "max",
                "Det.limit_side_len": 4096,
                "Det.thresh": 0.2,
                "Det.box_thresh": 0.35,
                # The other cores are for QEMU.
                "EngineConfig.onnxruntime.intra_op_num_threads": 1,
                "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            }
        )
        self._finder = engine._load_det_model()  # type: ignore[no-untyped-call]
        recognizer = engine._load_rec_model()  # type: ignore[no-untyped-call]
        self._recognize = recognizer.session
        # Of the model's 18,000 characters, a Roman Mac can draw only these. Class 0 is the blank between
        # characters.
        known = recognizer.postprocess_op.character
        self._classes = [0, *(index for index, letter in enumerate(known) if letter in set(_ALPHABET))]
        self._letters = [known[index] for index in self._classes]
        self._space = self._letters.index(" ")

    def find_lines(self, rgb: Pixels) -> list[Box]:
        """A loose box for each line."""
        large = cv2.resize(rgb, None, fx=_FINDING_SCALE, fy=_FINDING_SCALE, interpolation=cv2.INTER_CUBIC)
        # The model overlooks what is at the very edge of a picture, as the menu bar is.
        below, beside = (_BORDER + -size % _FINDING_GRID for size in large.shape[:2])
        padded = cv2.copyMakeBorder(
            large, _BORDER, below, _BORDER, beside, cv2.BORDER_CONSTANT, value=(221,) * 3
        )
        corners = self._finder(padded[:, :, ::-1]).boxes
        whole = Box(0, 0, rgb.shape[1], rgb.shape[0])
        boxes = (
            Box(*map(round, four.min(0)), *map(round, four.max(0) + 1)).clipped(whole)
            for four in (() if corners is None else (corners - _BORDER) / _FINDING_SCALE)
        )
        return [box for box in boxes if box.width > 2 and box.height > 2]

    def read_line(self, gray: Pixels, stretch: float = 1) -> Guess:
        """The text of a picture of one line, which is first made `stretch` times as wide."""
        height, width = gray.shape
        size = (max(round(width * stretch * _LINE_HEIGHT / height), 16), _LINE_HEIGHT)
        large = cv2.resize(gray, size, interpolation=cv2.INTER_LINEAR).astype(np.float32) / 127.5 - 1
        steps = self._recognize(np.stack([large] * 3)[None])[0][:, self._classes]
        best = steps.argmax(1)
        starts = [at for at, letter in enumerate(best) if letter and (at == 0 or letter != best[at - 1])]
        text = "".join(self._letters[best[at]] for at in starts)
        scores = [steps[at : at + 2, best[at]].max() for at in starts if best[at] != self._space]
        blanks = steps[(best == 0) & (np.roll(best, 1) == 0) & (np.roll(best, -1) == 0)]
        weakest = min([*scores, *(blanks[:, 0] + blanks[:, self._space])], default=0)
        confidence = float(weakest + np.mean(scores)) / 2 if scores else 0
        return Guess(text, [(at + 0.5) * width / len(best) for at in starts], confidence)


@cache
def models() -> Models:
    return Models()
