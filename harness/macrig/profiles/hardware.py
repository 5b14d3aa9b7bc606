"""The `[machine]` table of a profile."""

from dataclasses import dataclass, field

QEMU = "qemu-system-ppc"
VIDEO_DRIVER = "qemu_vga.ndrv"


@dataclass(frozen=True)
class Hardware:
    program: str = QEMU
    """A name on PATH, or a path."""
    type: str = "mac99,via=pmu"
    memory: int = 512
    """The guest's memory, in MiB."""
    cpu: str | None = None
    screen: bool = True
    resolution: str | None = None
    key_seconds: float = 0
    """The least time between two key events."""
    read_desktop: bool = True
    """False for a Mac OS whose programs, windows and menus macrig misreads in memory."""
    kernel: str | None = None
    initrd: str | None = None
    append: str | None = None
    """The kernel's command line."""
    prom_env: dict[str, str] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    """More words for QEMU's command line, which are passed as they are."""
