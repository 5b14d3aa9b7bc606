"""Fixtures for tests that run the reference guest without the rig."""

import functools
import itertools

import pytest
from macrig.disk.reference import reference_files, write_reference_disk

from support.native_guest import NativeGuest, compile_native


@functools.cache  # Each folder of tests that imports a fixture has a session-wide copy of its own.
def _native_program(temporary):
    program = temporary / "native-guest"
    compile_native(program)
    return program


@pytest.fixture(scope="session")
def make_disk(tmp_path_factory):
    """A new reference disk, with files added, replaced or (for None) left out."""
    folder, numbers = tmp_path_factory.mktemp("disks"), itertools.count()

    def make(changes=None):
        path = folder / f"{next(numbers)}.img"
        files = reference_files() | (changes or {})
        write_reference_disk(path, {place: file for place, file in files.items() if file is not None})
        return path

    return make


@pytest.fixture(scope="session")
def native(tmp_path_factory, make_disk):
    """Starts the guest's C on this computer. What it writes is forgotten, unless `keep` is set."""
    program, plain_disk = _native_program(tmp_path_factory.getbasetemp()), make_disk()
    return lambda disk=plain_disk, **options: NativeGuest(program, disk, **options)
