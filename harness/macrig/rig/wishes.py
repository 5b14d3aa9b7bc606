"""What the user of a rig asks of it, beyond what the profile says."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from macrig.machine.command import Viewer
from macrig.rig.hosts.builtin import HostFactory


def _no_factory() -> HostFactory:
    raise AssertionError("this rig was not given a host factory")


@dataclass(frozen=True)
class Wishes:
    images: Path = Path()
    """Where `vm.screen` looks for stored images."""
    update_screens: bool = False
    cold_reason: str | None = None
    viewer: Viewer | None = None
    host_factory: Callable[[], HostFactory] = _no_factory
    will_open_loop: bool = False
    """The host is then started ahead."""
    on_stage: Callable[[str], None] = lambda stage: None
    on_failure: Callable[[BaseException], None] = lambda error: None
    """Called while the machine is still as the failure left it."""
