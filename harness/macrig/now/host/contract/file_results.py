"""Results of the `now_guest_files_*` tools."""

from typing import Generic, Literal, TypeVar

from macrig.now.host.contract.base import Model, Problem, Result

Outcome = Literal[
    "success", "staleSession", "notFound", "scanLimit", "refused", "expired", "conflict", "failed"
]
V = TypeVar("V", bound=Model)


class Receipt(Model):
    command_id: str
    session_id: str
    policy_version: int = 1
    operation: str
    started_at: str
    completed_at: str
    outcome: Outcome
    wire_request_count: int
    affected_paths: list[str]


class Failure(Model):
    code: str
    message: str


class FilesAnswer(Result, Generic[V]):
    host_available: Literal[True] = True
    receipt: Receipt
    value: V | None = None
    failure: Failure | None = None


class FilesUnavailable(Result):
    host_available: Literal[False] = False
    unavailable: Problem


class Capabilities(Model):
    guest_root: str
    root_label: str | None = None
    available_commands: list[str]
    deferred_commands: list[str]
    maximum_page_entries: int
    maximum_stat_pages: int
    maximum_path_bytes: int
    maximum_segment_bytes: int
    transfer_lane_state: Literal["busy", "unknown"]
    observed_at: str


class Entry(Model):
    path: str
    name: str
    is_folder: bool
    file_type: str | None = None
    creator: str | None = None
    data_bytes: int | None = None
    resource_bytes: int | None = None
    modified: int | None = None


class Listing(Model):
    path: str
    entries: list[Entry]
    has_more: bool
    next_cursor: int | None = None
    root_label: str | None = None
    observed_at: str


class Changed(Model):
    mutation: str
    path: str | None = None
    trashed_as: str | None = None
    observed_at: str


class UploadStage(Model):
    upload_id: str
    destination_path: str
    expected_bytes: int
    received_bytes: int
    maximum_chunk_bytes: int
    expires_at: str
    host_available_bytes_at_start: int
    host_reserved_bytes: int
    sealed: bool


class Uploaded(Model):
    upload_id: str
    destination_path: str
    container: str
    sha256: str
    total_bytes: int
    accepted_offset: int
    receiver_confirmed_bytes: int
    elapsed_ms: int
    average_bytes_per_second: int
    stalled_state: Literal["unknown"] = "unknown"
    progress_evidence: Literal["guest-progress", "file-done-only"]
    finalization: str
    destination_acknowledged: Literal[True] = True
    integrity: str
    host_staging_cleanup: Literal["removed"] = "removed"
    guest_cleanup: str
    guest_free_bytes_before: int | None = None
    guest_reserved_bytes: int | None = None
    guest_staging: str | None = None


class Downloaded(Model):
    guest_path: str
    host_path: str
    bytes: int
    container: Literal["data", "macbinary"]
    crc32: int
    elapsed_ms: int
