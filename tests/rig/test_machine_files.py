"""`vm.files`, which reads a running machine by shutting down a copy of it."""

import contextlib
import re
import select
import shutil
import socket
import time
from pathlib import Path

import macrig
import pytest
from macrig import ClassicFile, expect
from macrig.disk.files import open_volumes
from macrig.evidence.events import read_events
from macrig.machine.clock import find_time
from macrig.machine.low_memory import SEARCHED, read_memory
from macrig.machine.pausing import paused
from macrig.rig.machine_files import MachineFiles
from support.linux import PROFILE, on_linux, run
from support.processes import until

FROM_1904_TO_1970 = 2_082_844_800
WRITES_AS_IT_QUITS = """\\ Writes two files and calls a server when it is asked to quit.
: main  begin next-event nip quit-event = until
   s" late" 1413830740 s" Work:Made" write-file drop  s" late" 1413830740 s" Kept" write-file drop
   s" hello" s" 10.0.2.200" 8001 exchange drop 2drop ;
"""


def mac_clock_lag(vm):
    memory, now = read_memory(vm._machine(), 0, SEARCHED), time.time() + FROM_1904_TO_1970
    address = find_time(memory, int(now))
    return now - int.from_bytes(memory[address : address + 4])


def test_a_read_leaves_the_machine_and_its_evidence_as_they_were(vm, now):
    file = ClassicFile(b"data", b"resource", "TEXT", "ttxt")
    now.files.put("Both", file)
    app = now.launch("Applications:Notes")
    app.menu("Debug", "Crash on Quit")
    app.menu("File", "New")
    app.window("untitled").field().fill("unsaved")
    worker = socket.create_connection(("127.0.0.1", vm.network.forward(1400)), 30)
    worker.sendall(b'{"proto":1,"id":1,')
    until(
        lambda: re.search(
            r"ESTABLISHED.* 1400 ", vm.qmp.execute("human-monitor-command", {"command-line": "info usernet"})
        )
    )
    before, earlier = (vm.pid, vm._mac.switchboard.application_line), len(read_events(vm.evidence))

    with worker:
        entry = vm.files.stat("Both")
        events = read_events(vm.evidence)[earlier:]
        worker.sendall(b'"verb":"hello","args":{}}\n')
        assert b"machineId" in worker.recv(1000)

    assert [event["action"] for event in events if event["event"] == "step"] == ["MachineFiles.stat"]
    assert {event["event"] for event in events} <= {"step", "step-end", "screenshot", "qemu-event", "wire"}
    assert not list(vm.evidence.glob("copy-*"))
    assert (vm.pid, vm._mac.switchboard.application_line) == before
    assert entry == now.files.stat("Both")
    expect(app.window("untitled").field()).to_have_text("unsaved")
    app.menu("Debug", "Crash on Quit")


def test_what_a_program_writes_only_because_the_copy_quit_it_is_no_answer(vm, now):
    now.files.make_folder("Work")
    now.files.put("Kept", "early")
    now.files.put("Quitter", ClassicFile(WRITES_AS_IT_QUITS.encode(), type="APPL"))
    now.launch("Quitter")
    with socket.create_server(("127.0.0.1", 0)) as server, contextlib.ExitStack() as stack:
        assert vm.network.expose(server.getsockname()[1]) == ("10.0.2.200", 8001)
        taken = stack.enter_context(vm._rig.clean_disks())  # One copy serves all of these.
        assert select.select([server], [], [], 0)[0] == []
        files = MachineFiles(lambda: contextlib.nullcontext(taken))
        doubtful = [(files.get, "Kept"), (files.stat, "Work:Made"), (files.names, "Work")]
        for read, path in [*doubtful, (files.stat, "Work:Perhaps Removed")]:
            with pytest.raises(macrig.GuestError, match="when the guest's programs quit") as raised:
                read(path)
            assert raised.value.category == "cannot-tell"
        assert files.get("Quitter").type == "APPL"
    assert now.files.get("Kept").data == b"early"


def test_paths_after_shut_down(vm, now):
    now.files.make_folder("Work")
    now.files.put("Work:Note", file := ClassicFile(b"data", b"", "TEXT", "ttxt"))
    folder, top = now.files.stat("Work"), now.files.names()
    vm.shut_down()
    for path in ("Work:Note", ":work:note", "Macintosh HD:Work:Note"):
        assert vm.files.get(path) == file
    assert vm.files.stat("Work") == folder
    assert vm.files.names() == vm.files.names("Macintosh HD") == top
    assert vm.files.stat("Work:Other") is vm.files.stat("Nowhere:Note") is None
    with pytest.raises(macrig.GuestError, match="Did you mean Note"):
        vm.files.get("Work:Notes")
    with pytest.raises(macrig.InputError, match="is a folder"):
        vm.files.get("Work")
    with pytest.raises(macrig.InputError, match="not a path in the guest"):
        vm.files.get(Path("Work"))


