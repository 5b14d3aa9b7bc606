"""Starting an application, finding one that runs, and running a program for its output."""

import contextlib
import re
import uuid
from dataclasses import replace
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError, MacrigError
from macrig.base.request_errors import Refused
from macrig.classic.files import ClassicFile
from macrig.now.client.files import GuestFiles
from macrig.now.client.paths import GuestPath, load, locate, put_in_new_folder, spelling_hint
from macrig.now.client.session import Session
from macrig.ui.applications import Application
from macrig.ui.crashes import FINDER
from macrig.ui.desktop import Desktop
from macrig.ui.titles import matches, nearest

OUTPUT = "out"
"""The file beside a program that Retro68's LaunchAPPL gives its output by."""
_ONE_OF_SEVERAL = re.compile(r" - 1 of (\d+) copies")
"""NOW launches the first application of a name that it finds, and says so in these words."""
_NEVER_ENDED = (FINDER, "New Old World")


def launch(session: Session, files: GuestFiles, program: GuestPath) -> Application:
    path, entry = locate(files, session, program, must_exist=False)
    if entry.get("fileType", "APPL") != "APPL":
        message = (
            f"{path!r} has the type {entry['fileType']!r}, and only an application (APPL) can be launched"
        )
        raise GuestError(message, category=Category.NOT_AN_APPLICATION)
    name, correlation = entry["name"], str(uuid.uuid4())
    session.arm_scene()
    try:
        if "commands" in session.features and ":" in path:
            answer = session.call(
                "macrig_command", {"verb": "launch", "arguments": {"target": path}}, correlation
            )
        else:
            # The NOW app takes only a name, and refuses one that two applications have.
            answer = session.call("now_launch_software", {"name": name}, correlation)
    except Refused as refusal:
        raise Refused(f"launching {path!r}", refusal.code, refusal.reason + spelling_hint(path)) from None
    if "fileType" not in entry:
        # HFS ignores case, and the process has the name as the disk spells it.
        name = next((p["name"] for p in _processes(session) if p["name"].lower() == name.lower()), name)
    session.keep_receipt("launch", {"application": name, "path": path}, correlation)
    application = _adopted(session, name, entry.get("creator", ""), correlation)
    if copies := _ONE_OF_SEVERAL.search(answer.get("launched", {}).get("guestMessage", "")):
        raise GuestError(
            f"the guest has {copies[1]} applications called {name!r}, and may have launched the wrong one. "
            f"Give its folder too, as in 'Applications:{name}'.",
            category=Category.AMBIGUOUS,
        )
    return application


def running(session: Session, name: str, timeout: float | None) -> Application:
    session.arm_scene()
    desktop = Desktop(session, name, "", correlation := str(uuid.uuid4()))
    for _ in session.tries((deadline := desktop.deadline(timeout)).seconds):
        processes = _processes(session)
        if process := next((p for p in processes if matches(name, p["name"])), None):
            return _adopted(session, process["name"], process.get("creator", ""), correlation)
    desktop.look_for_crash()
    names = [process["name"] for process in processes]
    hint = f". The nearest name is {close!r}" if (close := nearest(name, names)) else ""
    message = f"{name!r} is not running after {deadline}. The guest runs {', '.join(map(repr, names))}{hint}"
    raise desktop.failure(GuestTimeout, message, Category.NOT_RUNNING)


def run(session: Session, files: GuestFiles, program: GuestPath | ClassicFile, timeout: float | None) -> str:
    name, file = load_program(program)
    path = put_in_new_folder(files, "out program" if name.lower() == OUTPUT else name, replace(file, flags=0))
    folder = path.partition(":")[0]
    files.put(f"{folder}:{OUTPUT}", ClassicFile(b"", type="TEXT", creator="ttxt"))

    def output() -> str:
        text = files.get(f"{folder}:{OUTPUT}").data.decode("mac_roman")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    try:
        launch(session, files, path).wait_for_exit(timeout)
    except GuestError as error:
        if error.category == Category.NO_ANSWER:
            message = f"{name} has not ended, and keeps the guest from answering: {error}"
            raise GuestTimeout(message, category=Category.NO_EXIT) from None
        with contextlib.suppress(MacrigError):
            if so_far := output():
                vars(error)["output"] = so_far
                error.add_note(f"  its output ends: {so_far[-400:]!r}")
        raise
    text = output()
    files.trash(folder)
    return text


def load_program(program: GuestPath | ClassicFile) -> tuple[str, ClassicFile]:
    name, file = ("Program", program) if isinstance(program, ClassicFile) else load(Path(program))
    if file.type != "APPL":
        raise InputError(
            f"{name} has the type {file.type!r}, so it is not an application. "
            "Give the build in a form that keeps its type and resource fork, such as Retro68's .bin."
        )
    return name, file


def _processes(session: Session) -> list[dict[str, str]]:
    return list(session.query("now_list_processes")["snapshot"]["processes"])


def _adopted(session: Session, name: str, creator: str, correlation: str) -> Application:
    if name not in _NEVER_ENDED:
        session.launched.add(name)
    return Application(session, name, creator, correlation)
