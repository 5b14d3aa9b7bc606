"""New layers and copies of an image with files added, and the guests that then mount them."""

import signal
import subprocess
import sys
import tracemalloc

import pytest
from macrig.base.errors import InputError
from macrig.base.scratch import scratch_beside
from macrig.classic import binhex
from macrig.classic.files import MacFile
from macrig.disk.chain import image_chain
from macrig.disk.check import check_image
from macrig.disk.files import open_volumes
from macrig.disk.layer import edit_image
from macrig.userfiles.putting import put_files, put_into_copy
from support import disks, forms
from support.disks import FILES, LONG, SAMPLE, macrig, write
from support.guest_fixtures import make_disk, native  # noqa: F401
from support.linux import PROFILE, run
from support.written_volumes import FORMATS, files_on, formatted, fsck, sound_files

APP = MacFile(b"code", b"resources", "APPL", "Note", 0x2000)


@pytest.fixture
def image(tmp_path, hfs):
    return write(tmp_path / "old.img", hfs)


@pytest.fixture
def app(tmp_path):
    return write(tmp_path / "App.bin", forms.macbinary("My App", APP))


@pytest.mark.parametrize("format", FORMATS)
def test_a_layer_holds_the_change_and_is_the_same_each_time(tmp_path, volumes, format):
    base = disks.qcow2(tmp_path / "base.qcow2", disks.partitioned(volumes[format]))
    before = base.read_bytes()
    for name in ("one", "two"):
        with edit_image(base, tmp_path / name) as disk:
            disk.volume().put("New:Long", LONG)
    assert sound_files(tmp_path / "one") == FILES | {"New:Long": LONG}
    assert [file.path for file in image_chain(tmp_path / "one")][1:] == [base]
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()
    assert base.read_bytes() == before


def test_the_startup_volume_is_the_blessed_one_and_others_may_be_dirty(tmp_path, volumes):
    base = write(tmp_path / "two.img", disks.partitioned(disks.marked(volumes["hfs"], 0), volumes["hfs+"]))
    with edit_image(base, tmp_path / "layer") as disk:
        assert disk.volume() is disk.volume("plus disk")
        disk.volume().put("New", SAMPLE)
        with pytest.raises(InputError, match=r'no volumes called "Plus". It has "Old Disk" and "Plus Disk"'):
            disk.volume("Plus")
    with open_volumes(tmp_path / "layer") as [old, plus]:
        assert (old.find("New"), plus.read("New"), plus.blessed) == (None, SAMPLE, "Café")


def test_the_command_writes_a_raw_or_a_standalone_copy(tmp_path, image, app, hfs):
    raw, qcow2 = tmp_path / "new.img", tmp_path / "new.qcow2"
    assert macrig("volume", "put", image, app, "Old Disk:Café:", "-o", qcow2).stdout == f"wrote {qcow2}\n"
    assert [file.format for file in image_chain(qcow2)] == ["qcow2"]
    write(tmp_path / "all.zip", forms.zipped({"Docs/a.txt": b"text"}))
    assert (
        macrig("volume", "put", qcow2, tmp_path / "all.zip/Docs", "old disk:Read", "-o", raw).returncode == 0
    )
    assert files_on(raw) == FILES | {"Café:My App": APP, "Read:a.txt": MacFile(b"text")}
    assert "already exists" in macrig("volume", "put", image, app, "Old Disk:", "-o", raw).stderr
    assert image.read_bytes() == hfs


