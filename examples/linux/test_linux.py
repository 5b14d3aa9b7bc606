import socket

from guest import greeting_server, run


def test_a_file_lasts_through_a_restart(vm):
    run(vm, "mount /dev/sdb2 /plus hfs")
    assert run(vm, "cat /plus/Greeting.txt") == "Hello from a packed folder"
    run(vm, "write /plus/Note kept")
    with vm.restarting():
        vm.serial.send("reboot\n")
    run(vm, "mount /dev/sdb2 /plus hfs")
    assert run(vm, "cat /plus/Note") == "kept"


def test_the_guest_calls_the_tests_server(vm):
    with greeting_server() as port:
        address, guest_port = vm.network.expose(port)
        assert run(vm, f"connect {address} {guest_port}") == "hello linux"


def test_the_test_calls_the_guests_server(vm):
    with socket.create_connection(("127.0.0.1", vm.network.forward(1400))) as connection:
        connection.sendall(b"who are you?\n")
        assert b'"machineId":"linux"' in connection.makefile("rb").readline()
