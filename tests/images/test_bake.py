"""`macrig image bake`."""

import hashlib
import json
import re
import shutil
import socket
from pathlib import Path

import pytest
from macrig.disk.files import open_volumes
from macrig.disk.reference import write_reference_disk
from support import disks
from support.processes import until


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def disk(user):
    write_reference_disk(path := user.path / "My Mac, é.dsk")
    return path


def add(user, disk, *flags):
    return user.macrig("image", "add", "mine", disk, "--like", "reference", *flags)


def bake(user, request, *flags):
    shutil.copy(Path(disks.__file__).with_name("person.py"), user.path)
    process = user.start("person", "image", "bake", "mine", "--vnc", *flags)
    address = re.search(r"vnc://127\.0\.0\.1:(\d+) with the password \w{8}", process.stdout.readline())
    with until(lambda: socket.create_connection(("127.0.0.1", int(address[1])))) as viewer:
        assert viewer.recv(4) == b"RFB "
    return user.finish(process, json.dumps(request) + "\n")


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
        user, {"type": "file.move", "path": "Toolbox", "toPath": "Forth:Toolbox"}, "--attach", "Installers"
    )
    assert result.status == 0, result.text
    second = first.with_name("mine-2.qcow2")
    assert profile.read_text() == written.replace(first.name, second.name).replace(
        digest(first), digest(second)
    )
    assert digest(first) == digest(disk)
    assert not list(first.parent.glob("*draft*"))
    with open_volumes(second) as (volume,):
        assert volume.find("Forth:Toolbox")
