"""The part of make.py that needs a running guest."""

import base64
import json
import os
import shutil
import sys
import uuid
from pathlib import Path

import macrig
import surface
import typer
from macrig.cli.app import app as cli

WORK, KEPT = Path(__file__).parent, Path(os.environ["KEPT"])
sys.path.append(str(WORK / "source/tests"))

from support.host_process import HostProcess

# As docs/writing-tests.md lists them.
DOCUMENTED = {
    "Now": "create_project create_guest_project import_project projects sample files toolchain projects_folder "
    "features call loop_status resume_build host guest_session speaking_protocol",
    "now.files": "names stat put make_folder trash",
    "now.host": "kill restart can_restart url token",
    "Sources": "from_folder main actions replacing",
    "Project": "edit read stage open_in_ide id name revision digest guest_state",
    "Candidate": "build start_build promote discard is_on_guest id digest",
    "Build": "wait wait_until_running cancel status candidate",
    "Product": "test run receipt candidate",
    "Application": "dialog wait_for_exit is_running name",
    "Dialog": "press text buttons act_arguments",
    "ClassicFile": "__init__ data resource type creator flags",
    "VM": "screen keyboard serial firmware qmp pid shut_down wire evidence random",
    "vm.screen": "wait_for wait_until_still capture save",
    "vm.keyboard": "type press",
    "vm.serial": "expect send text",
    "vm.firmware": "run",
    "vm.qmp": "execute events",
    "vm.wire": "commands hang_up hang_up_before_reply",
    "disks": "read names exists",
    "BuildFailed": "state transcript stage category",
    "Refused": "code stage category",
}


def save(name, value):
    (KEPT / name).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def test_surface(vm, now, pytestconfig, tmp_path):
    objects = surface.live_objects(vm, now)
    members = {
        owner: {name: surface.member(objects[owner], name) for name in names.split()}
        for owner, names in DOCUMENTED.items()
    }
    assert all(None not in each.values() for each in members.values())
    host = HostProcess(tmp_path)
    tools = {tool["name"]: tool["inputSchema"] for tool in host.rpc("tools/list")["result"]["tools"]}
    host.kill()
    save("tools.json", tools)
    save("surface.json", {
        "names": {name: surface.public_bases(name) for name in macrig.__all__},
        "members": members,
        "commands": surface.commands(typer.main.get_command(cli)),
        "pytest": surface.pytest_settings(pytestconfig),
    })


def test_store(now, tmp_path):
    sources = now.sample("hello")
    tide = now.create_project("Tide", sources)
    tide.edit({"Icon": macrig.ClassicFile(b"data", b"resource", "rsrc", "RSED"), "Notes": "café\n"}, "Add two")
    tide.edit({"Notes": None}, "Remove one")
    app = tide.stage().build().test()
    app.dialog().press("OK")
    app.wait_for_exit()
    (WORK / "Project.ckp").write_bytes(tide.read("Project.ckp").data)

    ebb = now.import_project(now.create_guest_project("Ebb", sources))
    ebb.edit(sources.replacing("Hello from macrig", "Promoted"), "Promote this")
    promoted = ebb.stage()
    promoted.build()
    promoted.promote()
    ebb.edit({"Draft": "not promoted"}, "Leave this in the workspace")
    ebb.stage()

    # Sent again after the restart, these must replay.
    change = {"path": "Icon", "action": "write", "contentsBase64": base64.b64encode(b"later").decode()}
    apply = {"operation": "apply", "projectID": tide.id, "expectedRevision": tide.revision, "message": "Last", "changes": [change]}
    mutations = [
        ("projects", apply),
        ("projects", {"operation": "workspace-open", "projectID": ebb.id}),
        ("development", {"operation": "stage", "projectID": tide.id}),
    ]
    mutations = [(tool, arguments | {"attemptID": str(uuid.uuid4())}) for tool, arguments in mutations]
    results = [now.call(f"now_{tool}", arguments) for tool, arguments in mutations]
    act = now.call("now_semantic_ui_journal")["value"]["journal"][0]["id"]

    # Killed, so that the store is left with its write-ahead log, as after a crash.
    now.host.kill()
    shutil.copytree(now.host._root, KEPT / "store")
    now.host.restart()

    questions = [("projects", {"operation": "list"})]
    questions += [("projects", {"operation": what, "projectID": each.id}) for each in (tide, ebb) for what in ("status", "history")]
    questions += [
        ("projects", {"operation": "read", "projectID": each.id, "path": path, "fork": fork})
        for each, path, fork in [(tide, "Icon", "data"), (tide, "Icon", "resource"), (tide, "Project.ckp", "data"), (ebb, sources.main, "data")]
    ]
    questions.append(("projects", {"operation": "workspace-resume", "workspaceID": results[1]["workspace"]["workspaceID"]}))
    questions.append(("development", {"operation": "loop-status"}))
    questions.append(("development", {"operation": "attempt-status", "attemptID": mutations[2][1]["attemptID"]}))
    questions.append(("semantic_ui_wait_for_settlement", {"operationID": act, "timeoutMs": 1}))
    shutil.copytree(KEPT / "store", tmp_path / "root")
    host = HostProcess(tmp_path)
    save("store.json", [
        {"tool": tool, "arguments": arguments, "result": host.call(tool, **arguments)}
        for tool, arguments in questions + mutations
    ])
    host.kill()
