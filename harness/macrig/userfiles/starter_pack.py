"""Starter packs: a folder with a manifest, the toolchain that it describes, and other files for the Mac."""

import hashlib
import json
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import InputError, MacrigError
from macrig.base.toml_tables import read_text
from macrig.classic.names import composed
from macrig.userfiles.pack_manifest import manifest_problems
from macrig.userfiles.packing import pack_folder

VOLUME_NAME = "Starter Pack"
_MANIFEST_ENDINGS = ("starter-pack.manifest.json", "starter pack.manifest.json")


class PackRefused(MacrigError):
    category = Category.PACK_REFUSED

    def __init__(self, manifest: Path, problems: list[str]) -> None:
        super().__init__(f"{manifest} is refused: {'; '.join(problems)}")
        self.manifest, self.problems = manifest, problems


@dataclass(frozen=True)
class PackFacts:
    id: str
    version: str
    manifest: Path
    manifest_digest: str
    """The SHA-256 of the manifest file's bytes."""
    artifact_digest: str
    restrictions: tuple[str, ...]
    """A sentence for each component whose licence is not known to allow passing it on."""
    notes: tuple[str, ...] = ()
    """Notes on files that were left out or changed when the pack was built."""


def check_pack(folder: Path) -> PackFacts:
    """Check a starter pack. Raises `PackRefused` with every problem, or `InputError` if it has no readable manifest."""
    try:
        path = _find_manifest(folder)
        manifest = _read_json(path)
        problems = manifest_problems(manifest)
        if isinstance(manifest, dict) and isinstance(manifest.get("artifact"), str):
            problems += _artifact_problems(manifest, folder)
        if problems:
            raise PackRefused(path, problems)
        digest = _sha256(path)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or folder}: {error.strerror}") from None
    restrictions = tuple(
        f"{part['id']} ({part['license']['name']}): redistribution is {part['license']['redistribution']}"
        for part in manifest["components"]
        if part["license"]["redistribution"] != "allowed"
    )
    return PackFacts(
        manifest["id"], manifest["version"], path, digest, manifest["artifactSHA256"], restrictions
    )


def build_pack(folder: Path, image: Path, *, free: int = 0) -> PackFacts:
    """Check the pack, then write everything but its manifest to one partitioned HFS disk."""
    facts = check_pack(folder)
    notes = pack_folder(folder, image, name=VOLUME_NAME, free=free, leave_out=[facts.manifest])
    return replace(facts, notes=tuple(notes))


def _visible_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if path.is_file() and not path.name.startswith(".")]


def _find_manifest(folder: Path) -> Path:
    found = [path for path in _visible_files(folder) if path.name.lower().endswith(_MANIFEST_ENDINGS)]
    if not found:
        raise InputError(f"{folder} has no manifest. Add a file whose name ends in {_MANIFEST_ENDINGS[0]}.")
    if len(found) > 1:
        raise PackRefused(found[0], [f"{found[1].name} is a second manifest; keep one"])
    return found[0]


def _read_json(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
        table: dict[str, object] = {}
        for key, value in pairs:
            if key in table and table[key] != value:
                raise PackRefused(path, [f"{key!r} is given twice, with different values; keep one"])
            table[key] = value
        return table

    try:
        return json.loads(read_text(path), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _artifact_problems(manifest: dict[str, Any], folder: Path) -> list[str]:
    name = unicodedata.normalize("NFC", manifest["artifact"])
    path = next((p for p in _visible_files(folder) if composed(p.name) == name), None)
    if path is None or path.is_symlink():
        return [f"the artifact {name!r} is not a regular file beside the manifest; put it there"]
    measured = {"artifactBytes": path.stat().st_size, "artifactSHA256": _sha256(path)}
    return [
        f"{key} does not match {name!r}, which measures {value}"
        for key, value in measured.items()
        if manifest.get(key) != value
    ]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
