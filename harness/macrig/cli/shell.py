"""`macrig shell`: a Python prompt on a machine."""

import os
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.text import printable
from macrig.cli.parameters import Cold, Fault, Image, Install, Out, Vnc
from macrig.cli.shell_recorder import Recording
from macrig.profiles.mark import Mark
from macrig.profiles.options import find_root, is_profile_path, split_install
from macrig.rig.open_vm import open_run
from macrig.rig.prompt import Prompt


def shell(
    image: Image = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write what worked to this new test file.")
    ] = None,
    install: Install = None,
    attach: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A folder, starter pack or image to attach. Repeatable."),
    ] = None,
    fault: Fault = None,
    cold: Cold = False,
    vnc: Vnc = False,
    out: Out = None,
) -> None:
    """Explore a machine at a Python prompt. On exit it is shut down, and its disks are checked."""
    mark = Mark.of({"name": "shell", "attach": attach, "install": install})
    recording = Recording(record, _keywords(mark, image, fault, record.parent)) if record else None
    flags = {"image": image, "fault": fault, "cold": cold or None, "out": out}
    with open_run(flags, mark, None, None, by_hand=True, vnc=vnc) as rig:
        Prompt(rig, {}, recording.add if recording else lambda source: None).open("The machine is up.")
        print("Shutting down.", flush=True)
    print(printable(f"It passed the disk check. Run folder: {rig.vm.evidence.parent}"))
    if recording:
        said = (
            f"Run it with: pytest {recording.path}"
            if recording.count
            else "Nothing was done, so no test was written."
        )
        print(printable(said))


def _keywords(mark: Mark, image: str | None, fault: str | None, folder: Path) -> dict[str, object]:
    """Return the mark's keywords that give a test in `folder` the same machine."""

    def moved(path: str, start: Path) -> str:
        return os.path.relpath(Path(path).expanduser(), start) + "/" * path.endswith("/")

    return {
        "image": moved(image, find_root(Path.cwd())) if image and is_profile_path(image) else image,
        "fault": fault,
        "attach": [moved(path, folder) for path in mark.attach],
        "install": [f"{moved(file, folder)}={to}" for file, to in map(split_install, mark.install)],
    }
