"""The project store: both forks and the Finder identity, in every revision, through any crash."""

import asyncio
import base64
import itertools
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from macrig import ClassicFile
from macrig.now.formats.ckproject import MANIFEST, Manifest
from macrig.now.formats.digests import sha256, tree_digest
from macrig.now.host.attempts import Attempts
from macrig.now.host.contract import arguments as a
from macrig.now.host.projects.store import ProjectStore
from macrig.now.host.projects.tool import ProjectsTool
from macrig.now.host.store import Store
from support.fake_mac import PIN
from support.host_process import code, new_id, problem, write


@pytest.fixture
def project(host):
    changes = [write("Main.c", b"one"), write("Main.c", b"fork", "resource", ()), write("Res/Main.r", b"")]
    return host.projects("create", name="Marée, v2", changes=changes)["project"]


def apply(host, project, *changes):
    named = {"projectID": project["projectID"], "expectedRevision": project["revision"]}
    return host.projects("apply", **named, message="Edit", changes=changes)


def read(host, project, path, **options):
    result = host.projects("read", projectID=project["projectID"], path=path, **options)
    return result | {"contents": base64.b64decode(result.get("contentsBase64", ""))}


def test_a_new_project_gets_a_manifest_that_both_readers_accept(host, project):
    manifest = Manifest.parse(read(host, project, MANIFEST)["contents"])
    assert (manifest["id"], manifest["name"]) == (project["projectID"], "Marée, v2")
    assert manifest.values("build-action") == [
        "compile|Main.c|Build/Main.c.o",
        "link|Build/Main.c.o|Build/Product",
        "rez|Res/Main.r|Build/Product",
    ]


def test_guest_mpw_pins_the_guests_toolchain_or_refuses(host, guest):
    assert Manifest.parse(read(host, host.create(), MANIFEST)["contents"])["toolchain"] == PIN
    guest.scripts["development"] = lambda honest: [*honest()[:-1], ("MrC", "not found")]
    refused = host.projects("create", name="Tide", changes=[write("a.c", b"")], toolchain="guest-mpw")
    assert code(refused) == "now-projects-toolchain-unqualified"
    assert "MrC was not found" in problem(refused)["message"]


def test_editing_the_data_fork_keeps_the_resource_fork_and_the_identity(host, project):
    assert apply(host, project, write("Main.c", b"two", identity=()))["project"]["revision"] == 2
    resource = read(host, project, "Main.c", fork="resource")
    assert (resource["contents"], resource["finderType"], resource["finderCreator"]) == (
        b"fork",
        "TEXT",
        "MPS ",
    )
    assert read(host, project, "Main.c")["contents"] == b"two"
    assert code(read(host, project, "Main.c", maximumBytes=2)) == "now-projects-failed"


def test_finder_fields_may_be_on_both_forks(host, project):
    identity = ("rsrc", "RSED", 1)
    assert apply(
        host, project, write("Main.c", b"", identity=identity), write("Main.c", b"", "resource", identity)
    )["ok"]
    assert b"file-info=rsrc|RSED|0001|Main.c\n" in read(host, project, MANIFEST)["contents"]


def test_a_refused_batch_leaves_no_trace(host, project):
    manifest = read(host, project, MANIFEST)["contents"]
    paths = ["../out", "/etc/out", "a//b", ".git/x", "a\\b", "a\0", "a\nb", "", "Build/x", "Main.c/x"]
    for change, reason in [
        *((write(path, b"", identity=()), "path-refused") for path in paths),
        (write("Main.c", b"", "resource", ()) | {"expectedDigest": sha256(b"other")}, "digest-conflict"),
        (write("Main.c", b"again"), "failed"),
        (write("New", b"", "resource", ()), "failed"),
        (write(MANIFEST, b"junk", identity=()), "failed"),
        (write(MANIFEST, manifest.replace(project["projectID"].encode(), b"0" * 32), identity=()), "failed"),
        ({"path": MANIFEST, "action": "delete"}, "failed"),
    ]:
        assert code(apply(host, project, write("Main.c", b"two"), change)) == f"now-projects-{reason}", change
    assert host.projects("list")["projects"] == [project]
    assert {path.name for path in host.root.parent.iterdir()} == {"root", "host.log"}


def test_a_workspace_is_guarded_by_its_commit_and_keeps_its_work(host, project):
    def edit(commit, contents):
        changes = [write("Main.c", contents, identity=())]
        return host.projects("apply", **named, expectedCommit=commit, message="Edit", changes=changes)

    opened = host.projects("workspace-open", projectID=project["projectID"])["workspace"]
    named = {"workspaceID": opened["workspaceID"]}
    edited = edit(opened["currentCommit"], b"two")["workspace"]
    assert code(edit(opened["currentCommit"], b"three")) == "now-projects-commit-conflict"
    assert code(host.projects("workspace-discard", **named)) == "now-projects-unpromoted-workspace"
    host.restart()
    assert host.projects("workspace-open", projectID=project["projectID"])["workspace"] == edited
    assert read(host, project, "Main.c")["contents"] == b"one"
    undone = edit(edited["currentCommit"], b"one")["workspace"]
    assert host.projects("workspace-discard", **named)["ok"]
    assert host.projects("workspace-resume", **named)["workspace"]["lifecycle"] == "discarded"
    assert code(edit(undone["currentCommit"], b"four")) == "now-projects-failed"


