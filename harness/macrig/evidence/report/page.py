"""The report: one HTML file of fixed code and embedded JSON. Its code adds text only as text nodes."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

from macrig.evidence.canonical import plain
from macrig.evidence.history import Story
from macrig.evidence.inputs import inputs_of, test_id
from macrig.evidence.levels import MEANINGS
from macrig.evidence.nights import Night, note, reproduce_command, tally, where_to_run
from macrig.evidence.provenance import provenance
from macrig.evidence.report.detail import packed_detail
from macrig.evidence.report.markup import escaped
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    "parts",
    "pictures",
    "traffic",
    "seen",
    "shots",
    "steps",
    "film",
    "failure",
    "rung",
    "history",
    "night",
)
LATEST = 50
_SHOWN = (
    "name",
    "outcome",
    "cleanup",
    "loop",
    "nodeid",
    "folder",
    "level",
    "start",
    "restarts",
    "seconds",
    "reason",
    "stages",
)


def document(title: str, body: str, script: str = "", after: Iterable[bytes] = ()) -> bytes:
    """Build an HTML page whose security policy lets it run only `script`, and load only pictures beside it."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src 'self' file: data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    top = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{escaped(title)}</title>
<style>{(_ASSETS / "page.css").read_text("utf-8")}</style>
</head>
<body>
"""
    parts = [top.encode(), body.encode(), f"\n<script>{script}</script>\n".encode(), *after]
    return b"".join([*parts, b"</body>\n</html>\n"])


def page(nights: list[Night], folder: Path, stories: Sequence[Story] = (), *, brief: bool = False) -> bytes:
    """Build the report, with links relative to `folder`. It opens on the last night.

    A `brief` page has the details of only the failed and the latest tests, so a long run can afford to
    refresh it.
    """
    details: list[bytes] = []
    data = {
        "own": nights[0].runs[0].path == folder,
        "nights": [_night(night, folder, details, brief) for night in nights],
        "stories": [plain(asdict(story)) for story in stories],
    }
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    last = nights[-1]
    title = f"{last.verdict.capitalize()}: {tally(last.rungs)} · macrig"
    body = [
        f'<main id="report"></main>\n<noscript><pre>{escaped(in_words(last))}</pre></noscript>',
        f'<script type="application/json" id="data">{embedded}</script>',
    ]
    script = "\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    # The details are nearly all of the file. They come last, so that the page is drawn before they are read.
    return document(title, "\n".join(body), script, details)


def detailed_names(rungs: list[Rung]) -> set[str]:
    """Return the names of the tests whose details a brief page has."""
    latest = sorted(rungs, key=lambda rung: rung.began or 0)[-LATEST:]
    return {rung.name for rung in rungs if rung.failed} | {rung.name for rung in latest}


def in_words(night: Night) -> str:
    """The top of the report, for a terminal or a browser that runs no scripts."""
    lines = [f"{night.verdict.capitalize()}: {tally(night.rungs)}", *night.notices]
    lines.append(f"Evidence level: {night.level or 'none'}. {MEANINGS[night.level]}")
    for run, rung in night.failures[:1]:
        where = f", at stage {rung.failure.stage} ({rung.failure.category})" if rung.failure else ""
        lines.append(f"First failure: {rung.name}{where}")
        lines += [f"  {line}" for line in (rung.failure.message if rung.failure else "").splitlines()[:20]]
        lines.append(f"  {reproduce_command(run, rung)}")
    return "\n".join(lines)


def _night(night: Night, folder: Path, details: list[bytes], brief: bool) -> dict[str, Any]:
    first, failures = night.runs[0], night.failures
    detailed = detailed_names(night.rungs)
    links = {
        run.path: quote(os.fsencode(os.path.relpath(run.path.resolve(), folder.resolve())))
        for run in night.runs
    }
    places = {run.path: _place(run) for run in night.runs}
    return {
        "verdict": night.verdict,
        "tally": tally(night.rungs),
        "level": night.level,
        "meaning": MEANINGS[night.level],
        "started": night.started,
        "commit": first.commit,
        "builds": _builds(night),
        "dirty": any(run.dirty for run in night.runs),
        "images": sorted({rung.image for rung in night.rungs if rung.image}),
        "signature": night.signature,
        "notices": night.notices,
        "runs": [
            {"id": run.plan.id, "link": links[run.path], "place": places[run.path], "finished": run.finished}
            for run in night.runs
        ],
        "whereToRun": where_to_run(first),
        "firstFailure": failures[0][1].name if failures else None,
        "rungs": [
            _rung(run, rung, None if brief and rung.name not in detailed else details)
            | {"link": links[run.path], "place": places[run.path]}
            for run, rung in night.entries
        ],
    }


def _place(run: Run) -> str:
    """Return where the run is: from its project's folder if it is inside that, or else from the top."""
    path, root = run.path.resolve(), run.plan.options.get("root")
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)


def _builds(night: Night) -> list[tuple[str, str]]:
    """What the night installed, by path and digest. With nothing installed, the build that the guest said it was."""
    installed = {build for run, rung in night.entries for build in inputs_of(run, rung).builds or ()}
    reported = {("guest", str(build)) for rung in night.rungs if (build := rung.identity.get("guest_build"))}
    return sorted(installed or reported)


def _rung(run: Run, rung: Rung, details: list[bytes] | None) -> dict[str, Any]:
    """Return a test's data for the page, and append its packed detail to `details` unless that is None."""
    shown = {name: getattr(rung, name) for name in _SHOWN} | {"failed": rung.failed, "red": rung.ended_badly}
    shown["test"] = test_id(run, rung)
    shown["stages"] = [] if details is None else plain(rung.stages)
    shown["note"] = note(rung)
    if rung.failure:
        shown["failure"] = vars(rung.failure)
    if rung.failed and run.plan.options.get("script"):
        shown["command"] = reproduce_command(run, rung)
    if rung.folder and details is not None:
        shown["detail"] = len(details)
        packed = packed_detail(run.path / rung.folder, plain(provenance(run, rung)))
        details.append(f'<script type="text/plain" id="detail-{len(details)}">{packed}</script>\n'.encode())
    return shown
