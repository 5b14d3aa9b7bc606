"""Lines of text as they were read, and finding a phrase among them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise

from macrig.base.errors import InputError
from macrig.machine.geometry import Box, around

HIDDEN = "\ufffd"
"""Stands for what the pointer may cover."""

# Characters that look alike or are typed for each other. The system's fonts have one shape for I and l.
_ALIKE = str.maketrans("I|\u2018\u2019\u201c\u201d\u2013\u2014", "ll''\"\"--") | {0x2026: "..."}
_MOST_QUOTED = 1500
_NUMBER_GOES_ON = re.compile(r"\d[.,:]\d")


@dataclass(frozen=True)
class Word:
    text: str
    box: Box


@dataclass(frozen=True)
class Line:
    words: tuple[Word, ...]

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def box(self) -> Box:
        return around(word.box for word in self.words)

    def moved(self, x: int, y: int) -> "Line":
        return Line(tuple(Word(word.text, word.box.moved(x, y)) for word in self.words))


def in_reading_order(lines: Sequence[Line]) -> list[Line]:
    """Sort lines from the top down, and from the left among lines that are level."""
    rows: list[list[Line]] = []
    for line in sorted(lines, key=lambda line: (line.box.center.y, line.box.left)):
        if rows and line.box.top < rows[-1][0].box.center.y:
            rows[-1].append(line)
        else:
            rows.append([line])
    return [line for row in rows for line in sorted(row, key=lambda line: line.box.left)]


def within(lines: Sequence[Line], region: Box) -> list[Line]:
    """The words whose middle is in `region`."""
    kept = (tuple(word for word in line.words if region.holds(word.box.center)) for line in lines)
    return [Line(words) for words in kept if words]


def labels(lines: Sequence[Line]) -> list[Line]:
    """The lines, cut at each gap that is wider than a space, as between the titles of the menu bar."""
    cut = []
    for line in lines:
        gaps = [after.box.left - before.box.right for before, after in pairwise(line.words)]
        starts = [0, *(at for at, gap in enumerate(gaps, 1) if gap >= max(11, line.box.height - 2)), None]
        cut += [Line(line.words[start:end]) for start, end in pairwise(starts)]
    return cut


def paragraphs(lines: Sequence[Line]) -> list[Line]:
    """Each run of lines that start one under the other, as an alert wraps its message, joined into one."""
    runs: list[list[Line]] = []
    for line in in_reading_order(lines):
        for run in runs:
            last = run[-1].box
            if abs(line.box.left - last.left) <= 4 and 0 <= line.box.top - last.bottom <= line.box.height:
                run.append(line)
                break
        else:
            runs.append([line])
    return [Line(tuple(word for line in run for word in line.words)) for run in runs]


def find_phrase(lines: Sequence[Line], phrase: str) -> list[Box]:
    """Return the boxes where `phrase` appears as whole words in the same case, whatever the spacing.

    If any label is exactly the phrase, such as a button's, matches inside longer text are left out.
    """
    if not (wanted := folded(phrase)):
        raise InputError("the text to look for is empty, so any screen would have it")
    if exact := [label.box for label in labels(lines) if folded(label.text) == wanted]:
        return exact
    in_lines = [box for line in lines for box in _places(line, wanted)]
    wrapped = [box for line in paragraphs(lines) for box in _places(line, wanted)]
    found = [Line((Word(phrase, box),)) for box in {*in_lines, *wrapped}]
    return [line.box for line in in_reading_order(found)]


def nearest_phrase(lines: Sequence[Line], phrase: str) -> str | None:
    """The words on the screen that are most like `phrase`, unless none is much like it."""
    count, wanted = len(phrase.split()), folded(phrase).lower()
    runs = (
        Line(line.words[start : start + length]).text
        for line in (*lines, *paragraphs(lines))
        for length in range(max(count - 2, 1), count + 3)
        for start in range(len(line.words))
    )

    def likeness(run: str) -> float:
        return SequenceMatcher(None, folded(run).lower(), wanted).ratio() - 0.1 * (len(run.split()) != count)

    nearest = max(dict.fromkeys(runs), key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= 0.4 else None


def what_was_read(lines: Sequence[Line], phrase: str) -> str:
    """Say what was read and what came nearest, for the message of a wait that did not find `phrase`."""
    if not lines:
        return "No text was read."
    nearest, said = nearest_phrase(lines, phrase), " | ".join(line.text for line in lines)
    if len(said) > _MOST_QUOTED:
        said = f"{said[:_MOST_QUOTED]}..."
    return (
        f"The nearest is {nearest!r}. It read: {said}" if nearest else f"Nothing is like it. It read: {said}"
    )


def folded(text: str) -> str:
    """`text` without the differences that the screen does not show. A space counts only between digits."""
    text = unicodedata.normalize("NFC", text)
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(text.split())).translate(_ALIKE)


def _places(line: Line, wanted: str) -> Iterator[Box]:
    words = [folded(word.text) for word in line.words]
    starts = [len(folded(Line(line.words[: at + 1]).text)) - len(word) for at, word in enumerate(words)]
    spans = [(start, start + len(word)) for start, word in zip(starts, words, strict=True)]
    text, edges = folded(line.text), {edge for span in spans for edge in span}

    def is_edge(at: int) -> bool:
        pair = text[max(at - 1, 0) : at + 1]
        in_number = any(_NUMBER_GOES_ON.match(text, max(start, 0)) for start in (at - 2, at - 1))
        is_signed = at - 1 in edges and re.fullmatch(r"-\d", pair)
        return at in edges or not (pair.isalnum() or in_number or is_signed or HIDDEN in pair)

    for match in re.finditer(f"(?={re.escape(wanted)})", text):
        start, end = match.start(), match.start() + len(wanted)
        if is_edge(start) and is_edge(end):
            placed = zip(line.words, spans, strict=True)
            yield around(word.box for word, (first, last) in placed if first < end and last > start)
