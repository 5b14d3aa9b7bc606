"""`now_guest_files_upload_*`. Bytes gather in memory, and reach the guest only whole and verified."""

import base64
import re
import time
import uuid
from dataclasses import dataclass, field

from macrig.base.errors import InputError
from macrig.base.request_errors import Refused
from macrig.classic import macbinary
from macrig.now.formats.digests import sha256
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import file_results as r
from macrig.now.host.contract.base import timestamp
from macrig.now.host.files.tool_call import Errand, FilesFailure, share_path
from macrig.now.wire.connection import MAX_TRANSFER
from macrig.now.wire.messages import CHUNK, optional


@dataclass
class _Upload:
    id: str
    request: a.BeginUpload
    path: str
    session_id: str
    expires: float
    room_at_start: int
    received: bytearray = field(default_factory=bytearray)
    committed: bool = False

    def stage(self) -> r.UploadStage:
        return r.UploadStage(
            upload_id=self.id,
            destination_path=self.path,
            expected_bytes=self.request.bytes,
            received_bytes=len(self.received),
            maximum_chunk_bytes=CHUNK,
            expires_at=timestamp(self.expires),
            host_available_bytes_at_start=self.room_at_start,
            host_reserved_bytes=self.request.bytes,
            sealed=False,
        )


class Uploads:
    def __init__(self, lifetime: float) -> None:
        self._lifetime = lifetime
        self._uploads: dict[str, _Upload] = {}

    async def begin(self, errand: Errand, request: a.BeginUpload) -> r.UploadStage:
        path = share_path(request.destination_path)
        if not path:
            raise FilesFailure("refused", "path-invalid", "The destination needs a file name.")
        _check_metadata(request)
        now = time.time()
        self._uploads = {key: upload for key, upload in self._uploads.items() if upload.expires > now}
        room = MAX_TRANSFER - sum(
            upload.request.bytes for upload in self._uploads.values() if not upload.committed
        )
        if request.bytes > room:
            problem = f"Open uploads may total {MAX_TRANSFER} bytes, of which {room} are left."
            raise FilesFailure("refused", "insufficient-host-space", problem)
        upload = _Upload(
            str(uuid.uuid4()).upper(), request, path, errand.session.id, now + self._lifetime, room
        )
        self._uploads[upload.id] = upload
        return upload.stage()

    async def append(self, errand: Errand, request: a.AppendUpload) -> r.UploadStage:
        upload, chunk = self._open(errand, request.upload_id), base64.b64decode(request.data)
        if request.offset != len(upload.received):
            raise FilesFailure(
                "conflict", "upload-offset-conflict", f"The next offset is {len(upload.received)}."
            )
        if not 0 < len(chunk) <= min(CHUNK, upload.request.bytes - request.offset):
            problem = (
                f"A chunk has 1 to {CHUNK} bytes, and must not pass the declared {upload.request.bytes}."
            )
            raise FilesFailure("refused", "upload-overflow", problem)
        upload.received += chunk
        return upload.stage()

    async def commit(self, errand: Errand, request: a.CommitUpload) -> r.Uploaded:
        upload = self._open(errand, request.upload_id)
        declared, stream = upload.request, bytes(upload.received)
        if len(stream) != declared.bytes:
            raise FilesFailure(
                "refused", "upload-incomplete", f"{len(stream)} of {declared.bytes} bytes have arrived."
            )
        upload.committed = True
        upload.received.clear()
        _check_contents(declared, stream)
        folder, _, name = upload.path.rpartition(":")
        options = {"fileType": declared.file_type, "creator": declared.creator, "modified": declared.modified}
        errand.wire_requests, errand.affected = 1, [upload.path]
        began = time.monotonic()
        try:
            put = await errand.session.link.put(
                folder,
                name,
                stream,
                container=declared.container,
                options=options,
                timeout=errand.session.timeout,
            )
        except Refused as error:
            if error.code != "exists":
                raise
            raise FilesFailure(
                "conflict", "destination-exists", "That name is taken. Trash it first."
            ) from None
        elapsed = time.monotonic() - began
        return r.Uploaded(
            upload_id=upload.id,
            destination_path=upload.path,
            container=declared.container,
            sha256=declared.sha256,
            total_bytes=len(stream),
            accepted_offset=0,
            receiver_confirmed_bytes=optional(put.done, "received", int) or 0,
            elapsed_ms=round(elapsed * 1000),
            average_bytes_per_second=round(len(stream) / elapsed),
            progress_evidence="guest-progress" if put.progress_reports else "file-done-only",
            finalization=optional(put.done, "finalization", str) or "unknown",
            integrity="guest-crc32-confirmed" if "crc32" in put.done else "unconfirmed",
            guest_cleanup=optional(put.done, "cleanup", str) or "unknown",
            guest_free_bytes_before=optional(put.accept, "freeBytes", int),
            guest_reserved_bytes=optional(put.accept, "reservedBytes", int),
            guest_staging=optional(put.accept, "staging", str),
        )

    def _open(self, errand: Errand, upload_id: str) -> _Upload:
        upload = self._uploads.get(upload_id)
        if upload is None or upload.expires <= time.time():
            raise FilesFailure(
                "expired", "upload-expired", "That upload is unknown or has expired. Begin again."
            )
        if upload.committed:
            raise FilesFailure("conflict", "upload-replayed", "That upload was already committed.")
        if upload.session_id != errand.session.id:
            raise FilesFailure(
                "staleSession", "", "That upload began in an earlier guest session. Begin again."
            )
        return upload


def _check_metadata(request: a.BeginUpload) -> None:
    codes = [code for code in (request.file_type, request.creator) if code is not None]
    if codes and request.container == "macbinary":
        problem = "MacBinary carries its own type and creator. Leave out fileType and creator."
    elif not all(re.fullmatch(r"[ !#-\[\]-~]{4}", code) for code in codes):
        problem = "fileType and creator must be printable ASCII, with no quotation mark or backslash."
    elif (request.modified or 0) >= 2**32:
        problem = "modified is in seconds since 1904, and must fit in 32 bits."
    else:
        return
    raise FilesFailure("refused", "metadata-invalid", problem)


def _check_contents(declared: a.BeginUpload, stream: bytes) -> None:
    if sha256(stream) != declared.sha256:
        raise FilesFailure(
            "failed", "integrity-failed", f"The bytes that arrived have SHA-256 {sha256(stream)}."
        )
    if declared.container == "macbinary":
        try:
            macbinary.decode(stream)
        except InputError as error:
            raise FilesFailure("refused", "container-invalid", str(error)) from None