@on_linux
def test_linux_gives_what_it_has_not_flushed_and_runs_on(vm, tmp_path):
    run(vm, "write /hd/Note one")
    vm.qmp.execute("stop")
    with pytest.raises(macrig.InputError, match="is paused"):
        vm.files.names()
    image = shutil.copyfile(vm._mac.disks.overlays[0], tmp_path / "as it stands.qcow2")
    vm.qmp.execute("cont")
    with open_volumes(image) as (volume,):
        assert volume.find("Note") is None
    assert vm.files.get("Note").data == b"one"

    run(vm, "write /hd/Note two")
    vm.serial.send("echo not yet read\n")
    assert vm.files.get("Linux HD:Note").data == b"two"
    vm.serial.expect("ok not yet read")


@pytest.mark.long
@on_linux
def test_after_a_checkpoint_a_rewind_and_a_restart(vm):
    run(vm, "write /hd/Note one")
    assert vm.files.get("Note").data == b"one"
    point = vm.checkpoint()
    run(vm, "remove /hd/Note")
    assert vm.files.stat("Note") is None
    vm.rewind(point)
    assert "Note" in vm.files.names()
    vm.restart()
    run(vm, "write /hd/Note two")
    assert vm.files.get("Note").data == b"two"


@pytest.mark.long
def test_mac_os_gets_back_the_time_of_a_pause(vm):
    before = mac_clock_lag(vm)
    with paused(vm._machine()):
        time.sleep(3.5)  # Time counts whole seconds, so a shorter pause could not be told from rounding.
    assert abs(mac_clock_lag(vm) - before) < 1.6
    vm.checkpoint()
    assert abs(mac_clock_lag(vm) - before) < 2  # The restore does not give it back a second time.


def test_a_copy_that_leaves_its_disk_dirty_gives_no_answer(user):
    with pytest.raises(macrig.GateError), user.open_vm("reference", fault="dirty-shutdown") as vm:
        with pytest.raises(macrig.GuestError, match=r"did not shut down clean.*was not unmounted") as raised:
            vm.files.stat("Absent")
        still_runs = vm.qmp.execute("query-status")["running"]
    assert (raised.value.category, still_runs) == ("copy-failed", True)
    assert Path(str(raised.value).rpartition(" at ")[2]).read_bytes().startswith(b"\x89PNG")
    assert len(user.result.events("gate")) == len(user.result.events("failure")) == 1


@pytest.mark.macrig(image="firmware")
def test_a_profile_that_cannot_shut_down_is_refused(vm):
    with pytest.raises(macrig.InputError, match='route is "none"'):
        vm.files.names()


@pytest.mark.long
@pytest.mark.macrig(image="reference-plain")
def test_without_now_and_with_unsaved_text(vm):
    see = vm.screen.wait_for_text
    for name in ("Macintosh HD", "Applications", "Notes"):
        vm.mouse.double_click(see(name))
    vm.mouse.click(see("New Note"))
    see("untitled")
    vm.keyboard.type("Buy floppies")
    see("Buy floppies")
    pointer = vm.mouse.position

    assert "Applications" in vm.files.names()

    assert vm.mouse.position == pointer
    events = read_events(vm.evidence)
    (read,) = (event["number"] for event in events if event.get("action") == "MachineFiles.names")
    assert [event["event"] for event in events if event.get("number") == read] == ["step", "step-end"]
    see("Buy floppies")
    vm.menu("File", "Quit")
    vm.mouse.click(see("Don't Save"))


@pytest.mark.long
def test_a_second_disk_with_hfs_plus_and_a_cd(user, linux_images):
    user.write("Extras/Read Me", "on the CD")
    disks = "".join(f'[[disks]]\nfile = "{linux_images / name}"\n' for name in ("boot.img", "plus.img"))
    user.write("vm-images/steps.py", (PROFILE.parent / "steps.py").read_text())
    before, _, rest = PROFILE.read_text().partition("[[disks]]")
    user.write("vm-images/two.toml", before + disks + rest[rest.index("[worker]") :])
    with user.open_vm("two", attach=user.path / "Extras") as vm:
        run(vm, "write /plus/Note plus")
        entry = vm.files.stat("Linux Plus:Note")
        on_cd = vm.files.get("Extras:Read Me").data
    assert (entry["dataBytes"], on_cd) == (4, b"on the CD")
    assert abs(entry["modified"] - FROM_1904_TO_1970 - time.time()) < 600
