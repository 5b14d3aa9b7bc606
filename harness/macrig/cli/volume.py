"""`macrig volume`: checking disk images, and getting files in and out of them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import ExitStatus, InputError
from macrig.base.text import one_line
from macrig.cli.parameters import AsJson, Force, ImageToWrite, size_in_bytes
from macrig.disk.check import check_image
from macrig.disk.export import export, local_name
from macrig.disk.files import Item, OpenVolume, open_volumes

app = typer.Typer(help="Check, read and make HFS disk images.", no_args_is_help=True)

Image = Annotated[Path, typer.Argument(help="A raw, qcow2 or DiskCopy 4.2 image.")]

_STATUS = {"clean": ExitStatus.GOOD, "unknown": ExitStatus.COULD_NOT_TELL}
_PATH_HELP = "A path with colons, such as 'System Folder:Finder'. It may begin with the volume's name."


class Form(StrEnum):
    MACBINARY = "macbinary"
    APPLEDOUBLE = "appledouble"
    DATA = "data"
    RESOURCE = "resource"


@app.command()
def check(
    image: Image,
    deep: Annotated[bool, typer.Option("--deep", help="Also walk the catalog, extents and bitmap.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say whether every volume was cleanly unmounted. Exits 0 if so, 1 if dirty or damaged, 3 if unknown."""

    if not image.is_file():
        raise InputError(f"{image} is not a file. Give the path of a disk image.")
    result = check_image(image, deep)
    if as_json:
        print(json.dumps(result.to_json(), indent=2))
    else:
        volumes = [f'  "{volume.name}", {volume.format}: {volume.state}' for volume in result.volumes]
        for line in [
            f"{image}: {result.verdict}",
            *volumes,
            *(f"  {reason}" for reason in (*result.reasons, *result.unchecked)),
        ]:
            say(line)
    raise typer.Exit(_STATUS.get(result.verdict, ExitStatus.NO))


@app.command()
def ls(
    image: Image,
    path: Annotated[str, typer.Argument(help=_PATH_HELP)] = "",
    recursive: Annotated[
        bool, typer.Option("--recursive", "-R", help="List the folders inside too.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List files with their type, creator, Finder flags and the sizes of both forks."""

    with _volumes(image) as volumes:
        places = [_locate(volumes, path)] if path else [(volume, volume.item("")) for volume in volumes]
        listings = [
            (
                volume,
                list((volume.walk if recursive else volume.list)(item.path)) if item.is_folder else [item],
            )
            for volume, item in places
        ]
        if as_json:
            print(json.dumps({"volumes": [_listing_json(*listing) for listing in listings]}, indent=2))
            return
    for volume, items in listings:
        say(f'"{volume.name}", {volume.format}: {volume.state}')
        for item in items:
            facts = (
                f"{item.type} {item.creator} {item.flags:04x} {item.data_size:>10} {item.resource_size:>10}"
            )
            say(
                f"  {'folder':<36}  {item.path}:"
                if item.is_folder
                else f"  {facts}  {item.path}".replace("\0", " ")
            )


@app.command()
def get(
    image: Image,
    path: Annotated[str, typer.Argument(help=_PATH_HELP)],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The name of the copy, or a folder to put it in.")
    ] = Path(),
    form: Annotated[Form, typer.Option("--as", help="The format, or one fork alone.")] = Form.MACBINARY,
) -> None:
    """Copy a file or a folder out of an image."""

    with _volumes(image) as volumes:
        volume, item = _locate(volumes, path)
        target = output / local_name(item, form.value) if output.is_dir() else output
        export(volume, item, target, form.value)
    if volume.state != "clean":
        say(f'"{volume.name}" was not unmounted, so its latest changes may be missing.', err=True)
    say(f"wrote {target}")


@app.command()
def put(
    image: Annotated[Path, typer.Argument(help="A raw or qcow2 image. It is never changed.")],
    file: Annotated[str, typer.Argument(help="A file in any form, a folder, or a path such as App.zip/App.")],
    to: Annotated[
        str,
        typer.Argument(metavar="VOLUME:PATH", help="Where it goes. End with a colon for into that folder."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The new image: raw if it ends in .img, otherwise qcow2.")
    ],
    force: Force = False,
) -> None:
    """Make a copy of an image with a file or a folder added. It replaces files of the same name."""

    from macrig.userfiles.putting import put_into_copy  # The reader would add 10 ms to every check.

    refuse_to_replace(output, force)
    for note in put_into_copy(image, file, to, output):
        say(note, err=True)
    say(f"wrote {output}")


@app.command()
def pack(
    folder: Annotated[str, typer.Argument(help="A folder, a file in any form, or a path such as App.zip/.")],
    output: ImageToWrite,
    name: Annotated[str | None, typer.Option(help="The volume's name.", show_default="the folder's")] = None,
    force: Force = False,
    free: Annotated[
        str, typer.Option(metavar="SIZE", help="Free space to leave, such as 500K, 64M or 1.5G.")
    ] = "0",
    raw: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Files to keep as plain bytes, such as '*.bin'. May be repeated."
        ),
    ] = None,
) -> None:
    """Make a partitioned HFS image of a folder, for use as a disk or a CD-ROM."""

    from macrig.userfiles.packing import pack_folder  # The reader would add 10 ms to every check.

    refuse_to_replace(output, force)
    room = size_in_bytes(free, "--free", bare="M")
    for note in pack_folder(folder, output, name=name, free=room, raw=raw or ()):
        say(note, err=True)
    say(f"wrote {output}")


def say(line: str, err: bool = False) -> None:
    typer.echo(one_line(line), err=err)


def refuse_to_replace(output: Path, force: bool) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of the image to write, such as disk.img.")
    if output.exists() and not (force and output.is_file()):
        raise InputError(f"{output} already exists. Give another name, or --force to replace a file.")


@contextmanager
def _volumes(image: Path) -> Iterator[list[OpenVolume]]:
    blank: list[str] = []
    with open_volumes(image, blank) as volumes:
        for problem in blank:
            say(f"warning: {problem}", err=True)
        yield volumes


def _locate(volumes: list[OpenVolume], path: str) -> tuple[OpenVolume, Item]:
    first, colon, rest = path.partition(":")
    named = [(volume, rest) for volume in volumes if volume.is_called(first)]
    inside = [(volume, path) for volume in volumes]
    # As on the Mac, "Name:" is a volume and a bare "Name" is an item.
    for candidates in (named, inside) if colon else (inside, named):
        found = [(volume, item) for volume, place in candidates if (item := volume.find(place))]
        if len(found) > 1:
            names = " and ".join(f'"{volume.name}"' for volume, _ in found)
            raise InputError(f"{path!r} is on {names}. Begin the path with the volume's name and a colon.")
        if found:
            return found[0]
    volume, place = (named or inside)[0]
    return volume, volume.item(place)


def _listing_json(volume: OpenVolume, items: list[Item]) -> dict[str, object]:
    def described(item: Item) -> dict[str, object]:
        if item.is_folder:
            return {"path": item.path, "kind": "folder"}
        identity = {"type": item.type, "creator": item.creator, "flags": item.flags}
        sizes = {"dataBytes": item.data_size, "resourceBytes": item.resource_size}
        return {"path": item.path, "kind": "file", **identity, **sizes}

    facts = {"name": volume.name, "format": volume.format, "state": volume.state, "blessed": volume.blessed}
    return {**facts, "items": [described(item) for item in items]}
