"""Volumes that other programs formatted, and those programs' verdicts once macrig has written to them."""

import subprocess

import pytest
from macrig.disk.check import check_image
from macrig.disk.files import open_volumes, volumes_of
from macrig.disk.hfs.editor import VolumeEditor
from macrig.disk.hfs.header import read_header
from macrig.disk.image import Region

from scripts import hfsprogs
from support.disks import tool, wrapped, write

FORMATS = ("hfs", "hfs+", "hfs+ (wrapped)")
# The trees start as small as newfs_hfs allows, so that a few dozen files make them grow.
_OPTIONS = {"hfs": ["-h"], "hfs+": ["-c", "c=8,e=4"]}


def apple(program):
    return hfsprogs.find(program) or pytest.skip(hfsprogs.ABSENT)


def formatted(path, format, *options, megabytes=4, name="Disk"):
    """Format an empty volume with Apple's newfs_hfs, and return its path. It names every HFS volume "untitled"."""
    with path.open("wb") as image:
        image.truncate(megabytes << 20)
    tool(apple("mkfs.hfsplus"), "-v", name, *(options or _OPTIONS[format.split()[0]]), path)
    if "wrapped" in format:  # Its own -w needs boot code in a system folder.
        path.write_bytes(wrapped(path.read_bytes()))
    return path


def region_of(image):
    def read(offset, length):
        with image.open("rb") as disk:
            disk.seek(offset)
            return disk.read(length)

    return Region(read, 0, image.stat().st_size)


def header_of(image):
    return read_header(region_of(image))


def put(image, files, folders=()):
    """Write into a bare, raw volume in place. It is the library without QEMU, and far quicker."""
    editor = VolumeEditor(header_of(image), "Disk")
    for folder in folders:
        editor.make_folder(folder)
    for path, file in files.items():
        editor.put(path, file)
    writes = editor.finish()
    with image.open("r+b") as disk:
        for offset, content in writes:
            disk.seek(offset)
            disk.write(content)


def files_on(image):
    """Return every file of a raw image's one volume, by its path."""
    [volume] = volumes_of(region_of(image))
    return {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}


def fsck(image):
    """Fail unless Apple's full check finds nothing wrong with a bare, raw volume."""
    if (header := header_of(image)).region.start:
        image = write(image.with_name("unwrapped.img"), header.region.read(0, header.region.size))
    result = subprocess.run([apple("fsck.hfsplus"), "-fnd", image], capture_output=True, timeout=60)
    said = (result.stdout + result.stderr).decode(errors="replace")
    assert result.returncode == 0 and "appears to be OK" in said, said


def sound_files(image):
    """Return every file of an image in any format, once the deep check has passed."""
    assert check_image(image, deep=True).reasons == []
    with open_volumes(image) as [volume]:
        return {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}
