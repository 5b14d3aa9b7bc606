"""Arguments, results, compatibility, consent and the record of traffic."""

import asyncio
import json
import time

import httpx2
import pytest
from jsonschema import Draft202012Validator
from macrig.now.host.catalog import TOOLS
from macrig.now.host.traffic import Traffic
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from support.fake_guest import FakeGuest
from support.host_process import TOKEN, code, eventually, new_id, problem, rows, write


def test_the_sdk_client_runs_a_loop_with_its_result_validation_on(host, guest):
    async def loop(client):
        async def call(tool, **arguments):
            meta = {"macrig/correlationID": "loop-1"}
            result = (await client.call_tool(f"now_{tool}", arguments, meta=meta)).structured_content
            assert result["correlationID"] == "loop-1"
            return result

        async def change(tool, operation, **arguments):
            return await call(tool, operation=operation, attemptID=new_id(), **arguments)

        made = await change("projects", "create", name="Tide", changes=[write("a.c", b"int a;")])
        project = made["project"]["projectID"]
        await call("projects", operation="read", projectID=project, path="a.c")
        await call("projects", operation="history", projectID=project)
        await change("projects", "workspace-open", projectID=project)
        assert code(await call("projects", operation="status", projectID="0" * 32))
        candidate = rows(await change("development", "stage", projectID=project))["Candidate"]
        await change("development", "build-start", candidateID=candidate)
        assert code(await change("development", "build-start", candidateID=candidate))
        product = rows(await call("development", operation="build-status"))["Product"]
        await change("development", "test", productRef=product)
        await call("development", operation="loop-status")
        assert code(await call("semantic_ui_snapshot"))
        await call("semantic_ui_start")
        scene = await call("semantic_ui_wait", afterSnapshotID=1, timeoutMs=1)
        while code(scene) or "snapshot" not in scene["value"]:
            scene = await call("semantic_ui_snapshot")
        [surface] = scene["value"]["snapshot"]["surfaces"]
        acted = await call("semantic_ui_act", gesture="dialogItem", entityID=surface["entityID"], itemIndex=1)
        settled = await call("semantic_ui_wait_for_settlement", operationID=acted["operation"]["id"])
        await call("list_processes")
        return settled["value"]["journal"][0]

    async def run():
        async with (
            asyncio.timeout(60),
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as http,
            Client(streamable_http_client(host.url, http_client=http), validate_tool_results=True) as client,
        ):
            return await loop(client)

    record = asyncio.run(run())
    assert (record["outcome"], record["correlationID"]) == ("unconfirmed", "loop-1")


def test_every_argument_of_the_apps_is_one_of_ours(shared):
    theirs = json.loads((shared / "now/mcp-input-schemas.json").read_text())
    assert theirs.keys() <= TOOLS.keys()
    for name, schema in theirs.items():
        ours = TOOLS[name].describe()["inputSchema"]
        for branch in [schema, *schema.get("oneOf", [])]:
            for key, wanted in branch.get("properties", {}).items():
                words = wanted.get("enum") or ([wanted["const"]] if "const" in wanted else [])
                assert set(words) <= set(ours["properties"][key].get("enum", [])), (name, key)


def test_revision_and_commit_guards_exclude_each_other(host):
    schema = Draft202012Validator(TOOLS["now_projects"].describe()["inputSchema"])
    common = {"operation": "apply", "attemptID": new_id(), "message": "m", "changes": [write("a", b"")]}
    by_revision = {"projectID": "0" * 32, "expectedRevision": 1}
    by_commit = {"workspaceID": "workspace-" + "0" * 16, "expectedCommit": "0" * 40}
    crossed = {"projectID": "0" * 32, "expectedCommit": "0" * 40}
    for guards, valid in [
        (by_revision, True),
        (by_commit, True),
        (by_revision | by_commit, False),
        (crossed, False),
    ]:
        assert schema.is_valid(common | guards) == valid
        assert ("result" in host.try_call("projects", **common, **guards)) == valid


def test_a_problem_names_its_field_and_repeats_no_private_text(host):
    private = "/Users/ada/secret"
    change = write("a.c", b"") | {"finderFlags": private, private: 1}
    reply = host.try_call("projects", operation="create", attemptID="soon", name="Tide", changes=[change])
    assert reply["error"]["code"] == -32602
    fields = {found["field"] for found in reply["error"]["data"]["problems"]}
    assert fields == {"attemptID", "changes.0.finderFlags", "changes.0.?"}
    refused = host.projects("create", name="Tide", changes=[write(private, b"")])
    assert code(refused) == "now-projects-path-refused"
    assert "ada" not in json.dumps([reply, refused]) + (host.root / "traffic.jsonl").read_text()


