"""The private folders of one machine."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.base.sockets import socket_folder_name
from macrig.cache.store import SOCKETS, Cache
from macrig.machine.machine import Places

MIN_FREE_BYTES = 256 * 1024 * 1024


def make_places(evidence: Path, cache: Cache, holds: ExitStack) -> Places:
    scratch = cache.new("scratch")
    holds.callback(scratch.remove)
    for folder in (scratch.path, evidence):
        if (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
            message = f"only {free >> 20} MiB are free in {folder}. Make room, or run macrig gc."
            raise RigError(message, category=Category.HOST_FAULT)
    sockets = socket_folder_name()
    (scratch.path / SOCKETS).symlink_to(sockets)  # First, so that gc finds it whenever we are killed.
    sockets.mkdir(mode=0o700)
    return Places(evidence, scratch.path, sockets)
