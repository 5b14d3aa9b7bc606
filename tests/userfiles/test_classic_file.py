from dataclasses import replace

from macrig import ClassicFile
from macrig.classic.files import MacFile

NOTE = ClassicFile(b"data", b"", "TEXT", "ttxt")


def test_files_are_equal_by_their_contents_whatever_their_class():
    plain = MacFile(*NOTE.fields())
    assert {NOTE, plain} == {NOTE}
    assert replace(plain, flags=1) != NOTE


def test_a_file_from_the_guest_or_from_its_disk_can_be_saved(vm, now, tmp_path):
    now.files.put("Note", NOTE)
    now.files.get("Note").save(tmp_path / "running.bin")
    vm.shut_down().read("Macintosh HD:Note").save(tmp_path / "released.hqx")
    assert [ClassicFile.load(tmp_path / name) for name in ("running.bin", "released.hqx")] == [NOTE, NOTE]
