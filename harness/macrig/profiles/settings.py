"""The tables of a profile."""

from dataclasses import dataclass, field
from typing import Literal

from macrig.base.quantities import MacDate, Size
from macrig.profiles.hardware import Hardware


@dataclass(frozen=True)
class Disk:
    file: str | None = None
    folder: str | None = None
    pack: str | None = None
    builtin: Literal["reference"] | None = None
    sha256: str | None = None
    cdrom: bool | None = None
    """Whether it is a CD-ROM. By default a file is an IDE disk, and a folder or a pack follows `attach_as`."""
    free: int | None = None
    """MiB left free on a packed folder or pack. By default a writable disk has some, and a CD-ROM next to none."""


@dataclass(frozen=True)
class NetworkSettings:
    restrict: bool = True


@dataclass(frozen=True)
class Wire:
    """The `[wire]` table, which a profile has when its guest runs NOW."""

    address: str = "10.0.2.2"
    port: int = 5250
    redial_seconds: float = 2
    share: str = ""
    """The full path of the folder that NOW shares. By default it is the top of the startup volume."""
    projects: str = "Projects"
    """The Projects folder's path inside the guest's share."""
    toolchain: bool = True
    """False for a guest that has NOW and no MPW."""
    toolchain_files: tuple[str, ...] | None = None
    """What `image qualify` looks for on the disk in place of MPW."""


@dataclass(frozen=True)
class Worker:
    probe: Literal["now", "port", "serial", "screen", "still", "finder", "function"] = "now"
    port: int = 1400
    machine_id: str | None = None
    policy_digest: str | None = None
    pattern: str | None = None
    send: str | None = None
    """The text to send to a restored guest so that it prints `pattern` again."""
    still_seconds: float = 5
    image: str | None = None
    function: str | None = None


@dataclass(frozen=True)
class Shutdown:
    route: Literal["finder", "menu", "function", "test", "none"] = "finder"
    function: str | None = None


@dataclass(frozen=True)
class Gate:
    deep: bool = False


@dataclass(frozen=True)
class Install:
    file: str
    to: str


@dataclass(frozen=True)
class Expect:
    guest_build: str | None = None
    resident_fingerprint: str | None = None


@dataclass(frozen=True)
class HostSettings:
    """The `[host]` table. With neither `command` nor `url`, each machine gets a built-in host."""

    command: tuple[str, ...] = ()
    url: str | None = None
    token_file: str | None = None
    wire_port: int = 5250
    name: str | None = None


@dataclass(frozen=True)
class Metal:
    """The `[metal]` table: a real Mac, and the name and model that it must give when it connects."""

    name: str
    model: str | None = None
    listen: str = "127.0.0.1"
    port: int = 5250


@dataclass(frozen=True)
class Deadlines:
    """The `[deadlines]` table, in seconds. The defaults suit Mac OS 9."""

    boot: float = 480
    worker: float = 60
    restore: float = 60
    redial: float = 60
    build: float = 900
    scene: float = 60
    """The default `timeout` of every wait in a test. The waits of `vm` get at least 30."""
    shutdown: float = 180
    monitor: float = 20
    """How long QEMU itself may take to answer before it counts as frozen."""
    alert: float | None = None
    """How long to wait for a crash's alert after each program's end. By default the Finder gets one turn."""


@dataclass(frozen=True)
class Settings:
    format: int
    description: str = ""
    attach_as: Literal["cdrom", "disk"] = "cdrom"
    clock: MacDate | None = None
    """The date on the guest's clock when a test's machine starts. By default it is today's."""
    free_space: Size | None = None
    """The room that is left on the boot volume when the machine is turned on."""
    machine: Hardware = field(default_factory=Hardware)
    disks: tuple[Disk, ...] = ()
    network: NetworkSettings = field(default_factory=NetworkSettings)
    wire: Wire | None = None
    worker: Worker = field(default_factory=Worker)
    shutdown: Shutdown = field(default_factory=Shutdown)
    gate: Gate = field(default_factory=Gate)
    install: tuple[Install, ...] = ()
    expect: Expect = field(default_factory=Expect)
    host: HostSettings = field(default_factory=HostSettings)
    metal: Metal | None = None
    deadlines: Deadlines = field(default_factory=Deadlines)

    @property
    def is_mac_os(self) -> bool:
        """Whether the profile counts on NOW or on the Finder."""
        return bool(self.wire) or self.worker.probe == "finder" or self.shutdown.route in ("finder", "menu")

    def is_cdrom(self, disk: Disk) -> bool:
        packed = bool(disk.folder or disk.pack)
        return (packed and self.attach_as == "cdrom") if disk.cdrom is None else disk.cdrom

    @property
    def has_writable_disk(self) -> bool:
        return not all(map(self.is_cdrom, self.disks))

    @property
    def shared_part(self) -> str | None:
        """The part that serves only one test at a time, if there is one."""
        return "a real Mac" if self.metal else "an attached host" if self.host.url else None
