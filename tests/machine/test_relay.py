"""The relay, which hands each of the guest's connections to the harness."""

import array
import select
import socket
import subprocess
import sys

import psutil
import pytest
from macrig.base.sockets import accept, make_socket_folder, open_inbox
from macrig.machine import relay
from support.macos_kernel import collect_garbage, imitates_macos


@pytest.fixture
def dialled():
    """An inbox at which a connection waits, the relay that sent it, and the guest's end."""
    path = make_socket_folder() / "dial"
    guest, connection = socket.socketpair()
    guest.settimeout(20)
    guest.sendall(b"hello")
    with open_inbox(path) as inbox, guest:
        with connection:
            process = subprocess.Popen([sys.executable, "-IS", relay.__file__, path], stdin=connection)
        assert select.select([inbox], [], [], 60)[0]
        yield inbox, process, guest
    process.kill()
    process.wait()
    path.unlink()
    path.parent.rmdir()


@imitates_macos
def test_a_connection_outlasts_the_flush_of_sockets_in_flight(dialled):
    inbox, process, guest = dialled
    while psutil.Process(process.pid).status() not in (psutil.STATUS_SLEEPING, psutil.STATUS_ZOMBIE):
        pass  # The relay has sent the connection, and is about to wait or to end.
    [(_, _, copies)] = inbox.recvmsg(16, socket.CMSG_SPACE(8), socket.MSG_PEEK)[1]
    collect_garbage(array.array("i", copies), process.pid)

    with accept(inbox)[0] as connection:
        assert connection.recv(16) == b"hello"
        assert process.wait(20) == 0
    assert guest.recv(1) == b""


def test_the_relay_ends_if_the_harness_never_takes_the_connection(dialled):
    inbox, process, _ = dialled
    inbox.close()
    assert process.wait(20) == 0
