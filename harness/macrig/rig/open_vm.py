"""`macrig.open_vm`: a machine for a plain script or a fixture, in a run folder of its own or in pytest's."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import macrig
from macrig.base.categories import Category
from macrig.base.errors import InputError, RigError
from macrig.base.generated_files import watch_project
from macrig.base.interrupts import uninterrupted
from macrig.base.run_ids import new_run_id
from macrig.base.text import file_name, printable
from macrig.base.toml_tables import build
from macrig.evidence.events import EventLog
from macrig.evidence.retries import begin_try
from macrig.evidence.run import Plan
from macrig.evidence.run_folder import RunFolder
from macrig.evidence.used_files import UsedFiles
from macrig.machine.command import best_viewer
from macrig.profiles.mark import Mark
from macrig.profiles.options import KeepFilm, Options, as_toml_gives, find_root, resolve_options
from macrig.profiles.profile import Profile
from macrig.rig.launch import Launch
from macrig.rig.marked_files import recording_marked_files
from macrig.rig.rig import Rig
from macrig.rig.run_setup import RunSetup
from macrig.rig.vm import VM

Place = str | Path
Excuse = Callable[[BaseException], tuple[str, str] | None]
"""Gives the outcome and its reason for an error that is no failure, such as pytest's skip."""
DEFAULT_NAME = "vm"
_OF_A_WHOLE_RUN = {"out", "commit", "sign_key"}
_DETAILS = 20_000


@contextlib.contextmanager
def open_vm(
    image: Place | None = None,
    *,
    name: str = DEFAULT_NAME,
    attach: Place | Sequence[Place] = (),
    run: Place | Sequence[Place] = (),
    clock: str | date | None = None,
    free_space: str | int | None = None,
    root: Place | None = None,
    out: Place | None = None,
    fault: str | None = None,
    cold: bool | None = None,
    seed: int | None = None,
    install: str | Sequence[str] | Mapping[Place, str] | None = None,
    expect_build: str | None = None,
    expect_resident: str | None = None,
    host_url: str | None = None,
    token_file: Place | None = None,
    wire_port: int | None = None,
    commit: str | None = None,
    sign_key: Place | None = None,
    update_screens: bool | None = None,
    film: KeepFilm | None = None,
) -> Iterator[VM]:
    """Boot a machine for a plain script: `with macrig.open_vm(image="mymac", out="run") as vm: ...`.

    When the block ends, the guest is shut down, its disks are checked, and a run folder with one test called
    `name` is sealed. A dirty disk raises `GateError`. `attach` gives the guest files or folders as disks,
    `run`, `clock` and `free_space` are as in the mark, and `root` is the project's folder. The other keywords match
    the flags of `macrig run`, and default to the `MACRIG_*` variables and `[tool.macrig]`. Paths are relative to
    the current folder.

    In a test or a fixture, the machine joins pytest's run and has its options, unless `out`, `commit`, `sign_key`
    or another project's `root` is given.
    """
    flags = {
        **{"image": image, "out": out, "fault": fault, "cold": cold, "seed": seed, "install": install},
        **{"expect_build": expect_build, "expect_resident": expect_resident},
        **{"host_url": host_url, "token_file": token_file, "wire_port": wire_port},
        **{"commit": commit, "sign_key": sign_key, "update_screens": update_screens, "film": film},
    }
    script = getattr(sys.modules["__main__"], "__file__", None)
    mark = Mark.of({"name": name, "attach": attach, "run": run, "clock": clock, "free_space": free_space})
    build(Options, given := as_toml_gives(flags))
    may_join = macrig._OPENERS and not given.keys() & _OF_A_WHOLE_RUN
    joined = macrig._OPENERS[-1](given, mark, root) if may_join else None
    with joined or open_run(flags, mark, root, Path(script) if script else None) as rig:
        yield rig.vm