@pytest.mark.parametrize(
    ("source", "to", "cause"),
    [
        ({"a": b""}, "Apps", "names no volume"),
        ({"a": b""}, "Old Disk:System Folder:Extentions:", "has no folder 'System Folder:Extentions'"),
        ({"a": bytes(900_000)}, "Old Disk:", "is too full"),
        (
            {"a.bin": forms.macbinary("é", APP), "b.bin": forms.macbinary("É", APP)},
            "Old Disk:",
            "the same name",
        ),
        (
            {"Long": b"only the data fork"},
            "Old Disk:Café",
            "is a program, and the file that would replace it",
        ),
    ],
    ids=["volume", "misspelt", "full", "case", "program"],
)
def test_a_refusal_leaves_nothing_behind(tmp_path, image, source, to, cause):
    forms.folder_of(tmp_path / "in", source)
    with pytest.raises(InputError, match=cause):
        put_into_copy(image, tmp_path / "in", to, tmp_path / "new.img")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "old.img"]


def test_the_output_is_never_a_part_of_the_image(tmp_path, hfs, app):
    base = disks.qcow2(tmp_path / "base.qcow2", hfs)
    top = disks.overlay(tmp_path / "top.qcow2", base, hfs)
    for output in (top, base):
        with pytest.raises(InputError, match="is the image that is read"):
            put_into_copy(top, app, "Old Disk:", output)


def test_a_diskcopy_image_is_refused_since_its_checksum_would_go_wrong(tmp_path, hfs, app):
    with pytest.raises(InputError, match="is a DiskCopy image"):
        put_into_copy(
            write(tmp_path / "a.image", disks.diskcopy(hfs)), app, "Old Disk:", tmp_path / "new.img"
        )


def test_a_plain_file_keeps_the_old_type_and_a_bundle_is_new_to_the_finder(tmp_path, image):
    files = {
        "Sample": MacFile(b"new", b"", "????", "????"),
        "App": MacFile(b"", b"r", "APPL", "Note", 0x2100),
    }
    with edit_image(image, tmp_path / "layer") as disk:
        put_files(disk.volume(), files)
    written = sound_files(tmp_path / "layer")
    assert (written["Sample"], written["App"].flags) == (MacFile(b"new", b"", "TEXT", "ttxt"), 0x2000)


KILLED = """
import os, pathlib, sys
from macrig.disk.nbd import NbdDisk
from macrig.userfiles.putting import put_into_copy
image, app, output = map(pathlib.Path, sys.argv[2:])
owner = pathlib.Path if sys.argv[1] == "replace" else NbdDisk
setattr(owner, sys.argv[1], lambda *_: os.kill(os.getpid(), 9))
put_into_copy(image, app, "Old Disk:", output)
"""


@pytest.mark.parametrize("moment", ["write", "replace"])
def test_a_kill_leaves_no_output(tmp_path, image, app, hfs, moment):
    killed = subprocess.run([sys.executable, "-c", KILLED, moment, image, app, tmp_path / "new.img"])
    assert killed.returncode == -signal.SIGKILL
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["App.bin", "old.img"]
    assert all(path.name.startswith("unfinished") for path in tmp_path.glob(".*/*"))
    assert image.read_bytes() == hfs

    assert len(list(tmp_path.glob(".*"))) == 1
    put_into_copy(image, app, "Old Disk:", tmp_path / "new.img")
    assert not list(tmp_path.glob(".*"))


def test_the_output_never_replaces_the_file_that_goes_into_it(image, app):
    before = app.read_bytes()
    with pytest.raises(InputError, match="would replace the file"):
        put_into_copy(image, app, "Old Disk:", app)
    assert app.read_bytes() == before


def test_the_scratch_folder_of_a_command_that_is_still_running_is_kept(tmp_path, image, app):
    with scratch_beside(tmp_path / "other.img") as scratch:
        put_into_copy(image, app, "Old Disk:", tmp_path / "new.img")
        assert scratch.is_dir()


LARGE_FORMS = {
    "Big.bin": lambda big: {"Big.bin": forms.macbinary("Big", big)},
    "Big.as": lambda big: {"Big.as": forms.single(b"Big", big)},
    "Big": lambda big: {"Big": big.data, "._Big": forms.double(big)},
    "Big.hqx": lambda big: {"Big.hqx": binhex.encode("Big", big)},
    "a.zip/Big.bin": lambda big: {"a.zip": forms.zipped({"Big.bin": forms.macbinary("Big", big)})},
    "a.zip/Big": lambda big: {"a.zip": forms.zipped(forms.FORMS["__MACOSX"]("Big", big))},
}


