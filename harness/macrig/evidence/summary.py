"""The lines that close a run on the terminal."""

from macrig.base.text import printable
from macrig.evidence.levels import MEANINGS, lowest
from macrig.evidence.nights import outside_rungs, tally, warnings
from macrig.evidence.run import PAGE
from macrig.evidence.run_folder import RunFolder
from macrig.evidence.rung import Rung


def closing_lines(folder: RunFolder, rungs: list[Rung]) -> list[str]:
    level = lowest(rung.level for rung in rungs)
    lines = [f"{'Rungs' if folder.plan.options.get('ladder') else 'Tests on a machine'}: {tally(rungs)}"]
    lines += [
        f"{rung.name} was tried {rung.tries} times, so it is flaky." for rung in rungs if rung.tries > 1
    ]
    fallbacks = {rung.start_reason for rung in rungs if rung.start_reason and "restor" in rung.start_reason}
    lines += [f"Booted cold, because {reason}" for reason in sorted(fallbacks)]
    lines += warnings(rungs)
    if folder.finished:
        lines += [f"The run has not passed: {why}" for why in outside_rungs(folder.finished)]
    if folder.moved_earlier_run_to:
        lines.append(f"The run that was in this folder is now in {folder.moved_earlier_run_to}")
    lines.append(f"Run folder: {folder.path}")
    lines.append(f"Report: {folder.path / PAGE}")
    if folder.root:
        lines.append(f"Root digest: {folder.root} ({'signed' if folder.signed else 'unsigned'})")
    lines.append(f"Evidence level: {level or 'none'}. {MEANINGS[level]}")
    return [printable(line) for line in lines]
