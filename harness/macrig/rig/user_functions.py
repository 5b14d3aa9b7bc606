"""Loading a function that a profile names, such as a probe or a shutdown function."""

import importlib
import runpy
from collections.abc import Callable
from typing import cast

from macrig.base import opened_files
from macrig.base.errors import InputError
from macrig.profiles.profile import Profile
from macrig.rig.function_inputs import reads_of
from macrig.rig.vm import VM


def load_function(reference: str, profile: Profile) -> Callable[[VM], object]:
    """Load `steps.py:name`, with the file beside the profile, or `package.module:name`."""
    with opened_files.noting(reads := reads_of(reference, profile)):
        return opened_files.noting(reads)(_load(reference, profile))


def _load(reference: str, profile: Profile) -> Callable[[VM], object]:
    source, _, name = reference.rpartition(":")
    try:
        if source.endswith(".py"):
            function = runpy.run_path(str(profile.locate(source))).get(name)
        else:
            function = getattr(importlib.import_module(source), name, None) if source else None
    except (ImportError, OSError, SyntaxError) as error:
        raise InputError(f"{profile.path}: cannot load {reference}: {error}") from None
    if not callable(function):
        raise InputError(f'{profile.path}: {reference} is not a function. Write it as "steps.py:name".')
    return cast(Callable[[VM], object], function)
