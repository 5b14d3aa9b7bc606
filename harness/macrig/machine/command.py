"""A machine's settings, and the QEMU command line that they give."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from macrig.base.errors import InputError
from macrig.disk.qemu_tools import find_tool
from macrig.profiles.hardware import QEMU, Hardware

NETWORK = "net"
Viewer = Literal["window", "vnc"]
"""How a person sees the screen."""
_DISPLAYS = {None: ["-display", "none"], "window": [], "vnc": ["-vnc", "127.0.0.1:0,to=999,password=on"]}
_USUAL_GATEWAY = "10.0.2.2"
Slot = Literal["bad-reads", "bad-writes", "writes"]
"""A place between the guest and a hard disk that can hold one of QEMU's block filters."""
SLOTS: tuple[Slot, ...] = ("bad-reads", "bad-writes", "writes")
"""From the guest down, so a write that is made to fail never reaches a filter that watches writes."""


@dataclass(frozen=True)
class Network:
    restrict: bool = True
    relays: dict[tuple[str, int], Path] = field(default_factory=dict)
    """The socket that receives each connection, by the address and port that the guest dials."""

    @property
    def gateway(self) -> str:
        """QEMU's own address. QEMU cannot relay connections to it, so it moves if the guest dials the usual address."""
        return (
            "10.0.2.254" if any(address == _USUAL_GATEWAY for address, _ in self.relays) else _USUAL_GATEWAY
        )


@dataclass(frozen=True)
class Drive:
    path: Path | None
    """None for a CD-ROM drive that is empty."""
    format: str
    cdrom: bool = False


@dataclass(frozen=True)
class MappedMemory:
    """A file that is the guest's memory. Unless it is `shared`, what the guest writes never reaches it."""

    path: Path
    name: str
    """QEMU's name for the memory block, by which a saved state refers to it."""
    size: int
    shared: bool = False

    @property
    def options(self) -> list[str]:
        backend = f"id={self.name},size={self.size},mem-path={_escaped(str(self.path))}"
        share = "on" if self.shared else "off"
        return [
            "-object",
            f"memory-backend-file,{backend},share={share}",
            "-M",
            f"memory-backend={self.name}",
        ]


def qemu_program(hardware: Hardware) -> str:
    """The absolute path of the QEMU that runs this machine."""
    if hardware.program != QEMU and not shutil.which(hardware.program):
        raise InputError(
            f"there is no program {hardware.program} to run. Correct machine.program in the profile."
        )
    return find_tool(hardware.program)


def best_viewer(hardware: Hardware) -> Viewer:
    """Return "window" if this computer has a desktop and QEMU can open a window, or else "vnc"."""
    has_desktop = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    if has_desktop and "SSH_CONNECTION" not in os.environ:
        displays = subprocess.run(
            [qemu_program(hardware), "-display", "help"], capture_output=True, text=True
        ).stdout
        if {"cocoa", "gtk", "sdl"} & set(displays.split()):
            return "window"
    return "vnc"


def qemu_command(
    hardware: Hardware, network: Network, drives: list[Drive], viewer: Viewer | None = None
) -> list[str]:
    """Build QEMU's command line without the monitor and serial port, so that a person can run it unchanged."""
    command = [qemu_program(hardware), "-nodefaults", "-no-user-config", "-no-reboot"]
    command += ["-M", hardware.type, "-m", str(hardware.memory)]
    if hardware.cpu:
        command += ["-cpu", hardware.cpu]
    if hardware.screen:
        # -usb brings a keyboard and a mouse. A second keyboard would go behind a hub and take all the keys.
        command += ["-vga", "std", *_DISPLAYS[viewer], "-usb"]
    else:
        # Only with -nographic does OpenBIOS read the serial port as well as write to it.
        command += ["-vga", "none", "-nographic"]
    optional = {
        "-g": hardware.resolution,
        "-kernel": hardware.kernel,
        "-initrd": hardware.initrd,
        "-append": hardware.append,
    }
    command += [word for option, value in optional.items() if value for word in (option, value)]
    for name, value in hardware.prom_env.items():
        command += ["-prom-env", f"{name}={value}"]
    for option in _drive_options(drives):
        command += ["-drive", option]
    return [*command, "-nic", _network_option(network), *hardware.arguments]


def _drive_options(drives: list[Drive]) -> list[str]:
    """Disks first, then CD-ROMs, two to a channel."""
    options = []
    for number, drive in enumerate(sorted(drives, key=lambda drive: drive.cdrom)):
        path = _escaped(str(drive.path.absolute())) if drive.path else None
        if path is None:
            options.append("media=cdrom")
        elif drive.cdrom:
            options.append(f"file={path},format={drive.format},media=cdrom,readonly=on")
        else:
            # An overlay is thrown away if this computer crashes, so its flushes need not reach the disk.
            options.append(f"{_disk_nodes(number, drive.format, path)},media=disk,cache=unsafe")
    # OpenBIOS resets a channel's second drive even if there is none, and then cannot see when QEMU has
    # finished. On a busy computer it goes on too soon and loses the first drive. An empty one prevents that.
    options += ["media=cdrom"] * (len(options) % 2)
    return [f"if=ide,index={index},{option}" for index, option in enumerate(options)]


def disk_node(number: int, slot: Slot | None = None) -> str:
    """QEMU's name for a hard disk's image, or for the node above one of its slots. The disks count from 0."""
    return f"disk{number}-{slot}" if slot else f"disk{number}"


def _disk_nodes(number: int, image_format: str, path: str) -> str:
    """A `raw` node passes requests on unchanged, and can be pointed at a filter while the machine runs."""
    nodes = [*(("raw", disk_node(number, slot)) for slot in SLOTS), (image_format, disk_node(number))]
    options = [
        f"{'file.' * depth}driver={driver},{'file.' * depth}node-name={name}"
        for depth, (driver, name) in enumerate(nodes)
    ]
    return ",".join([*options, f"{'file.' * len(nodes)}filename={path}"])


def _network_option(network: Network) -> str:
    parts = [
        "user",
        f"id={NETWORK}",
        "model=sungem",
        "ipv6=off",
        f"restrict={'on' if network.restrict else 'off'}",
        f"host={network.gateway}",
    ]
    for (address, port), inbox in network.relays.items():
        relay = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("relay.py")), str(inbox)])
        parts.append(f"guestfwd=tcp:{address}:{port}-cmd:{_escaped(relay)}")
    return ",".join(parts)


def _escaped(value: str) -> str:
    return value.replace(",", ",,")
