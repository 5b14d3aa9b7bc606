"""`macrig image bake`."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest
from macrig.disk.files import open_volumes
from support import disks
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
