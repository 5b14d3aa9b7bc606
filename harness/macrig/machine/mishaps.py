"""What all mishaps share: each lasts for a `with` block, is in the evidence, and ends with its QEMU."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import TracebackType

from macrig.base.errors import InputError
from macrig.machine.machine import Machine


class Mishap:
    """A mishap that a test has asked for. It is staged while its `with` block runs."""

    def __init__(
        self,
        machine: Callable[[], Machine],
        call: str,
        effect: Callable[[Machine], AbstractContextManager[object]],
    ) -> None:
        """`call` is what the test wrote, and `effect` gives the block in which the machine suffers from it."""
        self._machine, self._call, self._effect = machine, call, effect
        self._blocks: list[contextlib.ExitStack] = []
        self._unused = machine().unused_mishaps
        self._unused[self] = call

    def __enter__(self) -> None:
        self._unused.pop(self, None)
        machine = self._machine()
        machine.qemu.check()
        with contextlib.ExitStack() as block:
            block.enter_context(staged(machine, self._call))
            block.enter_context(self._effect(machine))
            self._blocks.append(block.pop_all())

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, Exception):
            error.add_note(f"  during: {self._call}")
        self._blocks.pop().close()

    def __repr__(self) -> str:
        return self._call


@contextlib.contextmanager
def staged(machine: Machine, call: str) -> Iterator[None]:
    """Record the start and the end of the block. Inside it, `refuse_to_drop_mishaps` raises."""
    machine.record("mishap", what=call, state="began")
    machine.qemu.mishaps.append(call)
    try:
        yield
    finally:
        machine.qemu.mishaps.remove(call)
        machine.record("mishap", what=call, state="ended")


def refuse_to_drop_mishaps(machine: Machine, by: str) -> None:
    """Raise InputError inside a mishap's block. `by` names what would start a new QEMU, which would not have it."""
    if calls := machine.qemu.mishaps:
        raise InputError(
            f"{by} cannot be used inside `with {calls[-1]}:`, since it would end the mishap. "
            "Leave the block first, and begin another afterwards."
        )


def require_mishaps_used(machine: Machine) -> None:
    """Raise InputError if the test asked for a mishap and never staged it, and so passed without meeting it."""
    for call in machine.unused_mishaps.values():
        raise InputError(f"{call} did nothing, since it was not used as a block. Write `with {call}:`.")


@contextlib.contextmanager
def overlapping(values: list[float], value: float, apply: Callable[[float | None], None]) -> Iterator[None]:
    """Add `value` to those of the open blocks of its kind. The greatest holds, and `apply` is told when it changes."""
    before = max(values, default=None)
    if before is None or value > before:
        apply(value)
    values.append(value)
    try:
        yield
    finally:
        before = max(values)
        values.remove(value)
        if (after := max(values, default=None)) != before:
            apply(after)
