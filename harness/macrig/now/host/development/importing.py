"""Import: a verified copy of a project that lives on the guest. The guest is only read."""

import re

from macrig.base.errors import InputError
from macrig.base.request_errors import Refused
from macrig.classic import macbinary
from macrig.classic.files import MacFile, Tree
from macrig.now.formats.ckproject import MANIFEST, FinderInfo
from macrig.now.formats.digests import sha256, tree_digest
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract.results import Completed
from macrig.now.host.development.operation import PROJECT, Work
from macrig.now.host.development.staging import MAX_FILES
from macrig.now.host.projects.edits import check_path, read_manifest
from macrig.now.host.refusal import Refusal

_FILE_ROW = re.compile(r"(?s)(.+)\|[0-9a-f]{64}\|[0-9a-f]{64}\|[0-9]+\|.{4}\|.{4}\|[0-9a-f]{4}")


def _refusal(code: str, message: str) -> Refusal:
    return Refusal(f"now-development-{code}", message, "answered")


def _changed(detail: str) -> Refusal:
    return _refusal("project-changed", f"The project changed on the guest during the import: {detail}.")


async def import_project(work: Work, request: a.Import) -> None:
    found = await _by_manifest(work, request.project_id)
    digest, tree = found or await _by_inventory(work, request.project_id)
    _check_manifest(tree, request.project_id)

    def record() -> Completed:
        project = work.projects.record_guest_tree(request.project_id, tree, "Import from the guest")
        facts = {
            "Project": project.project_id,
            "State": "verified guest snapshot",
            "Revision": project.revision,
            "Digest": digest,
        }
        return work.report(PROJECT, facts.items())

    work.settle(record)


async def _by_manifest(work: Work, project_id: str) -> tuple[str, Tree] | None:
    """Fetch the files that the manifest names. Return None unless they add up to the guest's digest.

    The guest lists two files a page and hashes the whole tree for each page, so listing takes quadratic time.
    """
    page = await work.session.command(PROJECT, {"projectID": project_id, "cursor": 0})
    try:
        tree = {MANIFEST: await _get(work, project_id, MANIFEST)}
        for path in list(read_manifest(tree).finder_info)[: MAX_FILES - 1]:
            tree[path] = await _get(work, project_id, path)
    except Refusal:
        return None
    digest = tree_digest(tree)
    return (digest, tree) if digest == page.get("Digest") else None


async def _by_inventory(work: Work, project_id: str) -> tuple[str, Tree]:
    """Fetch the files that the guest lists. This is slower than `_by_manifest`, but can say which file is wrong."""
    digest, rows = await _inventory(work, project_id)
    tree = dict([await _fetch(work, project_id, row) for row in rows])
    if tree_digest(tree) != digest:
        raise _changed(f"its files do not add up to digest {digest}")
    return digest, tree


async def _inventory(work: Work, project_id: str) -> tuple[str | None, list[str]]:
    rows: list[str] = []
    digests = set()
    cursor = 0
    while True:
        page = await work.session.command(PROJECT, {"projectID": project_id, "cursor": cursor})
        rows += [value for label, value in page.rows if label == "File"]
        digests.add(page.get("Digest"))
        if len(digests) > 1:
            raise _changed("its digest differs between two pages")
        following = page.get("Next") or ""
        if following == "-1":
            return digests.pop(), rows
        if not following.isdecimal() or not cursor < int(following) <= MAX_FILES:
            raise _refusal("project-invalid", f"The guest's file list does not end within {MAX_FILES} files.")
        cursor = int(following)


async def _fetch(work: Work, project_id: str, row: str) -> tuple[str, MacFile]:
    if not (match := _FILE_ROW.fullmatch(row)):
        raise _refusal("project-invalid", f"The guest lists {row[:80]!r}, which is not a file.")
    path = match[1]
    file = await _get(work, project_id, path)
    measured = path, sha256(file.data), sha256(file.resource), len(file.resource), file.type, file.creator
    if row != "|".join(map(str, (*measured, f"{file.flags:04x}"))):
        raise _changed(f"{path!r} is not the file that was listed")
    return path, file


async def _get(work: Work, project_id: str, path: str) -> MacFile:
    if not path.isascii():
        raise _refusal("project-invalid", f"The path {path[:80]!r} is not ASCII. Rename that file.")
    try:
        check_path(path)
        stream = await work.session.link.get(path, project=project_id, timeout=work.session.timeout)
        return macbinary.decode(stream)[1]
    except (Refusal, Refused, InputError) as error:
        raise _refusal("import-failed", f"{path!r} could not be read: {error}") from None


def _check_manifest(tree: Tree, project_id: str) -> None:
    try:
        manifest = read_manifest(tree)
    except Refusal as error:
        raise _refusal("project-invalid", error.message) from None
    if manifest["id"] != project_id:
        raise _refusal("project-invalid", f"{MANIFEST} has the id {manifest['id']}, not {project_id}.")
    described = manifest.finder_info
    for path, file in tree.items():
        if path != MANIFEST and described.get(path) != FinderInfo.of(file):
            record = f"file-info={file.type}|{file.creator}|{file.flags:04x}|{path}"
            raise _refusal("project-invalid", f"{MANIFEST} needs a file record for {path!r}, and {record!r}.")
