import gzip
import subprocess
from dataclasses import replace

import pytest
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.disk.checklist import offline_checklist
from macrig.disk.identify import describe_image
from macrig.disk.pack import pack_disk
from macrig.disk.reference import write_reference_disk
from support import disks
from support.disks import DIRTY, SAMPLE, marked, partitioned, qcow2, tool, write

NOW = ClassicFile(b"code", b"", "APPL", "NOWo")
ALIAS = ClassicFile(b"", b"alis", "adrp", "NOWo", 0x8000)
ROM = "System Folder:Mac OS ROM"
STARTUP = "System Folder:Startup Items:New Old World"
EXTENSION = "System Folder:Extensions:NOW Extension"
SYSTEM = {
    ROM: ClassicFile(b"", b"", "tbxi", "chrp"),
    STARTUP: NOW,
    EXTENSION: ClassicFile(b"", b"", "INIT", "NOWx"),
}
TOOLSERVER, MRC, HEADERS = (
    "Dev:MPW:ToolServer",
    "Dev:MPW:Tools:MrC",
    "Dev:Interfaces&Libraries:Interfaces:Types.h",
)
MPW = dict.fromkeys((TOOLSERVER, MRC, HEADERS), SAMPLE)
LINES = ["volume clean", "blessed System Folder", "NOW in Startup Items", "NOW Extension"]
LINES += ["ToolServer", "MrC", "Interfaces&Libraries"]


def test_disks_that_can_be_attached(tmp_path, hfs):
    def described(image):
        facts = describe_image(image)
        assert facts.refusal is None
        return facts.container, facts.is_bare, facts.is_cd, facts.boot_problem is None, facts.check.verdict

    assert described(write(tmp_path / "a.qcow2", partitioned(hfs))) == ("raw", False, False, True, "clean")
    assert described(qcow2(tmp_path / "b.img", partitioned(marked(hfs, DIRTY)))) == (
        "qcow2",
        False,
        False,
        True,
        "dirty",
    )
    assert described(write(tmp_path / "c.toast", partitioned(hfs, block=2048))) == (
        "raw",
        False,
        True,
        True,
        "clean",
    )
    assert described(write(tmp_path / "d.hfv", hfs)) == ("raw", True, False, False, "clean")
    assert "bare volume" in describe_image(tmp_path / "d.hfv").boot_problem
    tool("xorriso", "-as", "mkisofs", "-o", tmp_path / "e.iso", tmp_path / "d.hfv")
    assert described(tmp_path / "e.iso") == ("raw", False, True, False, "unknown")


@pytest.mark.parametrize("container", ["diskcopy42", "vmdk", "vdi", "vpc"])
def test_the_command_in_a_refusal_gives_a_disk_that_is_accepted(tmp_path, hfs, container):
    image = tmp_path / "Bob's disk.img"
    if container == "diskcopy42":
        write(image, disks.diskcopy(hfs))
    else:
        tool("qemu-img", "convert", "-O", container, write(tmp_path / "raw", hfs), image)
    facts = describe_image(image)
    assert facts.container == container
    subprocess.run(facts.refusal.rpartition(": ")[2], shell=True, check=True, cwd=tmp_path)
    [made] = tmp_path.glob("disk.*")
    assert describe_image(made).refusal is None
    assert describe_image(made).check.verdict == "clean"


def test_other_refusals_name_the_kind_of_file(tmp_path, hfs):
    for data, container, words in (
        (gzip.compress(hfs), "gzip", "Unpack it"),
        (macbinary.encode("Disk", ClassicFile(hfs, b"", "dimg", "ddsk")), "macbinary", "Unpack it"),
        (hfs + b"koly".ljust(512, b"\0"), "dmg", "qemu-img convert -f dmg"),
        (partitioned(hfs, hfs)[:-4096], "raw", "bytes are missing"),
        (b"", "raw", "not a whole Mac disk"),
    ):
        facts = describe_image(write(tmp_path / "image", data))
        assert facts.container == container
        assert words in facts.refusal


def failing(*images, **options):
    checks = offline_checklist(images, **options)
    assert options or [check.name for check in checks] == LINES
    assert all(check.detail and bool(check.remedy) != check.ok for check in checks)
    return [check.name for check in checks if not check.ok]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({ROM: None}, ["blessed System Folder"]),
        ({STARTUP: None, "New Old World": NOW}, ["NOW in Startup Items"]),
        ({STARTUP: None, f"{STARTUP} 2": NOW}, ["NOW in Startup Items"]),
        ({STARTUP: None, f"{STARTUP} alias": ALIAS, "Apps:New Old World": NOW}, []),
        ({STARTUP: ALIAS, "Trash:New Old World": NOW}, ["NOW in Startup Items"]),
        ({EXTENSION: SAMPLE}, ["NOW Extension"]),
        ({TOOLSERVER: None}, ["ToolServer"]),
        ({TOOLSERVER: replace(SAMPLE, flags=0x8000)}, ["ToolServer"]),
        ({MRC: None, "Other:Place:Tools:MrC": SAMPLE}, ["MrC"]),
        ({HEADERS: None, "Interfaces&Libraries:Types.h": SAMPLE}, ["Interfaces&Libraries"]),
        ({"A:ToolServer": SAMPLE}, []),
        (dict.fromkeys(MPW), ["ToolServer", "MrC", "Interfaces&Libraries"]),
    ],
)
def test_each_missing_thing_fails_its_own_line(tmp_path, changes, expected):
    files = {path: file for path, file in (SYSTEM | MPW | changes).items() if file}
    pack_disk(tmp_path / "image", "HD", files, blessed="System Folder")
    assert failing(tmp_path / "image") == expected


def test_several_disks_and_disks_that_are_not_ready(tmp_path, hfs):
    pack_disk(boot := tmp_path / "boot", "HD", SYSTEM, blessed="System Folder")
    pack_disk(tools := tmp_path / "tools", "Tools", SYSTEM | MPW)
    assert failing(boot, tools) == []
    assert failing(tools, boot) == LINES[1:4]
    assert failing(boot, tools, write(tmp_path / "dirty", marked(hfs, DIRTY))) == ["volume clean"]
    assert failing(write(tmp_path / "zeros", bytes(4096))) == failing() == LINES


def test_the_reference_disk_with_its_own_toolchain(tmp_path):
    write_reference_disk(tmp_path / "image")
    assert failing(tmp_path / "image", toolchain=["Forth:Compiler", "Forth:Toolbox", "Forth:More"]) == [
        "Forth:More"
    ]
