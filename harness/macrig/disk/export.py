"""Copying a file or a folder out of a volume, onto this computer."""

from pathlib import Path
from typing import Literal

from macrig.base.errors import InputError
from macrig.base.scratch import scratch_beside
from macrig.classic import macbinary
from macrig.classic.appledouble import encode_double
from macrig.disk.files import Item, OpenVolume

Form = Literal["macbinary", "appledouble", "data", "resource"]
_SUFFIXES = {"macbinary": ".bin", "appledouble": "", "data": "", "resource": ".rsrc"}


def local_name(item: Item, form: Form) -> str:
    """Return a name for the item that is a single, safe path component on this computer."""
    name = item.name.replace("/", ":").replace("\0", "\N{SYMBOL FOR NULL}")
    return (f"_{name}" if name in ("", ".", "..") else name) + ("" if item.is_folder else _SUFFIXES[form])


def export(volume: OpenVolume, item: Item, target: Path, form: Form) -> None:
    """Copy a file or folder to `target`, which appears whole or not at all. Nothing that exists is replaced."""
    try:
        with scratch_beside(target) as scratch:
            _write(volume, item, Path(scratch, target.name), form)
            places = {item.path: Path(scratch, target.name)}
            for inner in volume.walk(item.path) if item.is_folder else ():
                parent = inner.path.removesuffix(inner.name).removesuffix(":")
                places[inner.path] = places[parent] / local_name(inner, form)
                _write(volume, inner, places[inner.path], form)

            moves = {made: target.parent / made.name for made in Path(scratch).iterdir()}
            for place in moves.values():
                if place.is_symlink() or place.exists():
                    raise InputError(f"{place} already exists. Remove it, or give another name with -o.")
            for made, place in moves.items():
                made.rename(place)
    except FileExistsError as error:
        raise InputError(f"two items would both be called {Path(error.filename).name!r} here.") from None
    except OSError as error:
        raise InputError(f"cannot write {target}: {error.strerror}") from None


def _write(volume: OpenVolume, item: Item, path: Path, form: Form) -> None:
    if item.is_folder:
        path.mkdir()
        return
    file = volume.read(item)
    if form == "macbinary":
        try:
            contents = {path: macbinary.encode(item.name, file)}
        except InputError as error:
            raise InputError(f"{error} Use --as appledouble.") from None
    elif form == "appledouble":
        contents = {path: file.data, path.with_name(f"._{path.name}"): encode_double(file)}
    else:
        contents = {path: file.data if form == "data" else file.resource}
    for place, content in contents.items():
        with place.open("xb") as output:
            output.write(content)
