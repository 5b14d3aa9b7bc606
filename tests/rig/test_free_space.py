"""The setting `free_space`, and how the reference guest's Notes meets a disk that is full or failing."""

import contextlib

import macrig
import pytest
from macrig import expect
from macrig.classic.files import MacFile
from macrig.disk.hfs.audit import audit
from macrig.disk.hfs.editor import VolumeEditor
from macrig.profiles.mark import Mark
from macrig.profiles.profile import load_profile
from support.written_volumes import FORMATS, files_on, formatted, fsck, header_of, put

SAVES = r"""\ Writes more than fits, then a little.
: main  console  here 8000 0 s" Large" write-file .  here 10 0 s" Small" write-file . ;
"""


def fill(image, free):
    editor = VolumeEditor(header_of(image), "Disk")
    editor.fill("Filler", free)
    writes = editor.finish()
    with image.open("r+b") as disk:
        for offset, content in writes:
            disk.seek(offset)
            disk.write(content)
    audit(header := header_of(image))
    if free or header.is_plus:  # fsck_hfs objects to any file in the last block of HFS.
        fsck(image)
    assert sum(len(content) for _, content in writes) < 2**20
    return header.free_blocks, header.block_size


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("free", [0, 20 * 1024 + 100])
def test_a_fragmented_volume_is_filled_and_stays_sound(tmp_path, format, free):
    image = formatted(tmp_path / "disk.img", format)
    put(image, {f"file {n:03}": MacFile(b"x" * 4096) for n in range(150)} | {"Filler": MacFile(b"mine")})
    put(image, {f"file {n:03}": MacFile(b"") for n in range(0, 150, 2)})
    before = files_on(image)
    blocks, block_size = fill(image, free)
    assert blocks == free // block_size
    after = files_on(image)
    assert {path: after[path] for path in before} == before
    assert all(file.flags & 0x4000 for path, file in after.items() if path not in before)


def test_a_volume_of_over_2_gb_takes_several_files(tmp_path):
    image = formatted(tmp_path / "disk.img", "hfs+", "-b", "65536", megabytes=5000)
    assert fill(image, 65536) == (1, 65536)


def test_more_room_than_there_is_and_a_machine_with_no_disk_are_refused(tmp_path):
    with pytest.raises(macrig.InputError, match=r"has only [\d,]+ KB free"):
        fill(formatted(tmp_path / "disk.img", "hfs"), 5 << 20)
    with pytest.raises(macrig.InputError, match="free_space needs a disk"):
        Mark.of({"free_space": 0}).added_to(load_profile("firmware", tmp_path), tmp_path)


def save_as(app, name):
    app.menu("File", "Save As…")
    app.window("Save").field().fill(name)
    app.window("Save").button("Save").press()


def complains(app, words):
    alert = app.dialog()
    assert words in alert.text
    alert.press("OK")


@pytest.mark.long
def test_a_program_is_told_of_a_full_disk_which_stays_clean(user):
    user.profile("full", 'free_space = "20K"\ngate.deep = true')
    with user.open_vm("full", cold=True) as vm:
        files = vm.now.files
        files.put("Saver", macrig.ClassicFile(SAVES.encode(), type="APPL"))
        with pytest.raises(macrig.Refused, match="no room"):
            files.put("Large", bytes(20 * 1024))
        files.put("Most", bytes(13 * 1024))
        vm.now.launch("Saver").wait_for_exit()
        assert files.get("out").data.split() == [b"-34", b"0"]

        with contextlib.suppress(macrig.Refused):
            for number in range(9):
                files.put(f"Rest {number}", "x")
        app = vm.now.launch("Applications:Notes")
        app.menu("File", "New")
        app.window("untitled").field().fill("lost")
        save_as(app, "Note")
        complains(app, "could not be saved")
    assert user.result.events("mishap")[0]["what"] == "free_space=20480"


@pytest.mark.long
@pytest.mark.macrig(image="reference-plain", free_space=0)
def test_with_no_free_space_not_even_one_letter_can_be_saved(vm):
    app = vm.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("x")
    save_as(app, "Note")
    complains(app, "could not be saved")


@pytest.mark.long
def test_notes_says_that_a_failing_disk_lost_nothing_but_the_save(vm, now):
    now.files.put("Old", "old")
    app = now.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("new")
    with vm.disk.failing("write"):
        save_as(app, "Note")
        complains(app, "could not be saved")
    with vm.disk.failing("read"):
        app.menu("File", "Open…")
        app.window("Open").field().fill("Old")
        app.window("Open").button("Open").press()
        complains(app, "could not be read")
    save_as(app, "Note")
    expect(app.window("Note")).to_be_visible()
    assert now.files.get("Note").data == b"new"
