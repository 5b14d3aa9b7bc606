"""`macrig image bake`."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest
from macrig.disk.files import open_volumes
from macrig.images.bake import HandsOnMac, hand_to_person
from macrig.machine.alert_frames import find_alert
from macrig.machine.keyboard import press_chord
from macrig.machine.screen import capture
from macrig.profiles.profile import load_profile
from macrig.toolbox.backend import MemoryBackend
from macrig.ui.backend import Action
from macrig.ui.model import AppView
from support import disks
from support.habits import with_habits
from support.images import add, digest
from support.processes import until


def bake(user, request, *flags, restart=False):
    shutil.copy(Path(disks.__file__).with_name("person.py"), user.path)
    process = user.start("person", "image", "bake", "mine", "--vnc", *flags)
    address = re.search(r"vnc://127\.0\.0\.1:(\d+) with the password \w{8}", process.stdout.readline())
    with until(lambda: socket.create_connection(("127.0.0.1", int(address[1])))) as viewer:
        assert viewer.recv(4) == b"RFB "
    return user.finish(process, "restart\n" * restart + json.dumps(request) + "\n")


@pytest.mark.long
def test_a_bake_becomes_the_next_version_only_if_it_qualifies(user, disk):
    assert add(user, disk).status == 0
    profile, first = user.path / "vm-images/mine.toml", user.path / "vm-images/mine-1.img"
    profile.write_text(written := "# Ours\n" + profile.read_text())
    user.write("Installers/Read Me.txt", "hello")

    bake(user, {"type": "file.move", "path": "Forth:Toolbox", "toPath": "Toolbox"}).refused(
        1, "Forth:Toolbox", "is unchanged"
    )
    assert profile.read_text() == written

    result = bake(
        user,
        {"type": "file.move", "path": "Toolbox", "toPath": "Forth:Toolbox"},
        "--attach",
        "Installers",
        restart=True,
    )
    result.refused(0, "It restarted with clean volumes, in a new QEMU")
    second = first.with_name("mine-2.qcow2")
    assert profile.read_text() == written.replace(first.name, second.name).replace(
        digest(first), digest(second)
    )
    assert digest(first) == digest(disk)
    assert not list(first.parent.glob("*draft*"))
    with open_volumes(second) as (volume,):
        assert volume.find("Forth:Toolbox")


@pytest.mark.long
def test_a_script_takes_the_persons_place(user, disk):
    assert add(user, disk).status == 0
    user.write("steps.py", "def install(now):\n    now.files.put('Baked', 'in')\ndef slip(vm):\n    1 / 0")
    user.macrig("image", "bake", "mine", "--script", "absent.py").refused(
        2, "cannot run the script absent.py"
    )
    user.macrig("image", "bake", "mine", "--script", "steps.py:slip").refused(
        1, "steps.py, line 4: ZeroDivisionError"
    )
    user.macrig("image", "bake", "mine", "--script", "steps.py:install").refused(0, "is now mine-2.qcow2")
    with open_volumes(user.path / "vm-images/mine-2.qcow2") as (volume,):
        assert volume.read("Baked").data == b"in"


@pytest.mark.long
def test_a_person_may_quit_programs_and_stay_in_macsbug(user):
    """The person's input is sent as QEMU's window sends it, with no word to the watch for crashes."""
    macs = []

    def work(*_):
        machine = macs[0].machine
        backend = MemoryBackend(lambda: machine)
        until(lambda: backend.read(None, 0).finder.menus)
        launch = Action("launch", AppView("Notes"), text="Macintosh HD:Applications:Notes")
        for is_last in (False, True):
            backend.perform(launch, None, 60)
            notes = until(
                lambda: next((a for a in backend.read(None, 0).apps if a.front and a.windows), None)
            )
            if not is_last:
                press_chord(machine, "command-q")
                assert until(lambda: backend.read(None, 0).finder.front)
        (debug,) = (menu for menu in notes.menus if menu.title == "Debug")
        backend.perform(Action("choose", notes, element=debug.items[0], menu=debug), None, 60)
        assert until(lambda: getattr(find_alert(capture(machine)), "kind", None) == "debugger")
        machine.qemu.pause(5)  # A watch would have raised in half that time.
        raise KeyboardInterrupt

    profile = load_profile(with_habits(user, "macsbug"), user.path)
    with pytest.raises(KeyboardInterrupt):
        hand_to_person(profile, lambda setup: macs.append(HandsOnMac(setup)) or macs[0], "vnc", work)
