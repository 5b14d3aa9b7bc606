"""A project in the host's store."""

import base64
import uuid
from collections.abc import Iterator, Mapping, Sequence, Sized

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.steps import offscreen_step, step
from macrig.classic.files import MacFile
from macrig.now.client.session import Session
from macrig.now.client.transport import Json, encode
from macrig.now.formats.ckproject import MANIFEST, Manifest
from macrig.now.formats.content import Content, as_file, data_fork
from macrig.now.formats.receipts import OpenReceipt
from macrig.now.projects.building import Candidate, Lineage
from macrig.now.projects.sources import listing, new_manifest
from macrig.userfiles.classic_file import ClassicFile

PROJECTS = "now_projects"
MAX_FORK_BYTES = 262_144
# A host takes a request of 64 KiB, and the changes are not all of it.
_BATCH_BYTES = 63_000


class Project:
    """A project's sources in the NOW host, from `now.create_project` or `now.import_project`.

    `project.stage().build().test()` builds it in the guest and launches the result. A project that was imported
    from the guest is edited in a workspace, and the guest's copy changes only at `Candidate.promote`.
    """

    def __init__(self, session: Session, project_id: str, correlation: str | None = None) -> None:
        self.id = project_id
        self._session = session
        self._correlation = correlation or str(uuid.uuid4())
        self._manifest = Manifest.parse(self._fork(MANIFEST, "data")[0], readers=("app",))
        self.name = self._manifest["name"]

    @classmethod
    def create(
        cls,
        session: Session,
        name: str,
        sources: Mapping[str, Content],
        actions: Sequence[str] | None,
        creator: str,
    ) -> "Project":
        """Make a project in the host. Tests use `now.create_project`, which calls this."""
        planned = new_manifest("0" * 32, name, session.toolchain, sources, actions, creator)
        first, *rest = _batches({path: as_file(path, content) for path, content in sources.items()})
        changes = [change for path, file in first.items() for change in _writes(path, file, exists=False)]
        request = {"operation": "create", "name": name, "toolchain": "guest-mpw", "changes": changes}
        result = session.mutate(PROJECTS, request, correlation := str(uuid.uuid4()))
        session.keep_receipt("create", result["project"], correlation, result)

        # A host writes a manifest with no creator and no test plan.
        project = cls(session, result["project"]["projectID"], correlation)
        later = dict.fromkeys(path for batch in rest for path in batch)
        project._apply(
            {}, listing(planned.replacing("id", project.id), later), "Describe the product and its test"
        )
        for batch in rest:
            project.edit(batch, "Add sources")
        return project

    @property
    @offscreen_step
    def revision(self) -> int:
        """The number of the latest revision, which grows with each change that the host has stored."""
        return int(self._status()["revision"])

    @property
    @offscreen_step
    def digest(self) -> str:
        """The SHA-256 of the files that `stage` would send: their paths, forks, types, creators and flags."""
        status = self._status()
        return str((self._open_workspace(status) or status)["contentDigest"])

    @property
    @offscreen_step
    def guest_state(self) -> str:
        """How the guest's copy compares: `notApplicable`, `verified`, `stale`, `dirtyOnGuest` or `divergent`."""
        return str(self._status()["guestState"])

    @offscreen_step
    def read(self, path: str) -> ClassicFile:
        """Return a file of the latest revision. Edits to an imported project are not there until they are promoted."""
        (data, found), (resource, _) = self._fork(path, "data"), self._fork(path, "resource")
        return ClassicFile(data, resource, found["finderType"], found["finderCreator"], found["finderFlags"])

    @offscreen_step
    def edit(self, files: Mapping[str, Content | None], message: str = "Edit") -> None:
        """Change several files at once, or none of them: `project.edit({"Main.c": text, "Old.c": None})`.

        Text or bytes replace only the data fork, a `ClassicFile` replaces the whole file, and None deletes it.
        Raises `InputError` if the change is larger than a host takes in one request, which is about 46 KiB.
        """
        self._correlation = str(uuid.uuid4())
        sources, manifest = dict(files), self._manifest
        if (written := sources.pop(MANIFEST, None)) is not None:
            manifest = Manifest.parse(
                data_fork(MANIFEST, written) if not isinstance(written, str) else written.encode()
            )
        known = self._manifest.finder_info
        whole = {
            path: None if content is None else as_file(path, content)
            for path, content in sources.items()
            if path not in known or content is None or isinstance(content, MacFile)
        }
        self._apply(sources, listing(manifest, whole), message)

    @offscreen_step
    def stage(self) -> Candidate:
        """Copy the project to a new folder in the guest, and return that copy to build. Other copies are unchanged."""
        status = self._status()
        workspace = self._open_workspace(status)
        source = {"workspaceID": workspace["workspaceID"]} if workspace else {}
        if "reserved-area" in self._session.features:
            source["projectsFolder"] = self._session.context.projects_folder
        report = self._session.do("stage", self._correlation, projectID=self.id, **source)
        [sent] = report.values("Project digest") or [report["Digest"]]
        if sent != (digest := (workspace or status)["contentDigest"]):
            message = f"the guest sealed digest {sent}, and the project has {digest}"
            raise GuestError(message, category=Category.IDENTITY_MISMATCH)
        candidate = self.candidate(report["Candidate"], report["Digest"])
        candidate.project_digest = digest
        return candidate

    def candidate(self, candidate_id: str, digest: str) -> Candidate:
        """Return a candidate that was staged earlier, given its `id` and `digest`."""
        product, creator = self._manifest["product"].rpartition("/")[2], self._manifest["creator"]
        return Candidate(
            Lineage(self._session, self.id, product, creator, self._correlation), candidate_id, digest
        )

    @step
    def open_in_ide(self) -> None:
        """Hand the guest's copy to CodeKitten. It returns only once CodeKitten has accepted this project."""
        opened = OpenReceipt.from_rows(self._session.do("open", self._correlation, projectID=self.id).rows)
        if opened.project_id != self.id:
            raise GuestError(
                f"CodeKitten opened {opened.project_id}, not {self.id}", category=Category.IDENTITY_MISMATCH
            )

    def _apply(self, files: Mapping[str, Content | None], manifest: Manifest, message: str) -> None:
        known = self._manifest.finder_info
        changes = [
            change for path, content in files.items() for change in _writes(path, content, path in known)
        ]
        if manifest != self._manifest:
            changes.insert(0, _write(MANIFEST, manifest.render()))
        if len(encode(changes)) > _BATCH_BYTES:
            raise InputError(f"a host takes about {_BATCH_BYTES * 3 // 4096} KiB in one edit. Split it.")
        status = self._status()
        if workspace := self._open_workspace(status):
            guard = {"workspaceID": workspace["workspaceID"], "expectedCommit": workspace["currentCommit"]}
        else:
            guard = {"projectID": self.id, "expectedRevision": status["revision"]}
        request = {"operation": "apply", "message": message, "changes": changes, **guard}
        result = self._session.mutate(PROJECTS, request, self._correlation)
        self._session.keep_receipt(
            "apply", result.get("workspace") or result["project"], self._correlation, result
        )
        self._manifest = manifest

    def _status(self) -> Json:
        return dict(self._session.query(PROJECTS, {"operation": "status", "projectID": self.id})["project"])

    def _open_workspace(self, status: Json) -> Json | None:
        if status["home"] != "guest":
            return None
        request = {"operation": "workspace-open", "projectID": self.id}
        return dict(self._session.mutate(PROJECTS, request, self._correlation)["workspace"])

    def _fork(self, path: str, fork: str) -> tuple[bytes, Json]:
        request = {"operation": "read", "projectID": self.id, "path": path, "fork": fork}
        result = self._session.query(PROJECTS, request | {"maximumBytes": MAX_FORK_BYTES})
        return base64.b64decode(result.get("contentsBase64", "")), result

    def __repr__(self) -> str:
        return f"<Project {self.name!r} {self.id}>"


