"""Today's host opens the store that 7e53b9e's was killed on."""

import base64
import shutil

import pytest
from promises.kept import V1, losses, recorded
from support.fake_guest import FakeGuest
from support.host_process import HostProcess, rows, write

CALLS = recorded("store.json")
EBB, TIDE = CALLS[0]["result"]["projects"]


@pytest.fixture
def host(tmp_path):
    shutil.copytree(V1 / "store", tmp_path / "root")
    host = HostProcess(tmp_path)
    yield host
    host.kill()
    assert "Traceback" not in host.log.read_text()


def contents(host, project, path, fork="data"):
    found = host.projects("read", projectID=project["projectID"], path=path, fork=fork)
    return base64.b64decode(found["contentsBase64"])


def test_it_gives_the_same_answers_and_replays_the_same_attempts(host):
    for _ in ("as it was found", "as today's host left it"):
        for call in CALLS:
            result = host.call(call["tool"], **call["arguments"])
            assert losses(call["result"], result, may_change=("hostBuild", "observedAt")) == [], call[
                "arguments"
            ]
        host.restart()


def test_a_project_is_edited_further(host):
    named = {"projectID": TIDE["projectID"]}
    before = host.projects("history", **named)["history"]
    changes = [write("Icon", b"today", identity=())]
    host.projects("apply", **named, expectedRevision=TIDE["revision"], message="Today", changes=changes)
    host.restart()
    *earlier, last = host.projects("history", **named)["history"]
    assert (earlier, last["parent"], last["revision"]) == (before, TIDE["commit"], TIDE["revision"] + 1)
    assert [contents(host, TIDE, "Icon", fork) for fork in ("data", "resource")] == [b"today", b"resource"]


def test_a_workspace_is_edited_further_and_staged_whole(host):
    named = {"workspaceID": EBB["workspaceID"]}
    commit = host.projects("workspace-resume", **named)["workspace"]["currentCommit"]
    changes = [write("Main.fth", b"today", identity=())]
    edited = host.projects("apply", **named, expectedCommit=commit, message="Today", changes=changes)

    host.attach(guest := FakeGuest())
    staged = rows(host.develop("stage", projectID=EBB["projectID"], **named))
    guest.hang_up()
    assert staged["Digest"] == edited["workspace"]["contentDigest"]
    files = guest.mac.candidates[staged["Candidate"]].tree
    assert (files["Draft"].data, files["Main.fth"].data) == (b"not promoted", b"today")
