"""Reading screens of Mac OS 9.1, which are kept beside the checkout."""

import json
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from macrig.machine.text.ocr_loader import new_reader
from macrig.machine.text.phrases import Line, find_phrase
from PIL import Image

from benchmarks.measuring import ROOT, Count, Row

SCREENS = ROOT.parent / "shared/now/upstream/screens"
_ALERT = (185, 106, 614, 254)


def reading(folder: Path) -> Iterator[Row | Count]:
    if not SCREENS.is_dir():
        print(f"Reading is not measured: there is no {SCREENS}", file=sys.stderr)
        return
    labelled = json.loads((SCREENS / "labels.json").read_text())
    screens = {labels["file"]: Image.open(SCREENS / labels["file"]).convert("RGB") for labels in labelled}
    alert = screens["alert.png"].crop(_ALERT)
    new_reader().read(alert)  # Loading the models is no part of a reading.
    present, absent = list[bool](), list[bool]()
    first, unchanged, again = list[float](), list[float](), list[float]()
    for labels in labelled:
        reader, screen = new_reader(), screens[labels["file"]]
        (alerted := screen.copy()).paste(alert, _ALERT)
        for picture, times in ((screen, first), (screen.copy(), unchanged), (alerted, again)):
            start = time.perf_counter()
            lines = reader.read(picture)
            times.append(time.perf_counter() - start)
            if picture is screen:
                present += [_is_read(lines, phrase) for phrase in labels["present"]]
                absent += [bool(find_phrase(lines, phrase)) for phrase in labels["absent"]]
        if not _is_read(lines, "The server reply is invalid."):
            sys.exit(f"The alert was not read over {labels['file']}.")
        if labels["file"] == "alert.png":
            again.pop()

    yield Count("Phrases read on six screens of Mac OS 9.1", sum(present), len(present), at_least=0.98)
    yield Count("Near misses not read", absent.count(False), len(absent), at_least=1)
    whole = statistics.mean(first)
    yield Row(
        "Reading again once an alert has appeared, against a first read", statistics.mean(again), whole, 0.3
    )
    yield Row("Reading an unchanged screen, against a first read", statistics.mean(unchanged), whole, 0.02)


def _is_read(lines: list[Line], phrase: str) -> bool:
    """One line has it letter for letter, as whole words, ignoring spaces. That is stricter than a test's match."""
    letters = r"\s*".join(map(re.escape, phrase.replace(" ", "")))
    return any(re.search(rf"(?<!\w){letters}(?!\w)", line.text) for line in lines)
