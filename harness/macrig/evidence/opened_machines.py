"""The machines that `open_vm` adds to a pytest run. They cannot be planned, so each is listed as it opens."""

import fcntl
import json
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

from macrig.base.text import file_name
from macrig.evidence.run import Plan

OPENED_MACHINES = "opened-machines.jsonl"
_KEYS = ("name", "nodeid", "folder", "short_name")
_FOLDER = re.compile("[A-Za-z0-9_-]{1,200}")


def add_machine(run: Path, plan: Plan, name: str, nodeid: str, short_name: str) -> dict[str, str]:
    """List a machine, and return its entry. It gets a number if any process of the run has taken its name."""
    with (run / OPENED_MACHINES).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        others = with_opened_machines(run, plan).rungs
        names, folders = {each["name"] for each in others}, {each["folder"].lower() for each in others}
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
        name = next(each for each in numbered if each not in names)
        numbered = (file_name(name) + f"-{number}" * (number > 1) for number in count(1))
        folder = next(each for each in numbered if each.lower() not in folders)
        entry = dict(zip(_KEYS, (name, nodeid, folder, short_name), strict=True))
        file.write(json.dumps(entry) + "\n")
    return entry


def opened_machines(run: Path) -> list[dict[str, str]]:
    if not (path := run / OPENED_MACHINES).is_file():
        return []
    entries = []
    for line in path.read_bytes().splitlines():
        try:
            listed = json.loads(line)
            entry = {key: str(listed[key]) for key in _KEYS}
        except (ValueError, KeyError, TypeError, RecursionError):
            continue  # A process was killed as it wrote this line, before its machine began.
        if _FOLDER.fullmatch(entry["folder"]):
            entries.append(entry)
    return entries


def with_opened_machines(run: Path, plan: Plan) -> Plan:
    """Return the plan with each machine that has been opened so far."""
    folders = {each["folder"] for each in plan.rungs}
    new = [each for each in opened_machines(run) if each["folder"] not in folders]
    return replace(plan, rungs=[*plan.rungs, *new]) if new else plan
