# test_network.py
import socket


def test_the_guest_is_a_server(vm):
    with socket.create_connection(("127.0.0.1", vm.network.forward(1400))) as connection:
        connection.sendall(b'{"proto":1,"id":1,"verb":"hello","args":{}}\n')
        assert b"machineId" in connection.recv(1000)
