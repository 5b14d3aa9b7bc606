"""A night as Markdown, for a CI job's summary."""

from macrig.evidence.levels import MEANINGS
from macrig.evidence.nights import Night, note, reproduce_command, tally, where_to_run
from macrig.evidence.report.markup import fenced, inline, table
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

# GitHub drops a summary that is larger than 1 MiB.
_FAILURES, _ROWS, _NOTICES, _MESSAGE, _CELL = 10, 200, 20, 3000, 200
_MARKS = {"passed": "✅", "failed": "❌", "unverifiable": "❌"}


def markdown(night: Night, remarks: list[str] | None = None) -> str:
    """Render a night as Markdown. `remarks` are sentences about earlier nights."""
    first, failures = night.runs[0], night.failures
    commit = f"commit {first.commit[:12]}" if first.commit else "no commit recorded"
    parts = [
        f"## {_MARKS.get(night.verdict, '⚠️')} macrig: {night.verdict} ({tally(night.rungs)})",
        f"Evidence level: **{night.level or 'none'}**. {MEANINGS[night.level]}",
        inline(f"Started {first.started}, {commit}, {night.signature}."),
        *(f"> {inline(notice[:_MESSAGE])}" for notice in night.notices[:_NOTICES]),
    ]
    for run, rung in failures[:_FAILURES]:
        parts += _failure(run, rung)
    if failures:
        parts.append(inline(f"{where_to_run(first)} If the run folder has moved, give its new path."))
    if len(failures) > _FAILURES:
        parts.append(f"{len(failures) - _FAILURES} more failures are in the report.")
    if remarks:
        parts += ["### History", "\n".join(f"- {inline(remark[:_MESSAGE])}" for remark in remarks[:_NOTICES])]
    rungs = sorted(night.rungs, key=lambda rung: (not rung.failed, rung.outcome == "passed"))
    parts += ["### Tests", table(["Test", "Outcome", "Cleanup", "Time", "Note"], map(_row, rungs[:_ROWS]))]
    if len(rungs) > _ROWS:
        parts.append(f"{len(rungs) - _ROWS} more tests are in the report.")
    return "\n\n".join(parts) + "\n"


def _failure(run: Run, rung: Rung) -> list[str]:
    command = fenced(reproduce_command(run, rung))
    if not (failure := rung.failure):
        return [f"### {inline(rung.name)}: {rung.outcome}", command]
    heading = f"{rung.name}: {rung.outcome} at stage {failure.stage} ({failure.category})"
    return [f"### {inline(heading)}", fenced(failure.message[:_MESSAGE]), command]


def _row(rung: Rung) -> list[str]:
    return [rung.name[:_CELL], rung.outcome, rung.cleanup, f"{rung.seconds:.1f} s", note(rung)[:_CELL]]
