"""A rung's folder as plain data, for a remote worker that shares no disk with the run folder."""

from pathlib import Path

from macrig.base.errors import RigError


def pack_folder(folder: Path) -> dict[str, bytes]:
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def unpack_folder(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        path = folder / name
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise RigError(f"a worker sent the file {name!r}, which is outside its rung's folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
