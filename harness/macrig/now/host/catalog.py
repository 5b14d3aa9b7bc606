"""The tools: what each takes, what it gives, and which part of the host serves it."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from macrig.now.formats.digests import sha256
from macrig.now.host import control, identity, machines
from macrig.now.host.attempts import Envelope
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import control as c
from macrig.now.host.contract import file_results as f
from macrig.now.host.contract import results as r
from macrig.now.host.contract import scene_results as s
from macrig.now.host.contract.base import Json, Model, Result, Unavailable, input_schema, output_schema
from macrig.now.host.contract.gestures import GESTURES
from macrig.now.host.development import tool as development
from macrig.now.host.development.operation import envelope as development_envelope
from macrig.now.host.files import browsing, tool_call
from macrig.now.host.projects import tool as projects
from macrig.now.host.refusal import Refusal
from macrig.now.host.scene import tool as scene
from macrig.now.host.services import Host


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: Sequence[type[Model]]
    results: Sequence[type[Result]]
    envelope: Envelope
    serve: Callable[[Host, Any], Awaitable[Result | Json]]
    read_only: bool = True

    def describe(self) -> Json:
        return {
            "name": self.name,
            "description": self.description,
            "inputSchema": input_schema(self.arguments),
            "outputSchema": output_schema(self.results),
            "annotations": {"readOnlyHint": self.read_only, "openWorldHint": False},
        }


def _unavailable(refusal: Refusal) -> Unavailable:
    return Unavailable(unavailable=refusal.problem)


async def _health(host: Host, request: a.Addressed) -> r.Machines:
    return machines.health(host.guests, host.wire_port, COMPATIBILITY)


def _reading(name: str, description: str, arguments: type[Model] = a.Addressed) -> Tool:
    """Define a scene tool that is served by the `SceneTools` method of the same name."""
    method = getattr(scene.SceneTools, name)
    return Tool(
        f"now_semantic_ui_{name}",
        description,
        [arguments],
        [s.Read, s.SceneUnavailable],
        scene.envelope,
        lambda host, request: method(host.scene, request),
    )


def _files(
    name: str,
    description: str,
    arguments: Sequence[type[Model]],
    answer: type[Result],
    method: Callable[[Host], Callable[[tool_call.Errand, Any], Awaitable[Model]]],
) -> Tool:
    async def serve(host: Host, request: Any) -> Result:
        operation = "put" if name.startswith("upload") else getattr(request, "mutation", name)
        trip = tool_call.Errand(host.guests.require(request.guest), operation)
        return await trip.run(lambda trip: method(host)(trip, request))

    read_only = name in ("capabilities", "list", "stat", "download")
    results: list[type[Result]] = [answer, f.FilesUnavailable]
    return Tool(
        f"now_guest_files_{name}", description, arguments, results, tool_call.envelope, serve, read_only
    )


def _control(
    name: str, description: str, arguments: Sequence[type[Model]], answer: type[Result], prefix: str = "now"
) -> Tool:
    """Define a tool that is served by the `ControlTools` method of the same name."""
    method = getattr(control.ControlTools, name)
    return Tool(
        f"{prefix}_{name}",
        description,
        arguments,
        [answer, c.NotDone],
        control.envelope,
        lambda host, request: method(host.control, request),
        read_only=name in ("observe_elements", "text_get"),
    )


_REPORTS: list[type[Result]] = [r.Completed, r.DevelopmentRefused, r.DevelopmentUnavailable]
_TOOLS = [
    Tool(
        "now_list_machines",
        "The connected guest, and this host's build, protocol, catalog and features. Call it first.",
        [a.Addressed],
        [r.Machines, Unavailable],
        _unavailable,
        _health,
    ),
    Tool(
        "now_list_processes",
        "The guest's processes at this moment, each with a reference for now_request_quit.",
        [a.Addressed],
        [r.Processes, Unavailable],
        _unavailable,
        lambda host, request: host.processes.list_processes(request),
    ),
    Tool(
        "now_request_quit",
        "Send a quit Apple event to a process listed in the last 30 s. List again to prove that it exited.",
        [a.OnProcess],
        [r.Quit],
        machines.quit_envelope,
        lambda host, request: host.processes.request_quit(request),
        read_only=False,
    ),
    Tool(
        "now_projects",
        "Create, read and revise projects on the host, with both forks and Finder info. "
        "Give each mutation a new attemptID; sending one again replays its result.",
        projects.ARGUMENTS,
        [r.ProjectsDone, r.ProjectsFailed],
        projects.envelope,
        lambda host, request: host.projects.call(request),
        read_only=False,
    ),
    Tool(
        "now_development_environment",
        "Whether the guest has a Projects folder and a qualified toolchain.",
        [a.Addressed],
        _REPORTS,
        development_envelope,
        lambda host, request: host.development.environment(request),
    ),
    Tool(
        "now_development",
        "Import, stage, build, test and promote on the guest. Give each mutation a new attemptID; "
        "sending one again replays its result. loop-status says how to go on after an interruption.",
        development.ARGUMENTS,
        _REPORTS,
        development_envelope,
        lambda host, request: host.development.call(request),
        read_only=False,
    ),
    Tool(
        "now_semantic_ui_start",
        "Begin following the guest's windows, menus and dialogs. The other semantic tools need this.",
        [a.Addressed],
        [s.Started],
        scene.start_envelope,
        lambda host, request: host.scene.start(request),
        read_only=False,
    ),
    _reading("status", "The ID and digest of the current scene."),
    _reading("snapshot", "The current scene: processes, windows, menus and dialog items."),
    _reading("lifecycle", "The state of the NOW Extension, which seeing other applications depends on."),
    _reading("journal", "The acts of this guest session, and how each ended."),
    _reading(
        "find", "Processes and windows whose ID, name or title holds the query. Not buttons or text.", a.Find
    ),
    _reading("wait", "Wait for a scene newer than the given snapshot.", a.Wait),
    _reading("wait_for_settlement", "Wait for an act to end.", a.WaitForSettlement),
    Tool(
        "now_semantic_ui_act",
        "Do one gesture. With snapshotID it is refused if the scene has changed. An act with no "
        "postcondition ends well as unconfirmed: read the scene again to prove its effect.",
        GESTURES,
        [s.Acted, s.SceneUnavailable],
        scene.envelope,
        lambda host, request: host.scene.act(request),
        read_only=False,
    ),
    _control(
        "launch_software",
        "Launch the application of this name. Of several on the startup disk, the guest takes the first.",
        [c.LaunchByName, c.LaunchAgain],
        c.Launched,
    ),
    _control(
        "bring_to_front",
        "Bring a process listed in the last 30 s to the front.",
        [a.OnProcess],
        c.Done[c.Fronted],
    ),
    _control(
        "observe_elements",
        "One application's windows, controls and dialog text, each with a reference. By default the front one's.",
        [c.InProcess],
        c.Done[c.Observation],
    ),
    _control(
        "window_act",
        "Select, move, resize, zoom or close a window. Success means sent: read the scene for the effect.",
        [c.WindowAct],
        c.Done[c.Dispatched],
    ),
    _control(
        "control_act",
        "Press a part of a control: 10 for a button, 11 for a check box. Success means sent.",
        [c.ControlAct],
        c.Done[c.Dispatched],
    ),
    _control(
        "menu_act",
        "Choose a menu item, by the menu's id and left from a snapshot. Success means sent.",
        [c.MenuAct],
        c.Done[c.Dispatched],
    ),
    _control(
        "text_get",
        "The first 255 characters of a dialog's focused field, by a text reference from now_observe_elements.",
        [c.OnElement],
        c.Done[c.TextReading],
    ),
    _control(
        "text_set",
        "Replace the text of a dialog's focused field, with at most 255 characters.",
        [c.TextSet],
        c.Done[c.Dispatched],
    ),
    _control(
        "command",
        "Send any of the guest's commands, once, and give its output. The NOW app has no such tool.",
        [c.Command],
        c.Done[c.Output],
        prefix="macrig",
    ),
    _files(
        "capabilities",
        "The limits of the guest's shared folder.",
        [a.Addressed],
        f.FilesAnswer[f.Capabilities],
        lambda _: browsing.capabilities,
    ),
    _files(
        "list",
        "One page of a folder in the guest's share. Paths are relative and use colons.",
        [a.ListFiles],
        f.FilesAnswer[f.Listing],
        lambda _: browsing.list_folder,
    ),
    _files(
        "stat",
        "One file or folder in the guest's share.",
        [a.StatFile],
        f.FilesAnswer[f.Entry],
        lambda _: browsing.stat,
    ),
    _files(
        "download",
        "Copy one file from the guest's share to this computer, as MacBinary. The result gives its path.",
        [a.StatFile],
        f.FilesAnswer[f.Downloaded],
        lambda host: host.downloads.download,
    ),
    _files(
        "mutate",
        "Make a folder, or move, trash or restore an item. Nothing is overwritten.",
        [a.MakeFolder, a.TrashItem, a.MoveItem, a.RestoreItem],
        f.FilesAnswer[f.Changed],
        lambda _: browsing.mutate,
    ),
    _files(
        "upload_begin",
        "Declare a file to upload. For two forks, send MacBinary.",
        [a.BeginUpload],
        f.FilesAnswer[f.UploadStage],
        lambda host: host.uploads.begin,
    ),
    _files(
        "upload_append",
        "Add the next 1 to 8192 bytes to an upload.",
        [a.AppendUpload],
        f.FilesAnswer[f.UploadStage],
        lambda host: host.uploads.append,
    ),
    _files(
        "upload_commit",
        "Verify an upload and put it on the guest. Its folder must exist, and its name must be free.",
        [a.CommitUpload],
        f.FilesAnswer[f.Uploaded],
        lambda host: host.uploads.commit,
    ),
]

TOOLS = {tool.name: tool for tool in _TOOLS}
DESCRIPTIONS = [tool.describe() for tool in _TOOLS]
COMPATIBILITY = r.Compatibility(
    host_build=identity.HOST_BUILD,
    companion_protocol=identity.COMPANION_PROTOCOL,
    projection_catalog_version=identity.CATALOG_VERSION,
    projection_catalog_digest=sha256(json.dumps(DESCRIPTIONS, sort_keys=True).encode())[:16],
    schema_revisions=identity.SCHEMA_REVISIONS,
    features=identity.FEATURES,
)
