"""Results of the machine, process, project and development tools."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field

from macrig.now.host.contract.base import Model, Problem, Result, timestamp


class Compatibility(Model):
    host_build: str
    companion_protocol: int
    projection_catalog_version: int
    projection_catalog_digest: str
    schema_revisions: list[str]
    features: list[str]


class GuestReference(Model):
    id: str
    session_id: str
    name: str
    reported_name: str | None = None
    id_is_auto_assigned: bool
    id_is_anchored: bool


class GuestHealth(Model):
    reference: GuestReference
    name: str
    version: str
    build: str | None = None
    agent_access: str
    operating_system: str | None = None
    machine_model: str | None = None
    connected_at: str
    last_traffic: str
    quiet_for: float
    pings_answered: int
    frames_received: int


class Issue(Model):
    code: str
    severity: Literal["warning", "error"]
    message: str
    process_ids: list[int]


class Health(Model):
    state: Literal["listening", "connected"]
    observed_at: str
    listening_port: int
    session_id: str | None = None
    guest: GuestHealth | None = None
    roster: list[GuestReference]
    issues: list[Issue]
    compatibility: Compatibility


class Machines(Result):
    available: Literal[True] = True
    health: Health


class Process(Model):
    reference: str | None = None
    name: str
    kind: str
    code: str | None = None
    creator: str | None = None
    size_kb: int | None = Field(default=None, serialization_alias="sizeKB", validation_alias="sizeKB")
    front: bool
    serial: list[int] | None = None


class ProcessSnapshot(Model):
    session_id: str
    guest: GuestReference
    observed_at: str
    freshness: Literal["pointInTime"] = "pointInTime"
    reference_authority: Literal["cooperativeQuit"] = "cooperativeQuit"
    processes: list[Process]


class Processes(Result):
    available: Literal[True] = True
    snapshot: ProcessSnapshot


class QuitReceipt(Model):
    session_id: str
    snapshot_observed_at: str
    revalidated_at: str
    acknowledged_at: str
    process: Process
    guest_message: str


class Quit(Result):
    outcome: Literal["requestSent", "stale", "notFound", "refused", "unavailable"]
    request_sent: QuitReceipt | None = None
    stale: Problem | None = None
    not_found: Problem | None = None
    refused: Problem | None = None
    unavailable: Problem | None = None


class AttemptResult(Result):
    attempt_id: str | None = None
    replayed: bool | None = None


Home = Literal["host", "guest"]
GuestState = Literal["notApplicable", "verified", "stale", "dirtyOnGuest", "divergent"]


class Project(Model):
    project_id: str
    name: str
    home: Home
    revision: int
    commit: str
    content_digest: str
    guest_state: GuestState
    workspace_id: str | None = None


class Revision(Model):
    revision: int
    commit: str
    parent: str | None = None
    content_digest: str
    message: str
    committed_at: str


class Workspace(Model):
    workspace_id: str
    project_id: str
    base_revision: int
    base_guest_digest: str | None = None
    current_commit: str
    content_digest: str
    lifecycle: Literal["active", "promoted", "discarded"]


class ProjectsDone(AttemptResult):
    ok: Literal[True] = True
    projects: list[Project] | None = None
    project: Project | None = None
    revision: Revision | None = None
    history: list[Revision] | None = None
    workspace: Workspace | None = None
    contents_base64: str | None = None
    fork: Literal["data", "resource"] | None = None
    finder_type: str | None = None
    finder_creator: str | None = None
    finder_flags: int | None = None


class ProjectsFailed(AttemptResult):
    ok: Literal[False] = False
    failure: Problem


class Row(Model):
    label: str
    value: str


class Group(Model):
    name: str
    rows: list[Row]

    @classmethod
    def of(cls, name: str, rows: Iterable[tuple[str, object]]) -> Self:
        """Rows whose value is None are left out."""
        return cls(
            name=name, rows=[Row(label=label, value=str(value)) for label, value in rows if value is not None]
        )


class Report(Model):
    verb: str
    groups: list[Group]
    note: str | None = None
    observed_at: str


class Identity(Model):
    """Who produced a receipt."""

    host_build: str
    companion_protocol: int
    machine: str | None = None
    guest_build: str | None = None
    guest_session: str | None = None


class Completed(AttemptResult):
    outcome: Literal["completed"] = "completed"
    completed: Report
    identity: Identity

    @classmethod
    def of(cls, identity: Identity, verb: str, *groups: Group, note: str | None = None) -> Self:
        report = Report(verb=verb, groups=list(groups), note=note, observed_at=timestamp())
        return cls(completed=report, identity=identity)


class DevelopmentRefused(AttemptResult):
    outcome: Literal["refused"] = "refused"
    refused: Problem


class DevelopmentUnavailable(AttemptResult):
    outcome: Literal["unavailable"] = "unavailable"
    unavailable: Problem
