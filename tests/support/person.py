"""`macrig`, with a stand-in for the person at a bake.

In each life it takes a line of its standard input: a request to send before it shuts down, or `restart`.
"""

import json
import sys

from macrig.base.waiting import Deadline
from macrig.cli.main import main
from macrig.now.wire.shutdown import Leaving, shut_down_arguments
from macrig.rig.emulated_mac import EmulatedMac


async def choose_restart(link):
    await link.command("front", {"target": "Finder"})
    while isinstance(arguments := shut_down_arguments(scene := await link.scene()), str):
        pass
    (menu,) = (menu for menu in scene.menubar.menus if menu.title == "Special")
    await link.command(
        "menuact", arguments | {"item": next(i.index for i in menu.items if i.title == "Restart")}
    )


async def work(switchboard, line):
    link = await switchboard.take_over()
    if line == "restart":
        return await choose_restart(link)
    await link.request(json.loads(line), "file.result")
    return await Leaving((), lambda *_, **__: None, None).choose_shut_down(link, Deadline(60))


def show_screen(mac, real=EmulatedMac.show_screen):
    print(real(mac), flush=True)
    mac.machine.qemu.wait(work(mac.switchboard, sys.stdin.readline().strip()), 120)
    return ""


EmulatedMac.show_screen = show_screen
main()
