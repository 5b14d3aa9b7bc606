import contextlib
import os
import subprocess

import pytest
from macrig.classic import macbinary
from support.bare_guest import BareGuest
from support.guest_fixtures import make_disk, native  # noqa: F401


def pytest_itemcollected(item):
    """A test that boots a guest of its own spends seconds in the firmware, and only a change to the guest breaks it."""
    if "boot" in getattr(item, "fixturenames", ()):
        item.add_marker("long")


@pytest.fixture
def guest(native):  # noqa: F811
    with native() as guest:
        yield guest


@pytest.fixture
def host(guest):
    return guest.connect()


@pytest.fixture
def boot(make_disk):  # noqa: F811
    """Starts the guest in QEMU."""
    with contextlib.ExitStack() as running:
        yield lambda disk=None, **options: running.enter_context(
            contextlib.closing(BareGuest(disk or make_disk(), **options))
        )


@pytest.fixture(scope="module")
def booted(make_disk):  # noqa: F811
    """One guest in QEMU and its host, for tests that leave nothing running in it."""
    with contextlib.closing(BareGuest(make_disk())) as guest:
        host = guest.connect()
        host.show_projects()
        yield guest, host


@pytest.fixture(scope="session")
def read_folder(tmp_path_factory):
    """The files in a folder of a disk, as hfsutils lists them and copies them out."""
    home = tmp_path_factory.mktemp("hfsutils")

    def hfs(*command):
        environment = os.environ | {"HOME": str(home)}
        return subprocess.run(command, env=environment, capture_output=True, check=True).stdout

    def read(disk, folder):
        hfs("hmount", disk, "1")
        files = {}
        for name in hfs("hls", "-1aN", folder).splitlines():
            hfs("hcopy", "-m", folder.encode() + b":" + name, home / "file.bin")
            files[name.decode("mac_roman")] = macbinary.decode((home / "file.bin").read_bytes())[1]
        hfs("humount")
        return files

    return read
