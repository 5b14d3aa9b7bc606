"""Writing profiles. One that a person wrote keeps its comments and its order."""

import tomlkit

from macrig.profiles.profile import FORMAT, Table


def as_toml(table: Table) -> str:
    return tomlkit.dumps(table)


def new_profile(like: str, file: str, digest: str, settings: Table | None = None) -> str:
    disks = [{"file": file, "sha256": digest}]
    return as_toml({"format": FORMAT, "extends": like, "disks": disks, **(settings or {})})


def with_new_disk(text: str, old_file: str, new_file: str, digest: str) -> str | None:
    """Return a profile's text with one disk replaced and all else unchanged, or None if it has no such disk."""
    document = tomlkit.parse(text)
    for disk in document.get("disks", ()):
        if disk.get("file") == old_file:
            disk["file"], disk["sha256"] = new_file, digest
            return tomlkit.dumps(document)
    return None