@pytest.mark.parametrize("selector", [None, 7, ["list"], {"a": 1}, "dance"])
def test_an_unknown_operation_is_answered_with_the_choices(host, selector):
    assert "must be one of list, create" in host.try_call("projects", operation=selector)["error"]["message"]


@pytest.mark.parametrize(
    "stale",
    [{"companionProtocol": 14}, {"projectionCatalogVersion": 2}, {"schemaRevisions": ["ckproject/2"]}],
)
def test_a_stale_client_gets_one_refusal_that_names_both_sides_and_changes_nothing(host, guest, stale):
    ours = host.health()["compatibility"]
    expects = {key: ours[key] for key in ("companionProtocol", "projectionCatalogVersion", "schemaRevisions")}
    meta = {"macrig/expects": expects | stale | {"client": "elder 0.1"}}
    create = {"attemptID": new_id(), "name": "Tide", "changes": [write("a.c", b"")]}
    for result in (
        host.projects("create", meta=meta, **create),
        host.develop("build-cancel", meta=meta),
        host.call("guest_files_mutate", meta, mutation="mkdir", path="New"),
        host.call("semantic_ui_act", meta, gesture="key", keyCode=36),
    ):
        assert code(result) == "now-host-companion-incompatible"
        assert "elder 0.1" in problem(result)["message"]
        assert ours["hostBuild"] in problem(result)["message"]
    assert (host.projects("list", meta=meta)["projects"], guest.mac.share) == ([], {})
    assert host.projects("create", meta={"macrig/expects": expects}, **create)["ok"]


@pytest.mark.parametrize(
    ("access", "reason"),
    [("read-only", "above-granted-tier"), ("disabled", "machine-declines"), ("some", "unrecognized-tier")],
)
def test_the_owners_consent_is_checked_before_the_arguments(host, access, reason):
    guest = FakeGuest(agent=access)
    guest.dial(host.wire_port)
    error = eventually(
        lambda: host.try_call("development", operation="loop-status").get("error"), "the guest"
    )
    assert (error["code"], error["data"]["reason"]) == (-32010, reason)
    assert host.try_call("guest_files_mutate", nonsense=1)["error"]["code"] == -32010
    assert ("result" in host.try_call("list_processes")) == (access == "read-only")
    assert host.projects("list")["ok"]
    guest.hang_up()
    assert not guest.seen("menuact")


def test_traffic_is_recorded_with_its_cause_and_without_contents(host, guest):
    began = time.time()
    project = host.create(b"int private_words;")
    attempt = new_id()
    host.develop(
        "stage", meta={"macrig/correlationID": "c-1"}, projectID=project["projectID"], attemptID=attempt
    )
    host.kill()
    text = (host.root / "traffic.jsonl").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    *wire, call = [line for line in lines if line.get("correlationID") == "c-1"]
    assert (call["tool"], call["operation"], call["attemptID"]) == ("now_development", "stage", attempt)
    assert began <= wire[0]["time"] <= call["time"] <= time.time()
    commands = [
        (line["direction"], line["action"]) for line in wire if line.get("verb") == "development-stage"
    ]
    assert commands == [(way, step) for step in ("prepare", "finalize") for way in ("to-guest", "from-guest")]
    assert [line["type"] for line in wire].count("file.done") == 2
    assert [line["direction"] for line in lines if line["type"] == "hello"] == ["from-guest", "to-guest"]
    for secret in (TOKEN, "private_words", write("", b"int private_words;")["contentsBase64"]):
        assert secret not in text + host.log.read_text()


def test_a_full_traffic_file_is_set_aside(tmp_path):
    traffic = Traffic(tmp_path, max_bytes=1000)
    for number in range(100):
        traffic.record("to-guest", id=number)
    kept = sorted(tmp_path.iterdir(), reverse=True)
    numbers = [json.loads(line)["id"] for path in kept for line in path.read_text().splitlines()]
    assert numbers == list(range(numbers[0], 100))
    assert sum(path.stat().st_size for path in kept) < 2200
