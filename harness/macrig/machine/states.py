"""Saving a running machine's state to a file, and starting another machine from it."""

import asyncio
import contextlib
import shutil
import socket
from pathlib import Path

from macrig.base.errors import RigError
from macrig.machine import decrementer
from macrig.machine.machine import Machine
from macrig.machine.qemu import Qemu

_FULL_SPEED = 2**40


async def save_state(machine: Machine, path: Path) -> int:
    """Save a stopped machine, and return its decrementer, which `restore_state` needs.

    The state goes through a socket, which every QEMU version can write to.
    """
    qemu, address = machine.qemu, machine.places.sockets / "save"
    ticks = await decrementer.read_for_saving(qemu, machine.places.sockets)

    def copy(connection: socket.socket) -> None:
        connection.setblocking(True)
        with connection, connection.makefile("rb") as stream, path.open("wb") as file:
            shutil.copyfileobj(stream, file)

    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen()
        listener.setblocking(False)
        await _report_migration(qemu)
        await qemu.execute("migrate-set-parameters", {"max-bandwidth": _FULL_SPEED})
        await qemu.execute("migrate", {"uri": f"unix:{address}"})
        connection, _ = await asyncio.get_running_loop().sock_accept(listener)
    await asyncio.to_thread(copy, connection)
    await _finish_migration(qemu, "save")
    return ticks


async def restore_state(machine: Machine, path: Path, ticks: int) -> None:
    """Load a state into a machine that waits for one, and let it run."""
    qemu, address = machine.qemu, machine.places.sockets / "restore"
    loop = asyncio.get_running_loop()
    address.unlink(missing_ok=True)
    await _report_migration(qemu)
    await qemu.execute("migrate-incoming", {"uri": f"unix:{address}"})
    with socket.socket(socket.AF_UNIX) as connection, path.open("rb") as file:
        connection.connect(str(address))
        connection.setblocking(False)
        with contextlib.suppress(ConnectionError):  # QEMU says next what it made of what it read.
            await loop.sock_sendfile(connection, file)
        await _finish_migration(qemu, "restore")
    if await decrementer.put_right(qemu, machine.places.sockets, ticks):
        machine.record("decrementer-restored", ticks=ticks)
    await qemu.execute("cont")


async def _report_migration(qemu: Qemu) -> None:
    await qemu.execute(
        "migrate-set-capabilities", {"capabilities": [{"capability": "events", "state": True}]}
    )


async def _finish_migration(qemu: Qemu, verb: str) -> None:
    ending = await qemu.event(
        "MIGRATION", lambda data: data["status"] in ("completed", "failed", "cancelled")
    )
    if ending["status"] != "completed":
        reason = (await qemu.execute("query-migrate")).get("error-desc", ending["status"])
        raise RigError(f"QEMU could not {verb} the machine's state: {reason}", category="state")
