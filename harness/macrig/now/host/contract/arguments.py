"""Tool arguments: one closed model for each thing that a tool can be asked to do."""

import base64
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from macrig.now.host.contract.base import Model


def _check_base64(text: str) -> str:
    try:
        base64.b64decode(text, validate=True)
    except ValueError:
        raise ValueError("must be base64, padded and without line breaks") from None
    return text


UUID = "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_UuidText = Annotated[str, Field(pattern=f"^{UUID}$", json_schema_extra={"format": "uuid"})]
AttemptID = Annotated[_UuidText, AfterValidator(str.lower)]
UploadID = Annotated[_UuidText, AfterValidator(str.upper)]
ProjectID = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
WorkspaceID = Annotated[str, Field(pattern="^workspace-[0-9a-f]{16}$")]
CandidateID = Annotated[str, Field(pattern="^candidate-[0-9a-f]{16}$")]
ProductRef = Annotated[str, Field(pattern="^product-[0-9a-f]{16}$")]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
FinderCode = Annotated[str, Field(pattern="^[ -~]{4}$")]
ProjectPath = Annotated[str, Field(max_length=1024)]
SharePath = Annotated[str, Field(max_length=223)]
ItemPath = Annotated[str, Field(min_length=1, max_length=223)]
Positive = Annotated[int, Field(ge=1)]
Count = Annotated[int, Field(ge=0)]
Short = Annotated[str, Field(min_length=1, max_length=128)]
Sentence = Annotated[str, Field(min_length=1, max_length=256)]
TimeoutMs = Annotated[int, Field(ge=1, le=15_000)]
Fork = Literal["data", "resource"]


class Addressed(Model):
    guest: Short | None = None


class Expectations(Model):
    """What a client says that it was written for, in `_meta`."""

    companion_protocol: int | None = None
    projection_catalog_version: int | None = None
    schema_revisions: list[Short] | None = None
    client: Sentence | None = None


class OnProcess(Addressed):
    reference: Annotated[str, Field(pattern=f"^now-process-{UUID}$")]


# now_projects


class Change(Model):
    path: ProjectPath
    action: Literal["write", "delete"]
    fork: Fork = "data"
    contents_base64: Annotated[str, Field(max_length=349_528), AfterValidator(_check_base64)] | None = None
    expected_digest: Digest | None = None
    finder_type: FinderCode | None = None
    finder_creator: FinderCode | None = None
    finder_flags: Annotated[int, Field(ge=0, le=0xFFFF)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.action == "write") != (self.contents_base64 is not None):
            raise ValueError("a write needs contentsBase64, and a delete must not have it")
        if len({value is None for value in (self.finder_type, self.finder_creator, self.finder_flags)}) > 1:
            raise ValueError("finderType, finderCreator and finderFlags go together")
        return self


Changes = Annotated[list[Change], Field(min_length=1, max_length=128)]


class Mutation(Model):
    operation: str
    attempt_id: AttemptID


class ListProjects(Model):
    operation: Literal["list"]


class CreateProject(Mutation):
    operation: Literal["create"]
    name: Annotated[str, Field(min_length=1, max_length=64)]
    changes: Changes
    home: Literal["host", "guest"] = "host"
    toolchain: Literal["guest-mpw", "host-retro68"] | None = None


class ProjectStatus(Model):
    operation: Literal["status"]
    project_id: ProjectID


class ReadFile(Model):
    operation: Literal["read"]
    project_id: ProjectID
    path: ProjectPath
    fork: Fork = "data"
    maximum_bytes: Annotated[int, Field(ge=1, le=262_144)] = 65_536


class ApplyToProject(Mutation):
    operation: Literal["apply"]
    project_id: ProjectID
    expected_revision: Count
    message: Sentence
    changes: Changes


class ApplyToWorkspace(Mutation):
    operation: Literal["apply"]
    workspace_id: WorkspaceID
    expected_commit: Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
    message: Sentence
    changes: Changes


class History(Model):
    operation: Literal["history"]
    project_id: ProjectID


class OpenWorkspace(Mutation):
    operation: Literal["workspace-open"]
    project_id: ProjectID


class ResumeWorkspace(Model):
    operation: Literal["workspace-resume"]
    workspace_id: WorkspaceID


class DiscardWorkspace(Mutation):
    operation: Literal["workspace-discard"]
    workspace_id: WorkspaceID


# now_development


class GuestMutation(Mutation, Addressed):
    pass


class GuestQuery(Addressed):
    # The app tolerates an attempt ID on a query, so its clients may send one.
    attempt_id: AttemptID | None = None


class Catalog(GuestQuery):
    operation: Literal["catalog"]
    cursor: Count | None = None


class LoopStatus(GuestQuery):
    operation: Literal["loop-status"]


class AttemptStatus(Addressed):
    operation: Literal["attempt-status"]
    attempt_id: AttemptID


class Import(GuestMutation):
    operation: Literal["import"]
    project_id: ProjectID


class Stage(GuestMutation):
    operation: Literal["stage"]
    project_id: ProjectID
    projects_folder: ItemPath | None = None
    workspace_id: WorkspaceID | None = None


class StageStatus(GuestQuery):
    operation: Literal["stage-status"]
    candidate_id: CandidateID


class StageDiscard(GuestMutation):
    operation: Literal["stage-discard"]
    candidate_id: CandidateID


class Promote(GuestMutation):
    operation: Literal["promote"]
    candidate_id: CandidateID


class BuildProject(GuestMutation):
    operation: Literal["build-start"]
    project_id: ProjectID


class BuildCandidate(GuestMutation):
    operation: Literal["build-start"]
    candidate_id: CandidateID


class BuildStatus(GuestQuery):
    operation: Literal["build-status"]


class BuildCancel(GuestMutation):
    operation: Literal["build-cancel"]


class RunProduct(GuestMutation):
    operation: Literal["run"]
    product_ref: ProductRef


class TestProduct(GuestMutation):
    operation: Literal["test"]
    product_ref: ProductRef


class OpenProject(GuestMutation):
    operation: Literal["open"]
    project_id: ProjectID


# now_semantic_ui_*. The gestures are in gestures.py.


class Find(Addressed):
    query: Short


class Wait(Addressed):
    after_snapshot_id: Positive
    timeout_ms: TimeoutMs = 5000


class WaitForSettlement(Addressed):
    operation_id: Short
    timeout_ms: TimeoutMs = 5000


# now_guest_files_*


class ListFiles(Addressed):
    path: SharePath = ""
    cursor: Positive = 1


class StatFile(Addressed):
    path: ItemPath


class MakeFolder(Addressed):
    mutation: Literal["mkdir"]
    path: ItemPath


class TrashItem(Addressed):
    mutation: Literal["trash"]
    path: ItemPath


class MoveItem(Addressed):
    mutation: Literal["move"]
    path: ItemPath
    to_path: ItemPath


class RestoreItem(Addressed):
    mutation: Literal["restore"]
    path: ItemPath
    trashed_as: Annotated[str, Field(min_length=1, max_length=31)]


class BeginUpload(Addressed):
    destination_path: SharePath
    bytes: Annotated[int, Field(ge=0, le=2**31 - 1)]
    sha256: Digest
    container: Literal["data", "macbinary"]
    file_type: Annotated[str, Field(min_length=4, max_length=4)] | None = None
    creator: Annotated[str, Field(min_length=4, max_length=4)] | None = None
    modified: Count | None = None


class AppendUpload(Addressed):
    upload_id: UploadID
    offset: Count
    data: Annotated[str, Field(max_length=11_000), AfterValidator(_check_base64)]


class CommitUpload(Addressed):
    upload_id: UploadID
