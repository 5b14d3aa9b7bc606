"""Starting a program, finding one that is running, and running one for its output."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError, MacrigError
from macrig.base.request_errors import Refused
from macrig.ui.applications import Application
from macrig.ui.backend import Action
from macrig.ui.desktop import Desktop
from macrig.ui.files import Entry, Files, GuestPath, load, put_in_new_folder, spelling_hint
from macrig.ui.identity import Identity
from macrig.ui.intent import Intent
from macrig.ui.model import FINDER, AppView
from macrig.ui.program import Program
from macrig.ui.titles import matches, nearest
from macrig.ui.watch import Watch
from macrig.userfiles.classic_file import ClassicFile

OUTPUT = "out"
"""The file beside a program that holds its output, as with Retro68's LaunchAPPL."""


def find_application(desktop: Desktop, program: GuestPath) -> tuple[str, Entry]:
    """Return an application's path in the guest, and its entry. Raises `GuestError` for any other file."""
    assert desktop.locate
    path, entry = desktop.locate(program, must_exist=False)
    if (kind := entry.get("fileType", "APPL")) != "APPL":
        message = f"{path!r} has the type {kind!r}, and only an application (APPL) can be launched"
        raise GuestError(message, category=Category.NOT_AN_APPLICATION)
    return path, entry


def launch(desktop: Desktop, program: GuestPath) -> Application:
    """Launch a program by its path in the guest, by its name, or from a file on this computer."""
    path, entry = find_application(desktop, program)
    name = entry["name"]
    action = Action("launch", AppView(name), text=path, purpose=f"launching {path!r}")
    Intent(desktop).before_action(action)
    with starting(desktop, identity := Identity(name, entry.get("creator", ""), path if ":" in path else "")):
        try:
            facts = desktop.backend.perform(action, None, desktop.timeout)
        except Refused as refusal:
            Watch(desktop).look(closely=True)  # It may have crashed before it was seen to run.
            raise Refused(f"launching {path!r}", refusal.code, refusal.reason + spelling_hint(path)) from None
        if "fileType" not in entry:  # HFS ignores case, and the process has the name as the disk spells it.
            names = (app.name for app in desktop.programs().apps if app.name.lower() == name.lower())
            identity.name = name = next(names, name)
        desktop.keep_receipt("launch", {"application": name, "path": path})
        application = adopt(desktop, identity)
    if copies := facts.get("copies"):
        raise GuestError(
            f"the guest has {copies} applications called {name!r}, and may have launched the wrong one. "
            f"Give its folder too, as in 'Applications:{name}'.",
            category=Category.AMBIGUOUS,
        )
    return application


@contextlib.contextmanager
def starting(desktop: Desktop, identity: Identity) -> Iterator[None]:
    """A block that starts a program. It tells that program from any of the same name that is running already."""
    before, others = desktop.programs(), list(desktop.account.identities)
    yield
    if identity.candidates(before):
        identity.tell_from(others, before, desktop.programs())


def adopt(desktop: Desktop, identity: Identity) -> Application:
    """Return a program's `Application`, and have the program ended after the test."""
    if identity.name not in (FINDER, *desktop.backend.limits.own_programs):
        desktop.account.adopt(identity.name, from_outside=desktop.is_outside)
    desktop.account.identities.append(identity)
    return Application(Program(desktop, identity))


def running(desktop: Desktop, name: str, timeout: float | None) -> Application:
    """Wait until a program with this name is running, and return it. Of several, return the front one."""
    for _ in desktop.tries(deadline := desktop.deadline(timeout)):
        programs = desktop.programs()
        if named := [app for app in programs.apps if matches(name, app.name)]:
            app = max(named, key=lambda app: app.front)
            (identity := Identity(app.name, app.creator or "")).find(programs)
            return adopt(desktop, identity)
    Watch(desktop).look_after_end()
    names = [app.name for app in programs.apps]
    hint = f". The nearest name is {close!r}" if (close := nearest(name, names)) else ""
    message = f"{name!r} is not running after {deadline}. The guest runs {', '.join(map(repr, names))}{hint}"
    raise desktop.failure(GuestTimeout, message, Category.NOT_RUNNING)


def run(desktop: Desktop, files: Files, program: GuestPath | ClassicFile, timeout: float | None) -> str:
    """Copy a program to the guest, run it to its end, and return what it wrote to the file `out`."""
    name, file = load_program(program)
    path = put_in_new_folder(files, "out program" if name.lower() == OUTPUT else name, replace(file, flags=0))
    folder = path.partition(":")[0]
    files.put(f"{folder}:{OUTPUT}", ClassicFile(b"", type="TEXT", creator="ttxt"))
    text = output_after(
        name,
        lambda: launch(desktop, path).wait_for_exit(timeout),
        lambda: files.get(f"{folder}:{OUTPUT}").data,
    )
    files.trash(folder)
    return text


def output_after(name: str, run_to_end: Callable[[], None], read: Callable[[], bytes]) -> str:
    """Run a program to its end, and return the output that `read` gives. An error gets the output so far."""

    def output() -> str:
        return read().decode("mac_roman").replace("\r\n", "\n").replace("\r", "\n")

    try:
        run_to_end()
    except GuestError as error:
        if error.category == Category.NO_ANSWER:
            message = f"{name} has not ended, and keeps the guest from answering: {error}"
            raise GuestTimeout(message, category=Category.NO_EXIT) from None
        with contextlib.suppress(MacrigError):
            if so_far := output():
                vars(error)["output"] = so_far
                error.add_note(f"  its output ends: {so_far[-400:]!r}")
        raise
    return output()


def load_program(program: GuestPath | ClassicFile) -> tuple[str, ClassicFile]:
    """Return the name and content of an application on this computer. Raises `InputError` for any other file."""
    name, file = ("Program", program) if isinstance(program, ClassicFile) else load(Path(program))
    if file.type != "APPL":
        raise InputError(
            f"{name} has the type {file.type!r}, so it is not an application. "
            "Give the build in a form that keeps its type and resource fork, such as Retro68's .bin."
        )
    return name, file
