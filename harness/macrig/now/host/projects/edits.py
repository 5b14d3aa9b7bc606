"""A batch of changes applied to a tree, in memory, so that a refused batch leaves no trace."""

import base64
from collections.abc import Sequence
from dataclasses import replace

from macrig.base.errors import InputError
from macrig.classic.files import MacFile, Tree
from macrig.now.formats.ckproject import MANIFEST, FinderInfo, Manifest, manifest_file
from macrig.now.formats.ckproject_rules import APP, path_problem
from macrig.now.formats.digests import sha256
from macrig.now.host.contract.arguments import Change
from macrig.now.host.refusal import Refusal

NO_IDENTITY = MacFile(b"", type="????", creator="????")


def failed(message: str) -> Refusal:
    return Refusal("now-projects-failed", message)


def check_path(path: str) -> None:
    problem = path_problem(path)
    if any(letter < " " for letter in path):
        problem = "has a control character"
    elif path.split("/")[0] == "Build":
        problem = "is under Build, which is for what the guest makes"
    if problem:
        # The path is not repeated: an absolute one would put a private name into logs and reports.
        raise Refusal("now-projects-path-refused", f"A path {problem}.")


def read_manifest(tree: Tree) -> Manifest:
    """Parse the manifest by the NOW app's rules only. The guest applies its own when it builds."""
    if MANIFEST not in tree:
        raise failed(f"A project needs its {MANIFEST}.")
    try:
        return Manifest.parse(tree[MANIFEST].data, APP)
    except InputError as error:
        raise failed(str(error)) from None


def apply_changes(tree: Tree, changes: Sequence[Change]) -> Tree:
    """Return the changed tree, in which the manifest's `file-info` records agree with the files' Finder info."""
    files, identities = _apply_to_forks(tree, changes)
    manifest = read_manifest(files)
    if manifest["id"] != read_manifest(tree)["id"]:
        raise failed(f"The id in {MANIFEST} cannot change.")
    if identities.pop(MANIFEST, FinderInfo.of(files[MANIFEST])) != FinderInfo.of(files[MANIFEST]):
        raise failed(f"The Finder identity of {MANIFEST} cannot change.")
    if identities:
        files[MANIFEST] = replace(files[MANIFEST], data=manifest.with_finder_info(identities).render())
    return _identified(files)


def new_tree(project_id: str, name: str, pin: str, changes: Sequence[Change]) -> Tree:
    """The files of a new project, with a manifest written for them."""
    if any(change.action != "write" or change.path == MANIFEST for change in changes):
        raise failed(f"A new project takes only writes, and the host writes its {MANIFEST}.")
    files, identities = _apply_to_forks({}, changes)
    if lacking := [path for path in files if path not in identities]:
        raise failed(f"{lacking[0]!r} needs finderType, finderCreator and finderFlags.")
    records = {
        "id": project_id,
        "name": name,
        "target": "application",
        "configuration": "debug",
        "toolchain": pin,
        "product": "Build/Product",
        "type": "APPL",
        "creator": "????",
        "architecture": "powerpc",
    }
    manifest = Manifest(tuple(records.items())).replacing("file", *files).with_finder_info(identities)
    try:
        files[MANIFEST] = manifest_file(manifest.replacing("build-action", *_default_actions(files)).render())
    except InputError as error:
        raise failed(str(error)) from None
    return _identified(files)


def _default_actions(files: Tree) -> list[str]:
    sources = [path for path in files if path.endswith(".c")]
    if len(sources) != 1:
        return []
    compiled = f"Build/{sources[0].rpartition('/')[2]}.o"
    resources = (f"rez|{path}|Build/Product" for path in files if path.endswith(".r"))
    return [f"compile|{sources[0]}|{compiled}", f"link|{compiled}|Build/Product", *resources]


def _identified(files: Tree) -> Tree:
    declared = read_manifest(files).finder_info
    return {
        path: replace(file, **declared[path]._asdict()) if path in declared and path != MANIFEST else file
        for path, file in files.items()
    }


def _apply_to_forks(
    tree: Tree, changes: Sequence[Change]
) -> tuple[dict[str, MacFile], dict[str, FinderInfo]]:
    files = dict(tree)
    identities: dict[str, FinderInfo] = {}
    touched = set()
    for change in changes:
        path = change.path
        check_path(path)
        if (path, change.fork) in touched:
            raise failed(f"The {change.fork} fork of {path!r} appears twice in one batch.")
        touched.add((path, change.fork))
        _apply_to_fork(files, change)
        if change.finder_type and change.finder_creator and path in files:
            info = FinderInfo(change.finder_type, change.finder_creator, change.finder_flags or 0)
            if identities.setdefault(path, info) != info:
                raise failed(f"The two forks of {path!r} were given different Finder fields.")
    folders = {path[:at] for path in files for at, letter in enumerate(path) if letter == "/"}
    if clashes := sorted(folders & files.keys()):
        raise Refusal("now-projects-path-refused", f"{clashes[0]!r} would be both a file and a folder.")
    return files, {path: info for path, info in identities.items() if path in files}


def _apply_to_fork(files: dict[str, MacFile], change: Change) -> None:
    path, old = change.path, files.get(change.path)
    if change.expected_digest:
        actual = old and sha256(old.data if change.fork == "data" else old.resource)
        if actual != change.expected_digest:
            problem = (
                f"The {change.fork} fork of {path!r} is {actual or 'missing'}, not {change.expected_digest}."
            )
            raise Refusal("now-projects-digest-conflict", problem)
    if old is None and (change.action, change.fork) != ("write", "data"):
        raise failed(f"{path!r} does not exist. A file begins with a write of its data fork.")
    contents = base64.b64decode(change.contents_base64 or "")
    if change.fork == "resource":
        files[path] = replace(files[path], resource=contents)
    elif change.action == "write":
        files[path] = replace(old or NO_IDENTITY, data=contents)
    else:
        del files[path]
