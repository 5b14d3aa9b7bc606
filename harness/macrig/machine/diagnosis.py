"""Telling from outside whether a guest is hung, busy or waiting."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from macrig.machine.processor import Registers, read_registers
from macrig.machine.qemu import Qemu
from macrig.machine.screenshots import Camera

Activity = Literal["hung", "busy", "waiting"]

BLINK_FRAMES = 2
"""A screen with no more distinct frames than this shows only a blinking caret."""
TIGHT_LOOP_BYTES = 256
_SAMPLES = 8
_SAMPLE_SECONDS = 0.06


@dataclass(frozen=True)
class Sample:
    registers: Registers
    frame: bytes


def activity(samples: list[Sample]) -> tuple[Activity, str]:
    counters = [sample.registers.program_counter for sample in samples]
    if len({sample.frame for sample in samples}) > BLINK_FRAMES:
        return "busy", "the guest is busy: its screen keeps changing"
    if any(sample.registers.is_asleep for sample in samples):
        return "waiting", "the guest is idle and waiting for input"
    if all(sample.registers.is_in_firmware for sample in samples):
        return "waiting", "the machine is in its firmware, as it would be at the prompt when no disk boots"
    if max(counters) - min(counters) <= TIGHT_LOOP_BYTES:
        return "hung", f"the guest is hung: its processor is spinning at 0x{min(counters):08x}"
    return "waiting", "the guest is running with a still screen"


async def take_samples(qemu: Qemu, camera: Camera | None) -> list[Sample]:
    samples = []
    for _ in range(_SAMPLES):
        samples.append(Sample(await read_registers(qemu), await camera.frame() if camera else b""))
        await asyncio.sleep(_SAMPLE_SECONDS)
    return samples
