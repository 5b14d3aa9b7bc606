"""`now_guest_files_download`. The file lands in the host's root, and the result says where."""

import shutil
import time
import uuid
import zlib
from pathlib import Path

from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import file_results as r
from macrig.now.host.files.browsing import stat
from macrig.now.host.files.tool_call import Errand, FilesFailure, share_path
from macrig.now.wire.connection import MAX_TRANSFER

# MacBinary adds a header, and pads each fork.
MAX_BYTES = MAX_TRANSFER - 3 * 128


class Downloads:
    """Files fetched from the guest. Like the NOW app's, they last only as long as this run of the host."""

    def __init__(self, root: Path) -> None:
        self._folder = root.absolute() / "downloads"
        shutil.rmtree(self._folder, ignore_errors=True)

    async def download(self, errand: Errand, request: a.StatFile) -> r.Downloaded:
        """Fetch a file as MacBinary. Left to choose, the guest drops the resource fork of a file that has
        both forks."""
        path = share_path(request.path)
        try:
            _require_downloadable(await stat(errand, request))
        except FilesFailure as failure:
            if failure.outcome != "scanLimit":  # A file far down a long folder can still be fetched.
                raise
        errand.wire_requests += 1
        began = time.monotonic()
        stream = await errand.session.link.get(path, timeout=errand.session.timeout)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        landing = self._folder / f"{uuid.uuid4()}.bin"
        landing.write_bytes(stream)
        return r.Downloaded(
            guest_path=path,
            host_path=str(landing),
            bytes=len(stream),
            container="macbinary",
            crc32=zlib.crc32(stream),
            elapsed_ms=round((time.monotonic() - began) * 1000),
        )


def _require_downloadable(entry: r.Entry) -> None:
    if entry.is_folder:
        problem = f"{entry.path!r} is a folder, and a download takes one file."
        raise FilesFailure("refused", "not-a-file", problem, family="download")
    if (size := (entry.data_bytes or 0) + (entry.resource_bytes or 0)) > MAX_BYTES:
        problem = f"{entry.path!r} has {size} bytes, and a download takes at most {MAX_BYTES}."
        raise FilesFailure("refused", "too-large", problem, family="download")
