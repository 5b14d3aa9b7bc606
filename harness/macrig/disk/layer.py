"""Writing files into a disk image's volumes, in a new image. The original never changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import InputError
from macrig.base.scratch import scratch_beside
from macrig.disk.chain import image_chain, inspect_file
from macrig.disk.files import OpenVolume, open_volumes
from macrig.disk.hfs.editor import VolumeEditor, Write
from macrig.disk.nbd import open_through_qemu
from macrig.disk.overlay import create_overlay
from macrig.disk.qemu_tools import qemu_img

_BATCH_BYTES = 1024 * 1024


class DiskEditor:
    """The volumes of an image. Each is checked when `volume` first returns it."""

    def __init__(self, image: Path, volumes: list[OpenVolume]) -> None:
        self.volumes, self._image = volumes, image
        self._editors: dict[OpenVolume, VolumeEditor] = {}

    def volume(self, name: str = "") -> VolumeEditor:
        """Return the volume called `name`. With no name, return the first with a System Folder, or the only one."""
        if name:
            found = [volume for volume in self.volumes if volume.is_called(name)]
        else:
            found = [volume for volume in self.volumes if volume.header.blessed_id][:1] or self.volumes
        if len(found) != 1:
            names = " and ".join(f'"{volume.name}"' for volume in self.volumes)
            what = f'called "{name}"' if name else "that could be the startup volume"
            raise InputError(
                f"{self._image} has {len(found) or 'no'} volumes {what}. It has {names}.",
                category=Category.AMBIGUOUS if found else Category.NOT_FOUND,
            )
        [volume] = found
        if volume not in self._editors:
            self._editors[volume] = VolumeEditor(volume.header, volume.name)
        return self._editors[volume]

    def finish(self) -> list[Write]:
        return [write for editor in self._editors.values() for write in editor.finish()]


@contextmanager
def edit_image(image: Path, output: Path, *, standalone: bool = False) -> Iterator[DiskEditor]:
    """Collect changes to `image`, and when the block ends write `output`, a qcow2 layer above it.

        with edit_image(base, layer) as disk:
            disk.volume("Macintosh HD").put("Applications:Notes", file)

    A `standalone` output is a whole copy instead: raw if its name ends in `.img`, and otherwise qcow2.
    Every refusal is an `InputError`, and comes before any file is made. `output` appears whole or not at all.
    """
    if output.exists() and any(output.samefile(file.path) for file in image_chain(image)):
        raise InputError(f"{output} is the image that is read, or a part of it. Give another name.")
    with open_volumes(image, blank=[]) as volumes:
        # A DiskCopy header shifts the sectors, and holds a checksum of them.
        if any(volume.header.region.start % 512 for volume in volumes):
            raise InputError(
                f"{image} is a DiskCopy image, which macrig only reads. Use a raw or qcow2 image."
            )
        disk = DiskEditor(image, volumes)
        yield disk
        writes = disk.finish()
    try:
        with scratch_beside(output) as scratch:
            made = Path(scratch, "unfinished-layer").absolute()
            create_overlay(made, image)
            _write(made, writes)
            if standalone:
                layer, made = made, made.with_name("unfinished-copy")
                format = "raw" if output.suffix.lower() == ".img" else "qcow2"
                qemu_img("convert", "-t", "writeback", "-f", "qcow2", "-O", format, str(layer), str(made))
            made.replace(output)
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror or error}") from None


def _write(layer: Path, writes: list[Write]) -> None:
    """Neighbouring writes go to QEMU as one, which is far quicker when there are many small files."""
    with open_through_qemu(inspect_file(layer), writable=True) as disk:
        start, batch = 0, bytearray()
        for offset, content in sorted(writes, key=lambda write: write[0]):
            for at in range(0, len(content), _BATCH_BYTES):
                if offset + at != start + len(batch) or len(batch) >= _BATCH_BYTES:
                    disk.write(start, batch)
                    start, batch = offset + at, bytearray()
                batch += content[at : at + _BATCH_BYTES]
        disk.write(start, batch)
        disk.flush()
