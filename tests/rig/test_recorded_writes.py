"""`vm.disk.recording()` and `power_cuts()`: on real machines, and on writes that are staged in memory."""

import contextlib
import errno
import io
import shutil
import subprocess
import tempfile
from pathlib import Path

import macrig
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from macrig.classic.files import MacFile
from macrig.disk.files import volumes_of
from macrig.disk.hfs.forks import Forks
from macrig.disk.image import Region
from macrig.machine.write_log import WriteLog
from macrig.rig.disks.disk_history import DiskHistory
from macrig.rig.recorded_writes import RecordedWrites, Recordings
from support.disks import plus_volume
from support.linux import PROFILE, run

EXAMPLE = Path(__file__).parents[2] / "examples/power-cuts"
NOTE = "Disk:Note"


@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 199), st.integers(1, 140)), max_size=8),
    st.lists(
        st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(0, 102_399), st.integers(1, 70_000))
    ),
)
@example([(0, 0, 1), (0, 1, 1)], [(0, 2, 0, 1024), (0, 1, 0, 1024)])
def test_any_read_in_any_order_sees_exactly_the_writes_so_far(writes, reads):
    states = [[bytes([disk]) * 102_400 for disk in (100, 101)]]
    with tempfile.TemporaryFile() as file:
        log = WriteLog(file)
        for number, (disk, sector, sectors) in enumerate(writes):
            data, disks = (
                (bytes(range(number, number + 128)) * 4 * sectors)[: 102_400 - 512 * sector],
                [*states[-1]],
            )
            log.add(disk, 512 * sector, data)
            disks[disk] = disks[disk][: 512 * sector] + data + disks[disk][512 * sector + len(data) :]
            states.append(disks)
        history = DiskHistory(log, lambda disk: Region.of(states[0][disk]))
        for disk, count, offset, length in reads:
            expected = states[count := min(count, len(writes))][disk][offset : offset + length]
            assert history.disk(disk, count).read(offset, len(expected)) == expected


class Staged:
    """An HFS+ volume with two files, and writes to it that no machine made."""

    def __init__(self, folder):
        files = {name: MacFile(b"old", b"fork", "TEXT", "ttxt") for name in ("Note", "Other")}
        self.data = plus_volume("Disk", files)
        [self.volume] = volumes_of(Region.of(self.data))
        self.writes = RecordedWrites(folder, lambda *_, **__: None)
        self.writes._copies, self.writes._disk_before = [folder], lambda _: Region.of(self.data)
        self.recordings = Recordings(None, None, None)
        self.recordings._all.append(self.writes)

    def place(self, fork, offset=0):
        return Forks(self.volume.header).disk_offset(fork, offset)

    def write(self, offset, data):
        self.writes._log.add(0, offset, data)
        return self.writes

    def save(self, data, name="Note", fork="data"):
        return self.write(self.place(getattr(self.volume.item(name)._file, fork)), data)


@pytest.fixture
def staged(tmp_path):
    with contextlib.closing((made := Staged(tmp_path)).writes._file):
        yield made


def test_each_cut_names_what_its_write_touched(staged):
    header = staged.volume.header
    staged.save(b"new", fork="resource")
    for offset in (1024, *map(staged.place, (header.bitmap, header.extents_file, header.catalog_file))):
        writes = staged.write(offset, staged.data[offset : offset + 512])
    assert [str(disks).partition(" (")[0] for disks in writes.power_cuts()] == [
        "a power cut before the first of 5 writes",
        'a power cut after write 1 of 5, to the resource fork of "Disk:Note"',
        'a power cut after write 2 of 5, to the volume header of "Disk"',
        'a power cut after write 3 of 5, to the bitmap of "Disk"',
        'a power cut after write 4 of 5, to the extents file of "Disk"',
        'a power cut after write 5 of 5, to the catalog of "Disk"',
    ]


def test_a_failure_is_laid_to_a_cut_only_inside_its_loop(staged):
    staged.save(b"bad")
    writes = staged.save(b"new")
    with pytest.raises(AssertionError) as inside:
        for disks in writes.power_cuts():
            assert disks.read(NOTE).data in (b"old", b"new")
    assert 'write 1 of 2, to the data fork of "Disk:Note"' in staged.recordings.cut_behind(inside.value)
    with pytest.raises(AssertionError) as after:
        for _ in writes.power_cuts():
            break
        raise AssertionError
    assert staged.recordings.cut_behind(after.value) is None


def test_what_a_cut_left_unreadable_is_never_absent(staged):
    staged.write(
        staged.place(staged.volume.header.catalog_file, 20), (99).to_bytes(4)
    )  # Its count of records.
    whole, miscounted, headless = staged.write(1024, bytes(512)).power_cuts()
    assert (whole.exists("Disk:Gone"), miscounted.read(NOTE).data) == (False, b"old")
    for ask, path in [
        (miscounted.exists, "Disk:Gone"),
        (miscounted.read, "Disk:Gone"),
        (miscounted.names, "Disk"),
        (headless.exists, NOTE),
    ]:
        with pytest.raises(macrig.GuestError, match=r"the power cut left .* unreadable"):
            ask(path)