def _write(path: str, data: bytes, **more: object) -> Json:
    return {"path": path, "action": "write", "contentsBase64": base64.b64encode(data).decode(), **more}


def _writes(path: str, content: Content | None, exists: bool) -> list[Json]:
    if content is None:
        return [{"path": path, "action": "delete"}]
    if exists and not isinstance(content, MacFile):
        return [_write(path, data_fork(path, content))]
    file = as_file(path, content)
    changes = [
        _write(path, file.data, finderType=file.type, finderCreator=file.creator, finderFlags=file.flags)
    ]
    if file.resource:
        changes.append(_write(path, file.resource, fork="resource"))
    elif exists:
        changes.append({"path": path, "action": "delete", "fork": "resource"})
    return changes


def too_large_for_a_request(sources: Mapping[str, Content]) -> list[str]:
    """The files that cannot be written to a host's store, which takes each in one request."""
    room = _room(sources)
    return [
        path for path, content in sources.items() if len(encode(_writes(path, content, exists=False))) > room
    ]


def _room(files: Sized) -> int:
    return _BATCH_BYTES - 2000 - 200 * len(files)


def _batches(files: Mapping[str, MacFile]) -> Iterator[dict[str, MacFile]]:
    """Split the files into as few requests as will hold them, with room left for the manifest."""
    room = _room(files)
    batch: dict[str, MacFile] = {}
    used = 0
    for path, file in files.items():
        size = len(encode(_writes(path, file, exists=False)))
        if used + size > room or len(batch) == 60:
            yield batch
            batch, used = {}, 0
        batch[path] = file
        used += size
    yield batch