PATHS = ["Main.c", "Res/Icon", "Res/Marée"]
edits = st.dictionaries(
    st.tuples(st.sampled_from(PATHS), st.sampled_from(["data", "resource"])),
    st.binary(max_size=4),
    min_size=1,
)
identities = st.sampled_from([(), ("TEXT", "ttxt", 0), ("rsrc", "RSED", 0x4000)])
crash_points = st.none() | st.integers(0, 30)


class StoreMachine(RuleBasedStateMachine):
    """A crash copies the files just before the nth SQL statement: that is what SIGKILL there would leave."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.open(self.folder / "first")

    def open(self, root):
        self.root, self.store = root, Store(root)
        self.projects = ProjectStore(self.store)
        self.tool = ProjectsTool(self.projects, Attempts(self.store), guests=None)

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def call(self, model, crash_point, **arguments):
        """As a client would: after a crash, it reconnects and sends the same attempt."""
        request = model.model_validate(arguments | {"attemptID": new_id()})
        remains, statements = self.folder / new_id(), itertools.count()
        self.store.db.set_trace_callback(
            lambda _: next(statements) == crash_point and shutil.copytree(self.root, remains)
        )
        result = asyncio.run(self.tool.call(request))
        self.store.db.set_trace_callback(None)
        if remains.exists():
            self.store.close()
            self.open(remains)
            result = asyncio.run(self.tool.call(request))
        return result

    @staticmethod
    def edited(files, edits, identity):
        files, changes = dict(files), []
        for (path, fork), contents in edits.items():
            finder = dict(zip(("type", "creator", "flags"), identity, strict=False))
            files[path] = replace(files[path], **{fork: contents}, **finder)
            changes.append(write(path, contents, fork, identity))
        return files, {"operation": "apply", "message": "Edit", "changes": changes}

    @initialize(crash_point=crash_points)
    def create(self, crash_point):
        given = {"name": "Tide", "toolchain": "host-retro68", "changes": [write(path, b"") for path in PATHS]}
        self.id = self.call(a.CreateProject, crash_point, operation="create", **given)["project"]["projectID"]
        self.revisions = [dict.fromkeys(PATHS, ClassicFile(b""))]
        self.workspace = None

    @rule(edits=edits, identity=identities, stale=st.booleans(), crash_point=crash_points)
    def apply(self, edits, identity, stale, crash_point):
        files, request = self.edited(self.revisions[-1], edits, identity)
        guard = {"projectID": self.id, "expectedRevision": len(self.revisions) - stale}
        result = self.call(a.ApplyToProject, crash_point, **request, **guard)
        assert code(result) == ("now-projects-revision-conflict" if stale else None)
        self.revisions += [] if stale else [files]

    @rule(edits=edits, identity=identities, crash_point=crash_points)
    def apply_to_workspace(self, edits, identity, crash_point):
        opened = self.call(a.OpenWorkspace, crash_point, operation="workspace-open", projectID=self.id)[
            "workspace"
        ]
        self.workspace, request = self.edited(self.workspace or self.revisions[-1], edits, identity)
        guard = {"workspaceID": opened["workspaceID"], "expectedCommit": opened["currentCommit"]}
        assert self.call(a.ApplyToWorkspace, crash_point, **request, **guard)["ok"]

    @invariant()
    def every_tree_is_whole(self):
        [project] = self.projects.projects()
        history = self.projects.history(self.id)
        assert [revision.parent for revision in history] == [None, *(old.commit for old in history[:-1])]
        assert (project.revision, project.commit) == (len(self.revisions), history[-1].commit)
        stored = [(revision.commit, revision.content_digest) for revision in history]
        if project.workspace_id:
            workspace = self.projects.workspace(project.workspace_id)
            stored.append((workspace.current_commit, workspace.content_digest))
        for (commit, digest), files in zip(
            stored, filter(None, [*self.revisions, self.workspace]), strict=True
        ):
            tree = self.projects.tree(commit)
            assert (tree, digest) == (files | {MANIFEST: tree[MANIFEST]}, tree_digest(tree))
            described = Manifest.parse(tree[MANIFEST].data).finder_info
            assert described == {path: (file.type, file.creator, file.flags) for path, file in files.items()}


TestStore = StoreMachine.TestCase
TestStore.settings = settings(max_examples=40, stateful_step_count=10)
