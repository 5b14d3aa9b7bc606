"""`macrig`, with a stand-in for the person at a bake.

In each life it takes a line of its standard input: a request to send before it shuts down, or `restart`.
"""

import json
import sys

from macrig.base.waiting import Deadline
from macrig.cli.main import main
from macrig.now.wire.backend import WireBackend
from macrig.rig.emulated_mac import EmulatedMac
from macrig.ui.cleanup import Cleanup
from macrig.ui.desktop import Desktop


def work(mac, line):
    wire = WireBackend(mac.switchboard.take_over, mac.machine.qemu.wait, deadline := Deadline(120))
    cleanup = Cleanup(Desktop(wire, 2, mac.pause, mac.screenshot, lambda crash: None))
    if line == "restart":
        choice, seen = cleanup.reach_finder(deadline)
        (restart,) = (item for item in choice.menu.items if item.title == "Restart")
        return wire.perform(choice._replace(element=restart), seen, deadline.remaining)
    wire._ask(lambda link: link.request(json.loads(line), "file.result"))
    return cleanup.choose_shut_down(deadline)


def show_screen(mac, real=EmulatedMac.show_screen):
    print(real(mac), flush=True)
    work(mac, sys.stdin.readline().strip())
    return ""


EmulatedMac.show_screen = show_screen
main()