@pytest.mark.parametrize("form", LARGE_FORMS)
def test_a_large_file_is_in_memory_only_once(tmp_path, form):
    image, big = formatted(tmp_path / "disk.img", "hfs+", megabytes=32), MacFile(b"d" * 999, b"r" * 2**24)
    forms.folder_of(tmp_path, LARGE_FORMS[form](big))
    tracemalloc.start()
    try:
        put_into_copy(image, tmp_path / form, "Disk:", tmp_path / "new.img")
        assert tracemalloc.get_traced_memory()[1] < 1.5 * 2**24
    finally:
        tracemalloc.stop()
    assert files_on(tmp_path / "new.img") == {"Big": big}


def test_the_reference_guest_mounts_the_result_and_goes_on_writing(tmp_path, make_disk, native):  # noqa: F811
    disk, files = make_disk(), {f"Projects:é {n}": MacFile(b"%d" % n, b"r") for n in range(40)}
    for round in ("first", "second"):  # The guest leaves a catalog with no free node, which must then grow.
        files[f"Projects:{round}:Long"] = LONG
        with edit_image(disk, disk := tmp_path / f"{round}.img", standalone=True) as editor:
            put_files(editor.volume(), files | {f"{round}:{n}": SAMPLE for n in range(50)})
        with native(disk, keep=True) as guest:
            host = guest.connect()
            assert [host.get(path).data for path in files] == [file.data for file in files.values()]
            host.put(f"Projects:By the {round} guest", MacFile(b"written"))
            host.shut_down()
            guest.wait(lambda guest=guest: guest.off, 30)
        assert sound_files(disk)[f"Projects:By the {round} guest"].data == b"written"


@pytest.mark.long
def test_linux_finds_the_files_on_each_format_and_goes_on_writing(user, linux_images):
    formats, layer = ("hfs+ (wrapped)", "hfs+", "hfs"), user.path / "layer.qcow2"
    empty = (
        formatted(user.path / "volume.img", format, megabytes=8, name=format).read_bytes()
        for format in formats
    )
    with edit_image(write(user.path / "base.img", disks.partitioned(*empty)), layer) as disk:
        files = {f"Many:{letter}{n}": MacFile(b"text %d" % n) for letter in "aB_" for n in range(100)}
        for volume in disk.volumes:
            put_files(disk.volume(volume.name), files)
    for name in (PROFILE.name, "steps.py"):
        user.write(f"vm-images/{name}", PROFILE.with_name(name).read_text())
    drives = f'disks = [{{ file = "{linux_images}/boot.img" }}, {{ file = "{layer}" }}]'
    user.profile("written", drives, extends="linux")

    with user.open_vm("written", cold=True) as vm:
        run(vm, "umount /plus")
        for number, driver in enumerate(("hfsplus", "hfsplus", "hfs"), 2):
            run(vm, f"mount /dev/sdb{number} /plus {driver}")
            texts = [run(vm, f"cat /plus/Many/{name}") for name in ("A0", "b57", "_99")]
            assert texts == ["text 0", "text 57", "text 99"]
            for command in ("remove /plus/Many/B3", "write /plus/Many/B3a new", "churn /plus/More 100"):
                run(vm, command)
            run(vm, "umount /plus")
        released = vm.shut_down().images[1]
        assert check_image(released, deep=True).verdict == "clean"
        with open_volumes(released) as volumes:
            assert [volume.read("Many:B3a").data for volume in volumes] == [b"new"] * 3
            for region in (volume.header.region for volume in volumes if volume.format != "hfs"):
                fsck(write(user.path / "volume.img", region.read(0, region.size)))
