"""What one test asks of its machine, beyond the options of its run: the keywords of `@pytest.mark.macrig`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from macrig.base.errors import InputError
from macrig.base.masking import masked
from macrig.base.quantities import MacDate, Size
from macrig.base.toml_tables import build
from macrig.profiles.options import as_toml_gives, split_install
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Install
from macrig.userfiles.paths import as_path, on_this_computer

_EMPTY_TEXT = Path(__file__).with_name("empty.txt")


@dataclass(frozen=True)
class Mark:
    image: str | None = None
    fault: str | None = None
    cold: bool = False
    attach: tuple[str, ...] = ()
    install: tuple[str, ...] = ()
    run: tuple[str, ...] = ()
    clock: MacDate | None = None
    free_space: Size | None = None
    name: str | None = None
    prepare: Any = None

    @classmethod
    def of(cls, keywords: Mapping[str, object]) -> "Mark":
        if not keywords:
            return cls()
        if (prepare := keywords.get("prepare")) is not None and not callable(prepare):
            raise InputError(f"prepare must be a function that takes vm, not {prepare!r}")
        mark = build(cls, as_toml_gives({**keywords, "prepare": None}))
        return replace(mark, prepare=prepare, name=mark.name and masked(mark.name, only_distinctive=True))

    def added_to(self, profile: Profile, folder: Path) -> Profile:
        """Return `profile` with this mark's settings and files. Their paths count from `folder`."""
        settings = {"clock": self.clock, "free_space": self.free_space}
        if given := {key: value for key, value in settings.items() if value is not None}:
            profile = profile.changed(**given)
        if not (self.attach or self.install or self.run):
            return profile
        installs = [Install(str(as_path(file, folder)), to) for file, to in map(split_install, self.install)]
        for number, program in enumerate(self.run, 1):
            installs += _installs_to_run(program, number, folder)
        return profile.attaching([as_path(path, folder) for path in self.attach]).installing(installs)


def is_for_run(install: Install) -> bool:
    """Return whether an install comes from a mark's `run`."""
    return install.file == str(_EMPTY_TEXT) or bool(re.fullmatch(r"macrig-\d+:", install.to))


def _installs_to_run(program: str, number: int, folder: Path) -> list[Install]:
    """Put a build in a folder of its own with an empty `out`. A program that the guest has gets only the `out`."""
    path = as_path(program, folder)
    if ":" in program and "/" not in program and not on_this_computer(path):
        return [Install(str(_EMPTY_TEXT), f"{program.rpartition(':')[0]}:out")]
    return [Install(str(_EMPTY_TEXT), f"macrig-{number}:out"), Install(str(path), f"macrig-{number}:")]