@contextlib.contextmanager
def open_run(
    flags: Mapping[str, object],
    mark: Mark,
    root: Place | None,
    script: Path | None,
    *,
    by_hand: bool = False,
    vnc: bool = False,
) -> Iterator[Rig]:
    """Open a run of one test, named after `script`. A run `by_hand` shows its screen, and cannot count for a
    release."""
    here, name = Path.cwd(), mark.name or DEFAULT_NAME
    project = Path(root).resolve() if root else find_root(here)
    build(Options, given := as_toml_gives(flags))
    options = replace(resolve_options(given, {}, project, here), shard=None)
    with contextlib.ExitStack() as holds:
        run = holds.enter_context(contextlib.closing(RunSetup(options, project, new_run_id())))
        used = run.watch_files()
        watch_project(project)
        profile = checked_profile(run, mark, here)
        run.check_signing_key()
        run.cache.remove_unheld("scratch")
        rung = {
            "name": name,
            "nodeid": f"{os.path.relpath(script, project) if script else '<prompt>'}::{name}",
            "folder": file_name(name),
        }
        plan = Plan(run.id, [rung], None, run.planned_options(ladder=False) | {"script": True})
        folder = holds.enter_context(contextlib.closing(RunFolder(run.path, plan)))
        holds.enter_context(_sealing(folder, used))
        events = holds.enter_context(contextlib.closing(begin_try(run.path, rung, profile.name)))
        files = [project / "pyproject.toml", *(here / path for path in mark.attach)]
        holds.callback(used.record, events, script, files)
        launch = run.launch(mark, name, here)
        if by_hand:
            events.record("held")
            launch = replace(
                launch,
                viewer="vnc" if vnc else best_viewer(profile.hardware),
                needs_now=profile.settings.wire is not None,
            )
        with running(profile, events, launch, mark) as rig:
            yield rig


def checked_profile(run: RunSetup, mark: Mark, here: Path) -> Profile:
    """Return the machine's profile. Raises `InputError` for an option that it cannot honour, or a missing file."""
    run.refuse_unhonoured([mark])
    profile = run.profile(mark, here)
    run.require_files_to_install()
    return profile


@contextlib.contextmanager
def running(
    profile: Profile, events: EventLog, launch: Launch, mark: Mark, excuse: Excuse = lambda _: None
) -> Iterator[Rig]:
    """Run a machine for the length of the block, and record the outcome in `events`."""
    with contextlib.ExitStack() as life:
        with recording_marked_files(mark, launch.images, events):
            life.enter_context(_reported(rig := Rig(profile, events, launch), events, excuse))
        if launch.needs_now:
            rig.now()
        yield rig


@contextlib.contextmanager
def _reported(rig: Rig, events: EventLog, excuse: Excuse) -> Iterator[VM]:
    """Record the start, the block and the disk check as pytest would a test's setup, call and teardown."""
    phase, outcome, excused = "setup", "error", None
    try:
        with rig as vm:
            events.record("report", when=phase, outcome="passed")
            phase, outcome = "call", "failed"
            try:
                yield vm
            except BaseException as error:
                if (verdict := excuse(error)) is None:
                    raise
                excused = error
                events.record("report", when=phase, outcome=verdict[0], reason=verdict[1], body=verdict[0])
            else:
                events.record("report", when=phase, outcome="passed")
            phase = "teardown"
    except (KeyboardInterrupt, GeneratorExit) as stop:
        events.record("interrupted", by=str(stop) or "Ctrl-C")
        raise
    except BaseException as error:
        details = printable("".join(traceback.format_exception(error))[-_DETAILS:])
        events.record(
            "report", when=phase, outcome=outcome, details=details, body="failed" if phase == "call" else None
        )
        events.record("end")
        if isinstance(error, SystemExit) and error.code in (0, None):
            raise InputError("the block was left by sys.exit, so it did not pass. Exit after it.") from None
        raise
    events.record("report", when=phase, outcome="passed")
    events.record("end")
    if excused:
        raise excused


@contextlib.contextmanager
def _sealing(folder: RunFolder, used: UsedFiles) -> Iterator[None]:
    """Seal the run after the block. If the block raised nothing but the run does not say passed, raise RigError."""
    try:
        yield
    except BaseException as error:
        try:
            _seal(folder, used)
        except (RigError, InputError) as later:
            error.add_note(f"  then: {later}")
        raise
    if (outcome := _seal(folder, used)) != "passed":
        raise RigError(
            f"the evidence in {folder.path} says {outcome}: it could not all be written",
            category=Category.HOST_FAULT,
        )


def _seal(folder: RunFolder, used: UsedFiles) -> str:
    try:
        with uninterrupted():
            return folder.finish(interrupted=False, **used.at_end())[0].outcome
    except OSError as error:
        raise RigError(
            f"could not write {folder.path}: {error.strerror}", category=Category.HOST_FAULT
        ) from None
