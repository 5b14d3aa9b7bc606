"""Fixtures for tests of the built-in host, with the scripted guest."""

import pytest

from support.fake_guest import FakeGuest
from support.host_process import TOKEN, HostProcess


@pytest.fixture
def deadlines():
    """Tests that wait for one to pass parametrize this."""
    return {}


@pytest.fixture
def host(tmp_path, deadlines):
    host = HostProcess(tmp_path, **deadlines)
    yield host
    host.kill()
    assert "Traceback" not in host.log.read_text()


@pytest.fixture
def guest(host):
    guest = FakeGuest()
    host.attach(guest)
    yield guest
    guest.hang_up()
    assert guest.offences == []


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "token"
    path.write_text(TOKEN)
    return path
