"""`macrig`, with a stand-in for the person at a bake: it sends the request on its standard input, and shuts down."""

import json
import sys

from macrig.base.waiting import Deadline
from macrig.cli.main import main
from macrig.machine.machine import Machine
from macrig.wire.shutdown import choose_shut_down


async def work(machine, request):
    link = await machine.switchboard.take_over()
    await link.request(request, "file.result")
    await choose_shut_down(link, Deadline(60))


def show_screen(machine, real=Machine.show_screen):
    print(real(machine), flush=True)
    machine.qemu.wait(work(machine, json.loads(sys.stdin.readline())), 120)
    return ""


Machine.show_screen = show_screen
main()
