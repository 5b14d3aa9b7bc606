import gzip
import lzma
import struct
import subprocess

import pytest
from macrig import ClassicFile
from macrig.classic import binhex
from macrig.disk.chain import UnreadableImage
from macrig.disk.check import check_image
from macrig.disk.files import open_volumes
from macrig.disk.identify import describe_image
from support.disks import macrig, partitioned, patched, qcow2, write
from support.forms import macbinary, single, stuffed, zipped


def with_mbr(volume):
    return (bytes(446) + struct.pack("<4xB3xII48x2s", 0xAF, 64, len(volume) // 512, b"\x55\xaa")).ljust(
        64 * 512, b"\0"
    ) + volume


def with_gpt(volume):
    entry = struct.pack("<32xQQ", 64, 63 + len(volume) // 512)
    return patched(patched(patched(with_mbr(volume), 450, b"\xee\0\0\0\1"), 512, b"EFI PART"), 1024, entry)


KINDS = {
    "MacBinary": lambda disk: macbinary("Disk", ClassicFile(disk, b"fork", "hdrv", "Wrap"), b"\0\0"),
    "BinHex": lambda disk: binhex.encode("Disk", ClassicFile(disk)),
    "AppleSingle": lambda disk: single(b"Disk", ClassicFile(disk)),
    "zip": lambda disk: zipped({"Disk": disk}),
    "StuffIt": lambda disk: stuffed({"Disk": ClassicFile(disk)}),
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "an MBR": with_mbr,
    "a GUID": with_gpt,
    "an MBR partition map": with_mbr,
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_command_names_the_kind_and_a_remedy_that_works(tmp_path, monkeypatch, volumes, kind):
    monkeypatch.chdir(tmp_path)
    image = (qcow2 if kind.endswith("map") else write)(tmp_path / "disk.img", KINDS[kind](volumes["hfs+"]))
    check, before = check_image(image), set(tmp_path.iterdir())
    with pytest.raises(UnreadableImage) as listing, open_volumes(image):
        pass
    assert check.verdict == "unknown"
    assert check.reasons == [describe_image(image).refusal] == [str(listing.value)]
    assert kind in check.reasons[0].removeprefix(str(image))

    subprocess.run(check.reasons[0].rpartition(": ")[2], shell=True, check=True, capture_output=True)
    [made] = (path for path in set(tmp_path.iterdir()) - before if path.suffix != ".raw")
    assert check_image(made, deep=True).verdict == "clean"


def test_a_partition_that_is_not_initialised_is_named_and_the_rest_is_listed(tmp_path, hfs):
    image = write(tmp_path / "image", partitioned(hfs, bytes(4096)))
    listed = macrig("volume", "ls", image, "Old Disk:")
    assert (
        listed.returncode,
        "Sample" in listed.stdout,
        "warning: cannot read partition 3" in listed.stderr,
    ) == (0, True, True)
    assert check_image(image).verdict == "unknown"
    refusal = describe_image(write(image, partitioned(bytes(4096)))).refusal
    assert "not initialised" in refusal and "Copy it again" not in refusal
    assert macrig("volume", "ls", image).returncode == 2
