"""The calls of one conformance run, and what each should get.

They are safe on a host that someone is using. No project is made, nothing is built, launched or quit, each
act names the process that is already in front or something that does not exist, and the one new folder
goes to the Trash. `catalog` and `apply` are never sent: some legal forms of them crash the NOW app.
"""

import asyncio
import base64
import secrets
import uuid
from collections.abc import Mapping
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, Tool

from macrig.base.waiting import Deadline, pauses
from macrig.now.conformance.judging import Json, Judgement, at, judge
from macrig.now.conformance.report import Verdict
from macrig.now.conformance.tools import SHAPES
from macrig.now.formats.digests import sha256

SCENE_SECONDS = 20
NO_SERIAL = 2**31 - 1
UPLOAD = b"macrig conformance\r"


class Tour:
    def __init__(self, client: Client, offered: Mapping[str, Tool]) -> None:
        self.findings: dict[str, Judgement] = {}
        self.guest = False
        self._client = client
        self._offered = offered
        self._gate: str | None = None
        """Why a refusal from the current group of tools is a person's doing, if it is."""

    async def run(self) -> None:
        for group in (self._machine, self._scene, self._control, self._files):
            await group()

    async def _machine(self) -> None:
        self.guest = at(await self._call("list_machines"), "health.state") == "connected"
        # Only a connected guest can withhold consent.
        self.guest |= self._verdict("list_machines") is Verdict.GATED
        await self._call("projects", operation="list")
        await self._call("development", operation="loop-status")
        await self._call("development_environment")
        processes = await self._call("list_processes")
        self._require("list_processes", at(processes, "snapshot.processes"), "it lists no process")
        await self._call("request_quit", made_up=True, reference=f"now-process-{uuid.uuid4()}")

    async def _scene(self) -> None:
        await self._call("semantic_ui_start")
        if self._verdict("semantic_ui_start") is Verdict.GATED:
            self._gate = "the guest's owner does not let the scene be started"
        started = self.guest and self._verdict("semantic_ui_start") is Verdict.SERVED
        if started:  # The NOW app has no lifecycle until its own first reading of it lands.
            await self._await_answer("now_semantic_ui_lifecycle")
        extension = at(await self._call("semantic_ui_lifecycle"), "value.lifecycle.lifecycle")
        if extension in ("absent", "needs-restart", "wrong-version"):
            self._gate = f"the NOW Extension is {extension}"
        if started and not self._gate:
            await self._await_answer("now_semantic_ui_status")
        await self._call("semantic_ui_status")
        snapshot = at(await self._call("semantic_ui_snapshot"), "value.snapshot")
        processes = [entity for entity in _listed(snapshot, "entities") if at(entity, "kind") == "process"]
        front: Json = next((entity for entity in processes if at(entity, "front")), {})
        self._require("semantic_ui_snapshot", front, "it has no front process")

        found = await self._call("semantic_ui_find", query=front.get("name") or "Finder")
        ids = [at(match, "id") for match in _listed(found, "value.matches")]
        self._require("semantic_ui_find", not front or front.get("id") in ids, "it misses the front process")

        seen = at(snapshot, "metadata.snapshotID") or 1
        waited = await self._call("semantic_ui_wait", afterSnapshotID=seen, timeoutMs=50)
        newer = (at(waited, "value.snapshot.metadata.snapshotID") or 0) > seen
        self._require("semantic_ui_wait", newer or at(waited, "value.timedOut"), "its scene is not newer")
        await self._act(front.get("id"))

    async def _await_answer(self, name: str) -> None:
        deadline = Deadline(SCENE_SECONDS)
        for pause in pauses():
            answer = await self._ask(name, {})
            not_yet = isinstance(answer, CallToolResult) and at(answer.structured_content, "unavailable")
            if not not_yet or deadline.expired:
                return
            await asyncio.sleep(pause)

    async def _act(self, process: str | None) -> None:
        acted = await self._call(
            "semantic_ui_act", made_up=not process, gesture="activate", entityID=process or "process:none"
        )
        operation = at(acted, "operation.id")
        operation = None if operation == "not-dispatched" else operation
        self._require("semantic_ui_act", operation, f"it was not dispatched: {at(acted, 'operation.reason')}")
        settled = await self._call(
            "semantic_ui_wait_for_settlement",
            made_up=not operation,
            operationID=operation or str(uuid.uuid4()),
            timeoutMs=15_000,
        )
        ours = [at(record, "id") for record in _listed(settled, "value.journal")] == [operation]
        ended = ours and not at(settled, "value.timedOut")
        self._require("semantic_ui_wait_for_settlement", ended, "it gives no ending for the act")
        journal = await self._call("semantic_ui_journal")
        ids = [at(record, "id") for record in _listed(journal, "value.journal")]
        self._require("semantic_ui_journal", not operation or operation in ids, "the act is not in it")

    async def _control(self) -> None:
        await self._call("observe_elements")
        self._gate = None
        await self._call("launch_software", made_up=True, name=f"macrig check {secrets.token_hex(4)}")
        listing = await self._ask("now_list_processes", {})
        listed = listing.structured_content if isinstance(listing, CallToolResult) else None
        front = next(
            (at(p, "reference") for p in _listed(listed, "snapshot.processes") if at(p, "front")), None
        )
        await self._call(
            "bring_to_front", made_up=not front, reference=front or f"now-process-{uuid.uuid4()}"
        )
        await self._call("window_act", made_up=True, window=f"now-window-{uuid.uuid4()}", action="select")
        element: Json = {"made_up": True, "element": f"now-element-{uuid.uuid4()}"}
        await self._call("control_act", **element, part=10)
        await self._call("text_get", **element)
        await self._call("text_set", **element, text="")
        nobody: Json = {"serialHi": NO_SERIAL, "serialLo": NO_SERIAL}
        await self._call("menu_act", made_up=True, menu=32_000, item=1, titleLeft=38, **nobody)

    async def _files(self) -> None:
        await self._call("guest_files_capabilities")
        await self._call("guest_files_list")
        folder = f"macrig check {secrets.token_hex(4)}"
        made = await self._call("guest_files_mutate", mutation="mkdir", path=folder)
        try:
            await self._upload(f"{folder}:Note")
        finally:
            if made:
                await self._call("guest_files_mutate", mutation="trash", path=folder)

    async def _upload(self, path: str) -> None:
        declared: Json = {"destinationPath": path, "bytes": len(UPLOAD), "sha256": sha256(UPLOAD)}
        begun = await self._call("guest_files_upload_begin", **declared, container="data")
        upload: Json = {"made_up": not begun, "uploadID": at(begun, "value.uploadID") or str(uuid.uuid4())}
        await self._call(
            "guest_files_upload_append", **upload, offset=0, data=base64.b64encode(UPLOAD).decode()
        )
        committed = await self._call("guest_files_upload_commit", **upload)
        entry = await self._call("guest_files_stat", made_up=not committed, path=path)
        size = at(entry, "value.dataBytes")
        self._require("guest_files_stat", size == len(UPLOAD), f"a file of {len(UPLOAD)} bytes has {size}")
        fetched = await self._call("guest_files_download", made_up=not committed, path=path)
        whole = (at(fetched, "value.bytes") or 0) >= len(UPLOAD)
        self._require("guest_files_download", whole, "the file is cut short")

    async def _call(self, short_name: str, *, made_up: bool = False, **arguments: Any) -> Json | None:
        """Call a tool, judge its answer, and return its result if it succeeded. A `made_up` target must be refused."""
        name = f"now_{short_name}"
        if name not in self._offered:
            self.findings[name] = Judgement(Verdict.FAILED, "the host does not list this tool")
            return None
        answer, shape = await self._ask(name, arguments), SHAPES[name]
        verdict, detail = judge(answer, shape, self._offered[name].output_schema)
        always = name in ("now_list_machines", "now_projects", "now_development")
        if verdict is Verdict.SERVED and made_up:
            verdict, detail = Verdict.FAILED, "it reports success for something that does not exist"
        elif verdict is Verdict.SERVED and shape.needs_guest and not self.guest:
            verdict, detail = Verdict.FAILED, "it reports success with no guest connected"
        elif verdict is Verdict.REFUSED and self._gate:
            verdict, detail = Verdict.GATED, self._gate
        elif verdict is Verdict.REFUSED and not made_up and (self.guest or always):
            verdict, detail = Verdict.FAILED, f"it refuses a request that it should serve: {detail}"
        self.findings[name] = Judgement(verdict, detail)
        if verdict is Verdict.SERVED and isinstance(answer, CallToolResult):
            return dict(answer.structured_content)
        return None

    async def _ask(self, name: str, arguments: Json) -> CallToolResult | MCPError:
        try:
            return await self._client.call_tool(name, arguments)
        except MCPError as error:
            return error

    def _verdict(self, short_name: str) -> Verdict:
        return self.findings[f"now_{short_name}"].verdict

    def _require(self, short_name: str, holds: object, flaw: str) -> None:
        """Fail a tool whose well-formed success turns out to be untrue."""
        if not holds and self._verdict(short_name) is Verdict.SERVED:
            self.findings[f"now_{short_name}"] = Judgement(Verdict.FAILED, f"it answers, but {flaw}")


def _listed(document: object, path: str) -> list[Any]:
    value = at(document, path)
    return value if isinstance(value, list) else []
