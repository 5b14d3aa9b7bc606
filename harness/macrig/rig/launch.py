"""How a machine is to be started, beyond what its profile says."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from macrig.cache.store import Cache
from macrig.machine.command import Viewer
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.options import KeepFilm


@dataclass(frozen=True)
class Preparation:
    """A function that sets a machine up once, for all the tests of a run that name it."""

    function: Callable[[Any], object]
    key: str
    """The cache key, which begins with the run's ID and is the same in each process of the run."""
    name: str


@dataclass(frozen=True)
class Launch:
    cache: Cache
    hosts: HostFactory
    cold_reason: str | None = None
    """Why the machine must boot. If None, it is restored from a saved state."""
    run_id: str = field(default_factory=secrets.token_hex)
    preparation: Preparation | None = None
    needs_now: bool = False
    """Whether to start the host beside the machine, instead of when `vm.now` is first used."""
    images: Path = Path()
    """Where `vm.screen` looks for stored images."""
    update_screens: bool = False
    film: KeepFilm = "never"
    seed: str = ""
    viewer: Viewer | None = None
    on_stage: Callable[[str], None] = lambda stage: None
    on_failure: Callable[[BaseException, Any], None] = lambda error, rig: None
    """Called with the rig, while the machine is still as the failure left it."""
