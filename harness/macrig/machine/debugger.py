"""Just enough of a client for QEMU's gdb stub to make a stopped processor carry out one instruction."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.machine.qemu import Qemu

PROGRAM_COUNTER, MACHINE_STATE = 64, 65
"""gdb's numbers for these registers. The general ones are 0 to 31."""
_BREAK = "\x03"
_STEP, _NO_INTERRUPTS, _NO_TIMERS = 1, 2, 4


class Debugger:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def ask(self, request: str, then: str = "") -> str:
        self._writer.write(f"+${request}#{sum(request.encode()) % 256:02x}{then}".encode())
        try:
            reply = (await self._reader.readuntil(b"#")).partition(b"$")[2][:-1].decode()
        except (asyncio.IncompleteReadError, ConnectionError):
            reply = ""
        if not reply or (reply.startswith("E") and len(reply) == 3):
            raise RigError(f"QEMU's debugger refused {request}", category=Category.STATE)
        return reply

    async def swap_register(self, number: int, value: int) -> int:
        """Set a register, and return its previous value."""
        held = int(await self.ask(f"p{number:x}"), 16)
        await self.ask(f"P{number:x}={value:08x}")
        return held

    async def swap_word(self, address: int, value: int) -> int:
        """Set a word of memory, and return its previous value."""
        held = int(await self.ask(f"m{address:x},4"), 16)
        await self.ask(f"M{address:x},4:{value:08x}")
        return held

    async def step(self, *, interruptible: bool) -> None:
        await self.ask(f"Qqemu.sstep={_STEP if interruptible else _STEP | _NO_INTERRUPTS | _NO_TIMERS:x}")
        await self.ask("s")

    async def leave_paused(self) -> None:
        """Continue and break at once, which runs nothing. QEMU cannot load a state that was saved just after a step."""
        await self.ask("c", then=_BREAK)


@contextlib.asynccontextmanager
async def debugging(qemu: Qemu, sockets: Path) -> AsyncIterator[Debugger]:
    """Attach a debugger to a stopped machine, which stays stopped afterwards."""
    (address := sockets / "gdb").unlink(missing_ok=True)
    with socket.create_server(str(address), family=socket.AF_UNIX) as listener:
        where = {"addr": {"type": "unix", "data": {"path": str(address)}}, "server": False}
        await qemu.execute("chardev-add", {"id": "gdb", "backend": {"type": "socket", "data": where}})
        reader, writer = await asyncio.open_connection(sock=listener.accept()[0])
    with contextlib.closing(writer):
        await qemu.human("gdbserver chardev:gdb")
        debugger = Debugger(reader, writer)
        # Until this is read, QEMU gives no access to single registers.
        await debugger.ask("qXfer:features:read:target.xml:0,1")
        yield debugger
        await qemu.human("gdbserver none")
