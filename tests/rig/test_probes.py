"""The probes that say that a guest without NOW is up."""

import asyncio
import json

import macrig
import pytest
from macrig.base.waiting import Deadline
from macrig.now.worker import ask_worker
from PIL import Image
from support.linux import on_linux, run

ON_SCREEN = "machine.screen = true\nworker.still_seconds = 1\n"


@pytest.mark.parametrize(
    ("send", "words"),
    [("", "no sign of life"), ('worker.send = "?"', "no 'hanging' on the serial port")],
    ids=["", "send"],
)
@pytest.mark.long
def test_a_restored_guest_that_is_dead_does_not_pass_on_its_old_output(user, send, words):
    hung = 'disks = [{ builtin = "reference" }]\nmachine.prom_env.macrig-fault = "hang"\n'
    hung += "deadlines = { restore = 3, shutdown = 0.1 }"
    user.profile(
        "hung", f'{hung}\nworker.probe = "serial"\nworker.pattern = "hanging"\n{send}', extends="plain"
    )
    with pytest.raises(macrig.GuestTimeout, match="did not power off"), user.open_vm("hung"):
        pass
    assert (user.result.rung["start"], words in user.result.rung["start_reason"]) == ("cold", True)


@on_linux
def test_a_test_reads_the_same_after_a_restore_as_after_a_boot(vm):
    assert vm.serial.text.count("linux ready") == 1
    assert run(vm, "echo first") == "first"


@pytest.mark.long
def test_a_missing_image_is_recorded_once_and_never_replaced(user):
    user.profile("seen", f'{ON_SCREEN}worker.probe = "screen"\nworker.image = "up.png"', extends="firmware")
    with pytest.raises(macrig.InputError, match="--macrig-update-screens"), user.open_vm("seen", cold=True):
        pass
    for touched in (True, False):
        with user.open_vm("seen", cold=True, update_screens=True) as vm:
            assert Image.open(user.path / "vm-images/up.png").size == vm.screen.capture().size
        assert bool(user.result.rung["touched"]) == touched
    assert len(Image.open(user.path / "vm-images/up.png").getcolors()) > 1


def test_a_machine_that_boots_nothing_has_not_settled(user):
    user.profile(
        "empty", 'worker = { probe = "still", still_seconds = 0.2 }\ndeadlines.boot = 3', extends="firmware"
    )
    with pytest.raises(macrig.GuestTimeout, match="had not settled"), user.open_vm("empty", cold=True):
        pass


def test_the_worker_is_asked_again_while_an_earlier_knock_goes_unanswered():
    knocks = []

    async def answer(reader, writer):
        knocks.append(reader)
        if len(knocks) == 2:
            still_waiting = await knocks[0].readline() and not knocks[0].at_eof()
            writer.write(json.dumps({"ok": True, "result": {"first": still_waiting}}).encode() + b"\n")
        await reader.read() if len(knocks) > 1 else await asyncio.Event().wait()

    async def knock():
        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        try:
            return await ask_worker(server.sockets[0].getsockname()[1], Deadline(60))
        finally:
            server.close()

    assert asyncio.run(knock()) == {"first": True}
