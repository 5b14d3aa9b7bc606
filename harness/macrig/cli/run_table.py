"""The table that closes a run, and what went wrong in each test that did not pass."""

import textwrap
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from macrig.base.text import printable
from macrig.evidence.lives import CUT, GOOD_CLEANUPS
from macrig.evidence.nights import note
from macrig.evidence.run_folder import RunFolder
from macrig.evidence.rung import Rung
from macrig.evidence.summary import closing_lines

STYLES = {"passed": "green", "unsupported": "yellow", "skipped": "yellow", "xfailed": "yellow"}
_MESSAGE_LINES = 20


def show_run(console: Console, folder: RunFolder, rungs: list[Rung]) -> None:
    noun = "Rung" if folder.plan.options.get("ladder") else "Test"
    table = Table(noun, "Outcome", "Cleanup", "Start", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Time", justify="right")
    for rung in rungs:
        table.add_row(
            Text(printable(rung.name)),
            Text(rung.outcome, STYLES.get(rung.outcome, "red")),
            Text(
                rung.cleanup,
                "" if rung.cleanup in GOOD_CLEANUPS else "yellow" if rung.cleanup == CUT else "red",
            ),
            rung.start or "",
            f"{rung.seconds:.1f} s",
        )
    console.print(table, soft_wrap=False)

    # One cause, such as a missing image, can fail every test in the same words.
    same_story: dict[tuple[str, str], list[Rung]] = {}
    for rung in rungs:
        if story := _story(rung):
            same_story.setdefault(story, []).append(rung)
    for (heading, message), alike in same_story.items():
        names = ", ".join(rung.name for rung in alike)
        console.print(Text(printable(f"{names}: {heading}"), STYLES.get(alike[0].outcome, "bold red")))
        console.print(
            textwrap.indent(printable("\n".join([message, *_pointers(folder.path, alike[0])])), "  ") + "\n"
        )
    for line in closing_lines(folder, rungs):
        console.print(line)


def _story(rung: Rung) -> tuple[str, str] | None:
    if rung.outcome != "xfailed" and (failure := rung.failure):
        lines = failure.message.splitlines()[:_MESSAGE_LINES]
        return f"{rung.outcome} at stage {failure.stage} ({failure.category})", "\n".join(lines)
    return (rung.outcome, note(rung)) if note(rung) else None


def _pointers(run: Path, rung: Rung) -> list[str]:
    if rung.failure is None or rung.folder is None:
        return []
    kept = [f"Disk kept at: {disk}" for disk in rung.kept_disks if disk not in rung.failure.message]
    return [*kept, f"Evidence: {run / rung.folder / (rung.failure.screenshot or '')}"]
