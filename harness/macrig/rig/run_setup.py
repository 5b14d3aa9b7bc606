"""What the machines of one run share, under pytest or not."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from macrig.base.errors import InputError
from macrig.base.opened_files import unwatched
from macrig.cache.gc import tidy
from macrig.cache.store import Cache
from macrig.evidence.checkout import Checkout
from macrig.evidence.used_files import UsedFiles
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.mark import Mark
from macrig.profiles.options import Options
from macrig.profiles.profile import DEFAULT_IMAGE, Profile, load_profile
from macrig.rig.launch import Launch

FOR_NOW = ("install", "expect_build", "expect_resident", "host_url", "token_file", "wire_port")


class RunSetup:
    """A run's options, and the profile and the launch that they give each of its tests."""

    def __init__(self, options: Options, root: Path, run_id: str) -> None:
        self.id = run_id
        self.options = options
        self.root = root
        self.path = Path(options.out) if options.out else root / "reports" / run_id
        self.seed = options.seed if options.seed is not None else int(run_id.rpartition("-")[2], 16)
        self.cache = Cache()
        self.hosts = HostFactory()
        self._profiles: dict[tuple[str, str | None], Profile] = {}

    def planned_options(self, *, ladder: bool) -> dict[str, Any]:
        """As the plan of the run records them. `dirty` is about `checkout`, which need not be `commit`."""
        git = self._checkout
        commit = {"commit": git.under_test(self.options.commit), "checkout": git.commit, "dirty": git.changed}
        return asdict(self.options) | {"seed": self.seed, "ladder": ladder, "root": str(self.root), **commit}

    @cached_property
    def _checkout(self) -> Checkout:
        return Checkout.around(self.root)

    def watch_files(self) -> UsedFiles:
        return UsedFiles(self._checkout, [self.path, self.cache.root])

    def refuse_unhonoured(self, marks: Iterable[Mark]) -> None:
        """Raise InputError if an option for NOW guests would not apply to the run's image, or to any selected test."""
        given = [name for name in FOR_NOW if getattr(self.options, name)]
        profiles = {mark: self._base_profile(mark) for mark in marks}
        without = [(mark, profile) for mark, profile in profiles.items() if profile.settings.wire is None]
        for mark, profile in without:
            if given and (mark.image is None or len(without) == len(profiles)):
                raise InputError(
                    f"the option {given[0]} needs a guest that runs NOW, and {profile.name} has no [wire]. "
                    "Leave the option out, or choose another image. Such a guest gets files by attach."
                )
        if self.options.wire_port and not any(profile.settings.host.url for profile in profiles.values()):
            raise InputError(
                "the option wire_port is for a host that already runs. Give its URL too, or leave it out."
            )

    def check_signing_key(self) -> None:
        if self.options.sign_key:
            from macrig.evidence.signing import load_private_key  # 20 ms, and most runs are not signed.

            with unwatched():
                load_private_key(self.options.sign_key)

    def profile(self, mark: Mark, folder: Path) -> Profile:
        """Return the profile for a test in `folder`, with what its mark adds."""
        return mark.added_to(self._base_profile(mark), folder)

    def _base_profile(self, mark: Mark) -> Profile:
        key = mark.image or self.options.image or DEFAULT_IMAGE, mark.fault or self.options.fault
        if key not in self._profiles:
            self._profiles[key] = load_profile(key[0], self.root, key[1]).with_options(self.options)
        return self._profiles[key]

    def launch(self, mark: Mark, name: str, folder: Path) -> Launch:
        return Launch(
            self.cache,
            self.hosts,
            cold_reason="this test always boots" if mark.cold else "asked for" if self.options.cold else None,
            run_id=self.id,
            images=folder,
            update_screens=self.options.update_screens,
            seed=f"{self.seed} {name}",
        )

    def close(self) -> None:
        self.hosts.close()
        tidy(self.cache)
