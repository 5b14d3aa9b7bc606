"""The details that the page shows of an opened test. They are compressed, and unpacked only on demand."""

import base64
import json
import zlib
from pathlib import Path
from typing import Any

from macrig.evidence.events import EVENTS, TRAFFIC
from macrig.evidence.film import stored_index

HOST_TRAFFIC = "host-traffic.jsonl"
_LOG_BYTES = 128 * 1024
_RECORD_BYTES = 1024 * 1024
_TRAFFIC_MARKS = tuple(f'"event": "{kind}"'.encode() for kind in TRAFFIC)


def packed_detail(folder: Path, facts: dict[str, Any]) -> str:
    detail = _detail(folder) | {"provenance": facts}
    return base64.b64encode(zlib.compress(json.dumps(detail).encode(), 1)).decode()


def _detail(folder: Path) -> dict[str, Any]:
    """Gather a test's files. `inner` has the same for each earlier try, and for the `prepare` function."""
    entries = sorted(entry for entry in folder.iterdir() if not entry.is_symlink())
    files = [entry for entry in entries if entry.is_file()]
    names = [file.name for file in files]
    events, left_out = _events(folder / EVENTS) if EVENTS in names else ("", 0)
    inner = (entry for entry in entries if entry.name != "install" and (entry / EVENTS).is_file())
    return {
        "events": events,
        "leftOut": left_out,
        "hostTraffic": _ending(folder / HOST_TRAFFIC, _RECORD_BYTES) if HOST_TRAFFIC in names else "",
        "logs": {file.name: _ending(file, _LOG_BYTES) for file in files if file.suffix == ".log"},
        "files": names,
        "film": stored_index(folder),
        "differing": _differing([file for file in files if file.name.endswith("-difference.png")]),
        "inner": {entry.name: _detail(entry) for entry in inner},
    }


def _differing(pictures: list[Path]) -> dict[str, Any]:
    """Outline the last difference picture. The test went on after the others, so only the last can be the failure."""
    if not pictures:
        return {}
    from macrig.evidence.report.differences import differing_areas  # Pillow takes 14 ms.

    last = max(pictures, key=lambda picture: picture.name.partition("-")[0].zfill(9))
    return {last.name: differing_areas(last)}


def _events(path: Path) -> tuple[str, int]:
    """Return the events and a count of those left out. Past the size limit, the oldest traffic is dropped first."""
    kept, room, left_out = [], _RECORD_BYTES, 0
    for line in reversed(path.read_bytes().splitlines()):
        room -= len(line)
        if room < 0 and any(mark in line[:64] for mark in _TRAFFIC_MARKS):
            left_out += 1
        else:
            kept.append(line)
    return b"\n".join(reversed(kept)).decode(errors="replace"), left_out


def _ending(path: Path, limit: int) -> str:
    with path.open("rb") as file:
        skipped = file.seek(max(0, path.stat().st_size - limit))
        data = file.read(limit)
    note = f"[The first {skipped:,} bytes are only in the file.]\n" if skipped else ""
    return note + data.decode("mac_roman" if path.name.startswith("serial") else "utf-8", "replace")
