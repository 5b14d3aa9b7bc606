"""The words of one line of ink, with their boxes."""

from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from macrig.machine.geometry import Box
from macrig.machine.text.ink import END_MARGIN, Ink, unslanted
from macrig.machine.text.ocr import Guess, models
from macrig.machine.text.phrases import Word, folded

_HOPELESS, _DOUBTFUL, _DOUBTFUL_ALONE, _SURE = 0.3, 0.55, 0.75, 0.97
# A line that the model is not sure of is read with each margin (a share of its height) and width. The readings vote.
_VIEWS = ((0.25, 1), (0.5, 1.15), (0.25, 0.8))
_SAME_SHAPE_AS_CAPITAL = set("cosuvwxz")
_V_SLOPES = {5: (0, 1, 0, 1, 0), 6: (0, 1, 1, 1, 1, 0)}
"""A row from the middle of a small V, plain and bold, by the letter's width."""
_TALL = set("bdfhklABDEFGHIJKLMNPQRTY")


def read_words(darkness: bytes, width: int) -> list[Word]:
    """Read a line's words. Boxes are relative to the ink, so a cached answer still holds after the line moves."""
    pixels = np.frombuffer(darkness, np.uint8).reshape(-1, width)
    ink = Ink(Box(0, 0, width, len(pixels)), pixels)
    ink = unslanted(ink) or ink
    guesses = []
    for margin, stretch in _VIEWS:
        guesses.append(models().read_line(ink.on_white(max(2, int(margin * ink.box.height))), stretch))
        is_agreed = len(guesses) == 2 and guesses[0].text == guesses[1].text
        if is_agreed or not _HOPELESS < guesses[0].confidence < _SURE:
            break

    def votes(guess: Guess) -> tuple[float, float]:
        agreeing = (other for other in guesses if folded(other.text) == folded(guess.text))
        return sum(other.confidence**2 for other in agreeing), guess.confidence

    best = max(guesses, key=votes)
    if best.confidence < (_DOUBTFUL if len(best.text.strip()) > 1 else _DOUBTFUL_ALONE):
        return []
    best = replace(best, columns=[column - END_MARGIN for column in best.columns])
    best = replace(best, text=_measured(best, ink.darkness > 127))
    return [
        Word(text, Box(left, 0, right, ink.box.height).moved(ink.box.left, 0))
        for text, left, right in _split(best, ink)
    ]


def _split(guess: Guess, ink: Ink) -> list[tuple[str, int, int]]:
    """Each word, with its left and right. The model says only roughly where a letter is, so gaps in the ink decide."""
    gaps = _runs(ink.darkness.max(0) <= 96)
    letters = [(at, column) for at, column in enumerate(guess.columns) if guess.text[at] != " "]
    reach = ink.box.height
    words, start, left = [], letters[0][0], max(0, round(letters[0][1]) - reach)
    for (before, here), (after, there) in pairwise(letters):
        between = [gap for gap in gaps if here <= sum(gap) / 2 <= there]
        gap = max(between, key=lambda gap: gap[1] - gap[0], default=(round((here + there) / 2),) * 2)
        if after > before + 1 or gap[1] - gap[0] >= max(8, reach * 0.7):
            words.append((guess.text[start : before + 1], left, gap[0]))
            start, left = after, gap[1]
    words.append((guess.text[start:].rstrip(), left, min(ink.box.width, round(letters[-1][1]) + reach)))
    return [(text, left, max(right, left + 1)) for text, left, right in words]


def _measured(guess: Guess, solid: NDArray[np.bool_]) -> str:
    """Correct the letters that differ by only a pixel or two in small type, by measuring them. The model errs there."""
    letters, has_tall = list(guess.text), bool(set(guess.text) & _TALL)
    spans = _runs(solid.sum(0) > 0)
    usual_width = np.median([right - left for left, right in spans] or 0)
    feet = [np.flatnonzero(solid[:, left:right].any(1))[-1] for left, right in spans]
    baseline = np.percentile(feet or 0, 30)  # Some letters go below it, and a few marks end above it.
    for left, right in spans:
        here = [at for at, x in enumerate(guess.columns) if left - 1 <= x <= right + 1 and letters[at] != " "]
        if not here:
            continue
        at, is_alone = here[0], len(here) == 1
        if len(here) > 1 or not left <= guess.columns[at] <= right:
            if at and letters[at - 1] != " ":
                continue
            # Of letters that touch, only a word's first is surely where it seems.
            right = min(right, left + 4)
        glyph = solid[:, left:right]
        rows = np.flatnonzero(glyph.any(1))
        height = rows[-1] + 1 - rows[0]
        if letters[at] == "v" and right - left > max(1.25 * height, usual_width + 1):
            letters[at] = "w"
        if (
            letters[at] == "Y"
            and (slope := _V_SLOPES.get(right - left))
            and (glyph == slope).all(1).sum() >= 3
        ):
            letters[at] = "V"  # Geneva's V ends in a stem, and only its longer slope tells it from Y.
        if is_alone and letters[at] == "f" and rows[-1] >= baseline + 2 and rows[0] <= baseline - 5:
            letters[at] = "ƒ"
        if is_alone and letters[at] == "o" and _is_open_on_the_right(glyph[rows[0] : rows[-1] + 1]):
            letters[at] = "c"
        if letters[at] in _SAME_SHAPE_AS_CAPITAL and has_tall and height >= 7 and rows[0] < height / 7:
            letters[at] = letters[at].upper()
    return "".join(letters)


def _is_open_on_the_right(glyph: NDArray[np.bool_]) -> bool:
    """Whether a letter is shaped like c: its middle row has ink only on the left, and no bar crosses it."""
    height, width = glyph.shape
    middle, inner = glyph[height // 2], glyph[2:-2]
    is_open = middle[0] and not middle[width // 2 :].any() and not inner[:, width // 2].any()
    return bool(height >= 5 and 3 <= width <= height and is_open)


def _runs(flags: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The start and end of each run of true values."""
    runs = (list(run) for is_set, run in groupby(range(len(flags)), flags.__getitem__) if is_set)
    return [(run[0], run[-1] + 1) for run in runs]
