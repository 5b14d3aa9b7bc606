"""Saving a machine's state, and starting another machine from it.

A state is two files: the guest's memory as it is, and the rest. A restored machine maps the first privately, so
restoring takes no longer for a guest that uses more, and any number of machines share one copy.
"""

import asyncio
import contextlib
import shutil
import socket
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.machine import decrementer
from macrig.machine.clock import ClockSetting, read_saved_clock
from macrig.machine.command import MappedMemory
from macrig.machine.machine import Machine
from macrig.machine.qemu import Qemu

STATE, MEMORY = "state", "memory"
_FULL_SPEED = 2**40

StateFacts = dict[str, Any]
"""What a restore needs to know, apart from the two files."""


def save_state(machine: Machine, folder: Path, seconds: float) -> StateFacts:
    """Save a stopped machine into `folder`. It has then let go of its disks, and cannot run again.

    QEMU leaves out of a state only memory that it shares with a file, which a running machine must not. So the
    machine first moves into a second QEMU that does, and that never runs.
    """
    qemu, sockets = machine.qemu, machine.places.sockets
    ticks = qemu.wait(decrementer.read_for_saving(qemu, sockets), seconds)
    stopped_at = time.time()
    backend = qemu.wait(qemu.execute("qom-get", {"path": "/machine", "property": "memory-backend"}))
    size = qemu.wait(qemu.execute("qom-get", {"path": backend, "property": "size"}))
    facts = {"decrementer": ticks, "memory_name": backend.rpartition("/")[2], "memory_bytes": size}
    with contextlib.closing(machine.twin(memory_of(folder, facts, shared=True))) as twin:
        twin.qemu.wait(_expect_state(twin.qemu, sockets / "move", mapped=False), seconds)
        try:
            qemu.wait(_send_state(qemu, sockets / "move", mapped=False), seconds)
        except RigError:
            twin.qemu.check()  # The second QEMU's own error says more than a broken pipe.
            raise
        twin.qemu.wait(_finish_migration(twin.qemu, "save"), seconds)
        twin.qemu.wait(_write_state(twin.qemu, sockets / "save", folder / STATE), seconds)
        twin.qemu.quit()
    return facts | {"clock": asdict(read_saved_clock(machine, stopped_at, folder / STATE, folder / MEMORY))}


def copy_state(machine: Machine, copy: Machine, seconds: float) -> None:
    """Send a stopped machine's state to `copy`, which was started with `-incoming defer`. Both can then go on."""
    qemu, address = machine.qemu, copy.places.sockets / "copy"

    async def settle() -> None:
        await qemu.execute("migrate_cancel")
        # QEMU reports the end of a migration a moment before it will take `cont`.
        while (await qemu.execute("query-status"))["status"] == "finish-migrate":
            await asyncio.sleep(0.001)

    try:
        copy.qemu.wait(_expect_state(copy.qemu, address, mapped=False), seconds)
        try:
            qemu.wait(_send_state(qemu, address, mapped=False), seconds)
        except RigError:
            copy.qemu.check()
            raise
        finally:
            qemu.wait(settle(), seconds)
        copy.qemu.wait(_finish_migration(copy.qemu, "copy"), seconds)
    except TimeoutError:
        raise RigError(f"the machine was not copied in {seconds:g} s", category=Category.STATE) from None


def memory_of(folder: Path, facts: StateFacts, *, shared: bool = False) -> MappedMemory:
    return MappedMemory(folder / MEMORY, facts["memory_name"], facts["memory_bytes"], shared)


async def restore_state(machine: Machine, folder: Path, facts: StateFacts, clock: ClockSetting) -> None:
    """Load a state into a machine that was started on its memory and with the clock's options, and let it run."""
    qemu, address = machine.qemu, machine.places.sockets / "restore"
    await _expect_state(qemu, address, mapped=True)
    with socket.socket(socket.AF_UNIX) as connection, (folder / STATE).open("rb") as file:
        connection.connect(str(address))
        connection.setblocking(False)
        with contextlib.suppress(ConnectionError):  # QEMU reports the reason in the migration's status.
            loop, place = asyncio.get_running_loop(), clock.saved.chip_place
            await loop.sock_sendfile(connection, file, 0, place)
            await loop.sock_sendall(connection, clock.chip_bytes)
            await loop.sock_sendfile(connection, file, place + len(clock.chip_bytes))
        await _finish_migration(qemu, "restore")
    if await decrementer.put_right(qemu, machine.places.sockets, facts["decrementer"]):
        machine.record("decrementer-restored", ticks=facts["decrementer"])
    await qemu.execute("cont")
    clock.note_running(machine)


async def _write_state(qemu: Qemu, address: Path, path: Path) -> None:
    """Write the device state to `path` through a socket, which every QEMU version supports."""

    def copy() -> None:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as stream, path.open("wb") as file:
            shutil.copyfileobj(stream, file)

    address.unlink(missing_ok=True)
    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        listener.settimeout(qemu.monitor_seconds)
        await asyncio.gather(asyncio.to_thread(copy), _send_state(qemu, address, mapped=True))


async def _expect_state(qemu: Qemu, address: Path, *, mapped: bool) -> None:
    address.unlink(missing_ok=True)
    await _set_up_migration(qemu, mapped=mapped)
    await qemu.execute("migrate-incoming", {"uri": f"unix:{address}"})


async def _send_state(qemu: Qemu, address: Path, *, mapped: bool) -> None:
    # Drop the events of the incoming migration, which would be mistaken for the end of this one.
    qemu.events[:] = [event for event in qemu.events if event["event"] != "MIGRATION"]
    await _set_up_migration(qemu, mapped=mapped)
    await qemu.execute("migrate-set-parameters", {"max-bandwidth": _FULL_SPEED})
    await qemu.execute("migrate", {"uri": f"unix:{address}"})
    await _finish_migration(qemu, "save")


async def _set_up_migration(qemu: Qemu, *, mapped: bool) -> None:
    wanted = {"events": True, "x-ignore-shared": mapped}
    capabilities = [{"capability": name, "state": state} for name, state in wanted.items()]
    await qemu.execute("migrate-set-capabilities", {"capabilities": capabilities})


async def _finish_migration(qemu: Qemu, verb: str) -> None:
    ending = await qemu.event(
        "MIGRATION", lambda data: data["status"] in ("completed", "failed", "cancelled")
    )
    if ending["status"] != "completed":
        reason = (await qemu.execute("query-migrate")).get("error-desc", ending["status"])
        raise RigError(f"QEMU could not {verb} the machine's state: {reason}", category=Category.STATE)