@pytest.mark.parametrize("question", ["read", "exists"])
def test_a_loop_that_saw_nothing_of_the_save_fails(staged, question):
    with pytest.raises(macrig.GuestError, match="wrote nothing"):
        staged.writes.power_cuts()
    writes = staged.save(b"new", "Other")
    assert all(getattr(disks, question)("Disk:Other") for disks in writes.power_cuts())
    with pytest.raises(macrig.GuestError, match="none of the 1 recorded writes changed what the loop read"):
        for disks in writes.power_cuts():
            getattr(disks, question)(NOTE)
    staged.recordings.require_loops()
    for disks in list(writes.power_cuts()):
        getattr(disks, question)(NOTE)
    with pytest.raises(macrig.InputError, match="has not seen the save"):
        staged.recordings.require_loops()


def test_a_recording_with_no_loop_fails_and_what_would_end_one_is_refused(user):
    with pytest.raises(macrig.InputError, match="never went through them"), user.open_vm() as vm:
        for wrong in (-1, "2", float("nan"), None):
            with pytest.raises(macrig.InputError, match="quiet_seconds"):
                vm.disk.recording(wrong)
        with pytest.raises(ZeroDivisionError), vm.disk.recording():
            raise ZeroDivisionError
        with vm.disk.recording(0) as writes:
            for refused in (vm.checkpoint, vm.restart, writes.power_cuts, vm.disk.recording().__enter__):
                with pytest.raises(macrig.InputError, match="record"):
                    refused()
            vm.shut_down()
        writes.power_cuts()
    assert (user.result.rung["outcome"], user.result.rung["cleanup"]) == ("failed", "clean")


def test_a_full_disk_on_this_computer_is_not_passed_off_as_fewer_writes(user):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    fault = pytest.raises(macrig.RigError, match="could not keep the writes")
    with fault, user.open_vm() as vm, vm.disk.recording(0) as writes:
        writes._log._file = Full()
        vm.shut_down()


def test_a_file_appears_whole_or_not_at_all(vm, now):
    with vm.disk.recording(quiet_seconds=0) as writes:
        now.files.put("Saved", "whole")
        vm.shut_down()
    path = "Macintosh HD:Saved"
    found = [disks.exists(path) and disks.read(path).data for disks in writes.power_cuts()]
    assert (list(dict.fromkeys(found)), len(found)) == ([False, b"whole"], len(writes) + 1)


@pytest.mark.long
def test_the_example_catches_the_save_in_place_and_passes_the_safe_one(user):
    shutil.copytree(EXAMPLE, user.path, dirs_exist_ok=True)
    result = user.pytest("--runxfail")
    assert list(result.outcomes.values()) == ["passed", "failed"], result.text
    message = result.rungs["test_a_save_in_place_is_caught"]["failure"]["message"]
    for said in (message, result.out):
        assert "The test was looking at a power cut after write" in said
        assert 'to the volume header of "Macintosh HD"' in said


@pytest.mark.long
def test_the_example_fails_in_the_same_way_when_it_is_reproduced(user):
    shutil.copytree(EXAMPLE, user.path, dirs_exist_ok=True)
    test = user.path / "test_power_cuts.py"
    test.write_text("".join(line for line in test.read_text().splitlines(True) if "xfail" not in line))
    user.pytest("-k", "in_place")
    user.macrig("reproduce", user.out, "test_a_save_in_place_is_caught").refused(1, "a power cut after write")


def are_equal(disks, others):
    pairs = zip(disks.images, others.images, strict=True)
    statuses = {subprocess.run(["qemu-img", "compare", "-q", *pair]).returncode for pair in pairs}
    assert statuses <= {0, 1}
    return statuses == {0}


@pytest.mark.long
def test_on_linux_a_recorded_cut_equals_a_real_cut_at_that_point(user, linux_images, each_qemu):
    with user.open_vm(PROFILE) as vm:
        run(vm, "mount /dev/sdb2 /plus hfs")
        point = vm.checkpoint()
        for steps in (1, 4):
            with vm.disk.recording(0) as writes:
                for number, folder in enumerate(["hd", "plus", "hd", "plus"][:steps]):
                    run(vm, f"write /{folder}/Note {number}")
                    run(vm, "sync")
                run(vm, "write /hd/Note still in the cache")
                real = vm.cut_power()
            *earlier, last = writes.power_cuts()
            assert (are_equal(last, real), are_equal(earlier[0], real)) == (True, False)
            vm.rewind(point)

        def notes(disks):
            paths = ("Linux HD:Note", "Documents:Note")
            with contextlib.suppress(macrig.GuestError):
                return tuple(disks.read(path).data if disks.exists(path) else None for path in paths)

        steps = [(None, None), (b"0", None), (b"0", b"1"), (b"2", b"1"), (b"2", b"3")]
        assert [state for state in dict.fromkeys(map(notes, [*earlier, last])) if state in steps] == steps


@pytest.mark.long
def test_on_linux_a_save_that_stays_in_the_cache_is_not_passed(user, linux_images, each_qemu):
    with user.open_vm(PROFILE) as vm:
        run(vm, "write /hd/Note old")
        run(vm, "sync")
        with vm.disk.recording(0) as writes:
            run(vm, "write /hd/Other something else")
            run(vm, "sync")
            run(vm, "write /hd/Note new")
            assert vm.files.get("Note").data == b"new"
        with pytest.raises(macrig.GuestError, match="has not seen the save"):
            for disks in writes.power_cuts():
                assert disks.read("Linux HD:Note").data in (b"old", b"new")
        vm.rewind(vm.checkpoint())
