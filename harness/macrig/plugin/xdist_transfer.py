"""What an xdist worker sends its controller, attached to pytest's reports."""

from dataclasses import asdict
from pathlib import Path

import pytest

from macrig.base.errors import RigError
from macrig.evidence.run import Plan


class Courier:
    """Sends the plan once. An xdist worker that shares no disk with the run folder also sends each test's files."""

    def __init__(self, plan: Plan, *, shares_disk: bool) -> None:
        self._unsent: Plan | None = plan
        self._shares_disk = shares_disk

    def load(self, report: pytest.TestReport, folder: Path) -> None:
        if self._unsent:
            vars(report)["macrig_plan"], self._unsent = asdict(self._unsent), None
        if not self._shares_disk:
            vars(report)["macrig_files"] = {"nodeid": report.nodeid, "files": pack_folder(folder)}


def pack_folder(folder: Path) -> dict[str, bytes]:
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def unpack_folder(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        path = folder / name
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise RigError(f"an xdist worker sent the file {name!r}, which is outside its test's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
