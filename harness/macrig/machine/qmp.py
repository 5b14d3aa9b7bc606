"""QEMU's monitor, for tests."""

import re
from collections.abc import Callable
from typing import Any

from macrig.base.errors import InputError
from macrig.base.steps import step
from macrig.machine.machine import Machine

_HUMAN = "human-monitor-command"
# These only look at the machine, or do what a person at it could. Listing them, and not the others, means that a
# command of a later QEMU is refused until it is known to be safe.
_SAFE = re.compile(
    r"""(x-)?query-.* | qom-get | qom-list.* | device-list-properties | trace-event.* | ringbuf[-_]read
    | screendump | p?memsave | dump-guest-memory | dumpdtb | set_password | expire_password | change-vnc-password
    | stop | cont | quit | system_(powerdown|reset|wakeup) | (inject-)?nmi | announce[-_]self
    | send-?key | input-send-event | mouse_(move|button) | chardev-send-break
    | info | help | \? | xp? | p | print | sum | i | o | cpu | g[pv]a2[gh][pv]a | log | logfile | s | c | q""",
    re.VERBOSE,
)
_SENDS_INPUT = re.compile("send-?key|input-send-event|mouse_button")
_LIMITS = ("bps", "bps_rd", "bps_wr", "iops", "iops_rd", "iops_wr")
# These involve no file, but last only as long as one QEMU. Each maps to a test of whether a call undoes it.
_TEMPORARY: dict[str, Callable[[dict[str, Any]], bool]] = {
    "set_link": lambda arguments: bool(arguments.get("up")),
    "block_set_io_throttle": lambda arguments: not any(map(arguments.get, _LIMITS)),
}
# The first pattern that is found in a refused command's name gives the reason.
_REASONS = {
    "^(set_link|block_set_io_throttle)$": f"would be lost at a checkpoint or restart, and macrig follows it only as "
    f"a QMP command. Send it without {_HUMAN}.",
    "snapshot|(save|load|del)vm|migrate|replay|xen": "would save or replace the machine's state out of sight of the "
    "disk check. Use vm.checkpoint() and vm.rewind(point).",
    "hostfwd|netdev": "would change the network until the next checkpoint or restart only. "
    "Use vm.network.forward(guest_port) or vm.network.expose(port).",
    "block|drive|^change|eject|commit|qemu-io|nbd|job|transaction|fd": "would change the guest's disks or media with "
    "no digest in the receipt, out of sight of the disk check, and a checkpoint or restart would drop the change. "
    'Use vm.cdrom or vm.disk, or give the guest a file with attach: @pytest.mark.macrig(attach="disc.img").',
    "": "would change the machine in a way that no receipt describes, and a checkpoint or restart would drop the "
    "change. Put a device in the profile's machine.arguments. Give the guest a file or folder with attach: "
    '@pytest.mark.macrig(attach="disc.img").',
}


class Qmp:
    """`vm.qmp`: QEMU's monitor. Every command is recorded in the test's events."""

    def __init__(self, machine: Callable[[], Machine]) -> None:
        self._machine = machine

    @step
    def execute(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        """Run one QMP command and return its result: `vm.qmp.execute("query-status")["running"]`.

        Raises InputError for a command that would change the machine's media, disks, devices or saved state.
        """
        machine, given = self._machine(), arguments or {}
        # A misspelt command gets QEMU's own answer.
        if (reason := refusal(command, given)) and _has_command(machine, command):
            raise InputError(reason)
        if machine.watcher and _SENDS_INPUT.match(str(given.get("command-line", command)).strip()):
            machine.watcher.while_waiting()
        machine.record("qmp", command=command, arguments=arguments or {})
        result = machine.qemu.wait(machine.qemu.execute(command, arguments))
        if is_undone := _TEMPORARY.get(command):
            change = f"{command} on {given.get('name') or given.get('device') or given.get('id')}"
            (machine.temporary_changes.discard if is_undone(given) else machine.temporary_changes.add)(change)
        return result

    @property
    def events(self) -> list[dict[str, Any]]:
        """Every event that QEMU has sent since the machine was last turned on, oldest first."""
        return list(self._machine().qemu.events)


def refusal(command: str, arguments: dict[str, Any]) -> str | None:
    """Return why a test may not send this command, or None if it may."""
    if command in _TEMPORARY:
        return None
    if command == _HUMAN:
        # The monitor reads a command's name up to a space or a slash, and takes one command from a line.
        command = re.split(r"[\s/]", str(arguments.get("command-line", "")).strip())[0] or "help"
    if _SAFE.fullmatch(command):
        return None
    reason = next(reason for pattern, reason in _REASONS.items() if re.search(pattern, command))
    return f"vm.qmp refuses {command!r}, which {reason}"


def refuse_to_drop_changes(machine: Machine, by: str) -> None:
    """Raise InputError if the QEMU that takes this one's place would lack a change that the test has made."""
    if machine.temporary_changes:
        changes = " and ".join(sorted(machine.temporary_changes))
        raise InputError(
            f"{by} would drop vm.qmp's {changes}. Undo that first, and send it again afterwards."
        )


def _has_command(machine: Machine, command: str) -> bool:
    return any(each["name"] == command for each in machine.qemu.wait(machine.qemu.execute("query-commands")))
