"""A pytest plugin that turns off all recording but the few events that a verdict is made of."""

import contextlib
from typing import Any

from macrig.base.steps import StepLog
from macrig.evidence.events import EventLog
from macrig.evidence.run import read_rung
from macrig.evidence.run_folder import RunFolder
from macrig.machine.machine import Machine

_VERDICT = ("rung", "qemu-started", "level", "gate", "report", "end")
_record = EventLog.record


def _verdict_only(log: EventLog, event: str, /, **fields: Any) -> None:
    if event in _VERDICT:
        _record(log, event, **fields)


def _nothing(*arguments: Any, **options: Any) -> None:
    pass


for owner, name, replacement in (
    (EventLog, "record", _verdict_only),
    (StepLog, "listening", lambda log: contextlib.nullcontext()),
    (Machine, "screenshot", _nothing),
    (Machine, "start_filming", _nothing),
    (RunFolder, "refresh", _nothing),
    (
        RunFolder,
        "finish",
        lambda folder, **ending: [read_rung(folder.path, each)[0] for each in folder.plan.rungs],
    ),
):
    setattr(owner, name, replacement)
