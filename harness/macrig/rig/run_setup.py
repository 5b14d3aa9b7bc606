"""What the machines of one run share, under pytest or not."""

from collections.abc import Callable, Iterable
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
from macrig.profiles.options import Options, split_install
from macrig.profiles.profile import DEFAULT_IMAGE, Profile, load_profile
from macrig.profiles.settings import Install, Settings
from macrig.rig.launch import Launch
from macrig.userfiles.paths import on_this_computer

FOR_NOW = ("expect_build", "expect_resident", "host_url", "token_file", "wire_port")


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
        """Raise InputError if an option would not apply to the run's image, or to any selected test."""
        if not (profiles := {mark: self._base_profile(mark) for mark in marks}):
            return

        def refuse(names: Iterable[str], suits: Callable[[Settings], object], need: str) -> None:
            given = [name for name in names if getattr(self.options, name)]
            unsuited = [(mark, profile) for mark, profile in profiles.items() if not suits(profile.settings)]
            for mark, profile in unsuited:
                if given and (mark.image is None or len(unsuited) == len(profiles)):
                    raise InputError(
                        f'The image "{profile.name}" has no {need}, so the option {given[0]} cannot be used. '
                        "Leave the option out, or choose another image."
                    )

        refuse(FOR_NOW, lambda settings: settings.wire, "NOW")
        refuse(["install"], lambda settings: settings.has_writable_disk, "disk that can be written to")
        if self.options.wire_port and not any(profile.settings.host.url for profile in profiles.values()):
            raise InputError(
                "the option wire_port is for a host that already runs. Give its URL too, or leave it out."
            )

    def require_files_to_install(self) -> None:
        """Raise InputError if a file of the option `install` is missing."""
        for file, to in map(split_install, self.options.install):
            if not on_this_computer(Path(file)):
                from macrig.rig.disks.install import read_install  # The reader takes 10 ms to import.

                with unwatched():
                    read_install(Install(file, to), self.root)  # It may yet find the file in a sidecar.

    def check_signing_key(self) -> None:
        if self.options.sign_key:
            from macrig.evidence.signing import load_private_key  # 20 ms, and most runs are not signed.

            with unwatched():
                load_private_key(self.options.sign_key)

    def profile(self, mark: Mark, folder: Path) -> Profile:
        """Return the profile for a test in `folder`, with what its mark adds."""
        return mark.added_to(self._base_profile(mark), folder)

    def image_of(self, mark: Mark) -> str:
        return mark.image or self.options.image or DEFAULT_IMAGE

    def load(self, image: str, fault: str | None) -> Profile:
        """Return a profile as its file has it, without the run's options."""
        if (image, fault) not in self._profiles:
            self._profiles[image, fault] = load_profile(image, self.root, fault)
        return self._profiles[image, fault]

    def _base_profile(self, mark: Mark) -> Profile:
        return self.load(self.image_of(mark), mark.fault or self.options.fault).with_options(self.options)

    def launch(self, mark: Mark, name: str, folder: Path) -> Launch:
        return Launch(
            self.cache,
            self.hosts,
            cold_reason="this test always boots" if mark.cold else "asked for" if self.options.cold else None,
            run_id=self.id,
            images=folder,
            update_screens=self.options.update_screens,
            film=self.options.film,
            seed=f"{self.seed} {name}",
        )

    def close(self) -> None:
        self.hosts.close()
        tidy(self.cache)
