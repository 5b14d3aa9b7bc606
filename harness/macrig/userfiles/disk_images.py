"""The files of an HFS image, as members of a container for the reader."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

from macrig.classic.names import local_name
from macrig.classic.slices import Stream
from macrig.disk.chain import UnreadableImage
from macrig.disk.files import open_volumes, volumes_of
from macrig.disk.image import Region, without_container
from macrig.userfiles.file_tree import Member

# What the Finder keeps at the top of a volume, which belongs to that volume alone.
_VOLUME_CLUTTER = ("Desktop", "Desktop DB", "Desktop DF", "TheFindByContentFolder", "TheVolumeSettingsFolder")


def image_members(shown: str, image: Path | Stream, stack: ExitStack, notes: list[str]) -> Member:
    """The top of the image's volume, or with several a folder for each. They can be read until `stack` closes."""
    blank: list[str] = []
    if isinstance(image, Path):
        volumes = stack.enter_context(open_volumes(image, blank))
    else:
        try:
            region = Region(lambda offset, length: image[offset : offset + length], 0, len(image))
            volumes = volumes_of(without_container(region), blank)
        except UnreadableImage as error:
            raise type(error)(f"{shown}: {error}") from None
    notes += [f"{shown}: {problem}" for problem in blank]

    top = Member(shown, "", inside={})
    for volume in volumes:
        if volume.state != "clean":
            notes.append(
                f'"{volume.name}" in {shown} was not unmounted, so its latest changes may be missing.'
            )
        above = [volume.name] if len(volumes) > 1 else []
        for item in volume.walk():
            names = [local_name(name) for name in (*above, *item.path.split(":"))]
            if item.is_folder:
                top.add_folder(names)
            else:
                top.add_file(names, item.data_size + item.resource_size, partial(volume.read, item))
            if item.path in _VOLUME_CLUTTER and (item.path != "Desktop" or item.type == "FNDR"):
                top.add(names).is_clutter = True
    return top
