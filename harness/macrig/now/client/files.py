"""A running guest's files, through NOW."""

import base64
import contextlib
import hashlib
import os
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import InputError, RigError
from macrig.base.request_errors import Refused
from macrig.base.steps import offscreen_step
from macrig.classic import macbinary
from macrig.classic.files import HAS_BUNDLE, MacFile
from macrig.disk.hfs.names import check_name
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.now.formats.content import Content, as_file
from macrig.ui.files import MAX_BYTES
from macrig.userfiles.classic_file import ClassicFile
from macrig.userfiles.notices import listed, tell
from macrig.userfiles.origins import origins_of_content, reading
from macrig.userfiles.reader import Reader
from macrig.userfiles.unwrapping import NO_TYPE

_CHUNK = 8192
_BUNDLE_REMEDY = (
    "so the Finder shows no icon and opens no documents with it. install= and attach= keep the bit."
)


class GuestFiles:
    """`now.files`: the files in the guest's shared folder. A path has colons between names, as in `Notes:Today`.

    What the guest will not do raises `Refused`. A change is never sent twice.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def root(self) -> str:
        """The full path of the shared folder, such as `Macintosh HD`."""
        if self._session.share_root is None:
            abilities = self._session.query("now_guest_files_capabilities")["value"]
            self._session.share_root = abilities.get("rootLabel", "").removesuffix(":")
        return self._session.share_root

    @offscreen_step
    def names(self, folder: str = "") -> list[str]:
        """Return the names of the files and folders in `folder`, by default the shared folder itself."""
        return [entry["name"] for entry in self._entries(folder)]

    @offscreen_step
    def stat(self, path: str) -> Json | None:
        """Return `isFolder`, `fileType`, `creator`, `dataBytes`, `resourceBytes` and more, or None if it is absent."""
        try:
            return dict(self._session.query("now_guest_files_stat", {"path": path})["value"])
        except Refused as refusal:
            if refusal.code == "now-files-not-found":
                return None
            if refusal.code != "now-files-scan-limit":
                raise
        # A host's own search gives up after a folder's first 128 items. Its listing goes on to the end.
        folder, _, name = unicodedata.normalize("NFC", path).rpartition(":")
        return next((entry for entry in self._entries(folder) if entry["name"].lower() == name.lower()), None)

    def _entries(self, folder: str) -> Iterator[Json]:
        page: Json = {"hasMore": True, "nextCursor": 1}
        while page["hasMore"]:
            page = self._session.query(
                "now_guest_files_list", {"path": folder, "cursor": page["nextCursor"]}
            )["value"]
            yield from page["entries"]

    @offscreen_step
    def make_folder(self, path: str) -> None:
        """Make a folder. Its parent must exist, and the folder must not."""
        self._session.call("now_guest_files_mutate", {"mutation": "mkdir", "path": path})

    @offscreen_step
    def trash(self, path: str) -> None:
        """Move a file or a folder to the Trash."""
        self._session.call("now_guest_files_mutate", {"mutation": "trash", "path": path})

    @offscreen_step
    def get(self, path: str) -> ClassicFile:
        """Return a file with both forks: `now.files.get("Note").data`. Raises `Refused` if there is no such file."""
        landed = self._session.query("now_guest_files_download", {"path": path})["value"]
        try:
            stream = Path(landed["hostPath"]).read_bytes()
        except OSError as error:
            raise RigError(
                f"the host left {path!r} at {landed['hostPath']}, which cannot be read here: {error.strerror}. "
                "Run the host on this computer, or read the file after vm.shut_down()."
            ) from None
        if len(stream) != landed["bytes"] or zlib.crc32(stream) != landed.get("crc32", zlib.crc32(stream)):
            raise RigError(f"{landed['hostPath']} is not the copy of {path!r} that the host described")
        with contextlib.suppress(OSError):
            Path(landed["hostPath"]).unlink()  # The NOW app runs out of names for them otherwise.
        if landed["container"] == "macbinary":
            return ClassicFile(*macbinary.decode(stream)[1].fields())
        # The NOW app lets the guest choose, which sends only the data fork of a file that has one.
        if (entry := self.stat(path)) is None:
            raise RigError(f"{path!r} left the guest as it was fetched, so its resource fork is unknown")
        if entry.get("resourceBytes"):
            raise RigError(
                f"this host fetched only the data fork of {path!r}. Use the built-in host, or read the file "
                "after vm.shut_down().",
                category=Category.FORK_DROPPED,
            )
        return ClassicFile(stream, b"", entry.get("fileType", NO_TYPE), entry.get("creator", NO_TYPE))

    @offscreen_step
    def put(self, path: str, content: Content | os.PathLike[str]) -> None:
        """Write a new file with both forks: `now.files.put("Letter", "Dear Sir")`. To replace one, `trash` it first.

        `content` is text, bytes, a `ClassicFile`, or the `Path` of a file, a folder or an archive's contents on this
        computer. If `path` ends in a colon, a `Path` goes into that folder under its own name.
        """
        path = unicodedata.normalize("NFC", path)
        if not isinstance(content, os.PathLike) and not path.rpartition(":")[2]:
            raise InputError(
                f"{path!r} is a folder, and this content has no name. Add one, or give a file as a Path."
            )
        if isinstance(content, os.PathLike):
            with reading(content) as origins:
                files, folders = _read(content, path)
        else:
            files, folders = {path: (file := as_file(path, content))}, []
            origins = origins_of_content(file, path)
        self._session.context.record("given", files=origins)
        for folder in folders:
            self._ensure_folder(folder)
        for place, file in files.items():
            self._upload(place, file)
        if bundled := [place for place, file in files.items() if file.flags & HAS_BUNDLE and file.resource]:
            tell([f"The wire drops the bundle bit of {listed(bundled)}, {_BUNDLE_REMEDY}"])

    def _ensure_folder(self, path: str) -> None:
        try:
            self.make_folder(path)
        except Refused as refusal:
            if refusal.code != "now-files-exists":
                raise

    def _upload(self, path: str, file: MacFile) -> None:
        stream = macbinary.encode(path.rpartition(":")[2], file)
        measured = {
            "bytes": len(stream),
            "sha256": hashlib.sha256(stream).hexdigest(),
            "container": "macbinary",
        }
        begun = self._session.call("now_guest_files_upload_begin", {"destinationPath": path, **measured})
        upload = {"uploadID": begun["value"]["uploadID"]}
        for offset in range(0, len(stream), _CHUNK):
            data = base64.b64encode(stream[offset : offset + _CHUNK]).decode()
            self._session.call("now_guest_files_upload_append", upload | {"offset": offset, "data": data})
        self._session.call("now_guest_files_upload_commit", upload, seconds=60 + len(stream) / 2048)


def _read(source: os.PathLike[str], to: str) -> tuple[dict[str, MacFile], list[str]]:
    """Return the files by their paths in the guest, and every folder that they need, each after its parent."""
    contents = Reader(MAX_BYTES).read(source)
    tell(contents.notes)
    files, folders = contents.placed(to)
    needed = {*folders, *(path.rpartition(":")[0] for path in files)}
    parents = {
        ":".join(path.split(":")[: n + 1]) for path in needed - {""} for n in range(path.count(":") + 1)
    }
    for path in (*files, *parents):  # Before anything is sent, so that a bad name leaves no half of a folder.
        check_name(path.rpartition(":")[2], path)
    return files, sorted(parents)
