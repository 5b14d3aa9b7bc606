"""TCP between a test and its guest."""

import contextlib
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from macrig import InputError
from macrig.machine.network import MAX_EXPOSED
from support.linux import greeting_server, on_linux, run


def ask(port):
    with socket.create_connection(("127.0.0.1", port), 60) as connection, connection.makefile("rb") as reply:
        connection.sendall(b'{"proto":1,"id":1,"verb":"hello","args":{}}\n')
        return reply.readline()


@on_linux
def test_many_connections_each_way(vm):
    with greeting_server() as one, greeting_server() as two:
        places = [vm.network.expose(port) for port in (one, two, one)]
        assert places[0] == places[2] != places[1]
        assert {run(vm, "connect {} {}".format(*places[n % 2])) for n in range(30)} == {"hello linux"}
    with ThreadPoolExecutor(4) as threads:  # As many as the guest's own server queues.
        assert all(b'"linux"' in reply for reply in threads.map(ask, [vm.network.forward(1400)] * 100))


@on_linux
def test_the_guest_reaches_only_what_is_exposed(vm):
    with socket.create_server(("127.0.0.1", 0)) as hidden, greeting_server() as port:
        address, guest_port = vm.network.expose(port)
        for place in (
            f"{address} {guest_port + 1}",
            *(f"{a} {hidden.getsockname()[1]}" for a in (address, "10.0.2.2")),
        ):
            vm.serial.send(f"connect {place}\n")
            vm.serial.expect(r"(?m)^(ok|error .*?) ?\r?\n")  # Refused, or closed with nothing said.
        hidden.setblocking(False)
        with pytest.raises(BlockingIOError):
            hidden.accept()


@pytest.mark.long
def test_a_forward_works_cold_and_lasts_through_a_restart(user):
    with user.open_vm(cold=True) as vm:
        port = vm.network.forward(1400)
        assert b"macrig-reference" in ask(port)
        vm.restart()
        assert b"macrig-reference" in ask(port)
        with socket.create_connection(("127.0.0.1", vm.network.forward(1401)), 60) as unanswered:
            assert unanswered.recv(1) == b""
    assert port not in [each.laddr.port for each in psutil.Process().net_connections("tcp")]


@pytest.mark.macrig(image="firmware")
def test_mistakes_and_the_limit(vm):
    with pytest.raises(InputError, match="from 1 to 65535, not '80'"):
        vm.network.forward("80")
    with contextlib.ExitStack() as servers:
        ports = [
            servers.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for _ in range(MAX_EXPOSED + 1)
        ]
        assert len({vm.network.expose(port) for port in ports[:-1]}) == MAX_EXPOSED
        with pytest.raises(InputError, match=f"at most {MAX_EXPOSED}"):
            vm.network.expose(ports[-1])
