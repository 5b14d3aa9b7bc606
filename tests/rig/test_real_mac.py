"""A real Mac that dials in."""

import contextlib
import socket

import pytest
from support.dialling_mac import mac_dialling
from support.processes import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.long
def test_a_mac_that_dials_in(user, tmp_path):
    port = free_port()
    for name in ("Reference Mac", "Lab G4"):
        user.write(
            f"vm-images/{name[:3]}.toml", f'format = 1\n[wire]\n[metal]\nname = "{name}"\nport = {port}'
        )
    with mac_dialling(port, tmp_path):
        result = user.ladder(
            "--image=Ref", "--rung=simple", "--rung=guest-home", "--rung=divergent-promotion"
        ).passed()
        assert {rung["cleanup"] for rung in result.run["rungs"]} == {"not-applicable"}
        assert result.run["level"] == "reference"
        assert result.events("qemu-started", "simple") == []
        assert user.ladder("--image=Lab", "--rung=simple").refused(1).cause == ("qualify", "wrong-machine")


def test_only_the_declared_real_mac_gives_metal_evidence(user):
    from macrig.now.wire.connection import control_frame

    port = free_port()
    user.write(
        "vm-images/lab.toml", f'format = 1\n[wire]\n[metal]\nname = "Lab G4"\nmodel = "G4"\nport = {port}'
    )
    process = user.tests("def test_it(vm): pass").start_pytest("--macrig-image=lab")
    hello = {
        "type": "hello",
        "contract": 2,
        "side": "guest",
        "version": "1",
        "name": "Lab G4",
        "machine": {"model": "G4"},
    }

    def dial():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))

    with until(dial) as line:
        line.sendall(control_frame(hello))
        assert user.finish(process).passed().run["level"] == "metal"
