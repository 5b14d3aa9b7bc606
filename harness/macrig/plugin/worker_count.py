"""How many machines this computer has room for at once."""

import contextlib
import os
from pathlib import Path

import pytest

from macrig.base.errors import InputError
from macrig.plugin.planning import project_root, read_options
from macrig.profiles.profile import DEFAULT_IMAGE, load_profile

_MIB = 1024 * 1024
# QEMU's own code and translation cache, a host and a pytest worker.
_OVERHEAD_MIB = 512
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_bytes() -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(limit).read_text()))
    return min(sizes)


def workers_that_fit(config: pytest.Config, cores: int) -> int:
    """Return one worker for each core, as long as they take no more than three quarters of the memory."""
    try:
        options = read_options(config)
        profile = load_profile(options.image or DEFAULT_IMAGE, project_root(config), options.fault)
    except InputError as error:
        raise pytest.UsageError(f"macrig: {error}") from None
    each = (profile.settings.machine.memory + _OVERHEAD_MIB) * _MIB
    return max(1, min(cores, memory_bytes() * 3 // 4 // each))
