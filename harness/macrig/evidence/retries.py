"""Beginning a try of a test. The files of an earlier try in the same run are kept, in a folder try-N."""

from pathlib import Path

from macrig.evidence.events import EVENTS, EventLog
from macrig.evidence.run import FORMAT


def begin_try(run: Path, planned: dict[str, str], image: str | None = None) -> EventLog:
    folder, number = run / planned["folder"], 1
    if (folder / EVENTS).exists():
        earlier = set(folder.glob("try-[0-9]*"))
        contents, number = set(folder.iterdir()) - earlier, len(earlier) + 2
        (kept := folder / f"try-{number - 1}").mkdir()
        for path in contents:
            path.rename(kept / path.name)
    events = EventLog(folder)
    test = {"name": planned["name"], "nodeid": planned["nodeid"]}
    events.record("rung", format=FORMAT, **test, time=events.began, image=image, number=number)
    return events
