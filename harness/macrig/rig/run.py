"""What the machines of one run share, under pytest or not."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from macrig.cache.store import Cache
from macrig.evidence.commit import commit_under_test
from macrig.profiles.mark import Mark
from macrig.profiles.options import Options
from macrig.profiles.profile import DEFAULT_IMAGE, Profile, load_profile
from macrig.rig.hosts.builtin import HostFactory
from macrig.rig.launch import Launch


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
        """As the plan of the run records them."""
        commit, dirty = commit_under_test(self.root, self.options.commit)
        return asdict(self.options) | {"seed": self.seed, "ladder": ladder, "commit": commit, "dirty": dirty}

    def check_signing_key(self) -> None:
        if self.options.sign_key:
            from macrig.evidence.signing import load_private_key  # 20 ms, and most runs are not signed.

            load_private_key(self.options.sign_key)

    def profile(self, mark: Mark, folder: Path) -> Profile:
        """For a test in `folder`."""
        key = mark.image or self.options.image or DEFAULT_IMAGE, mark.fault or self.options.fault
        if key not in self._profiles:
            self._profiles[key] = load_profile(key[0], self.root, key[1]).with_options(self.options)
        return mark.added_to(self._profiles[key], folder)

    def launch(self, mark: Mark, name: str, folder: Path) -> Launch:
        return Launch(
            self.cache,
            self.hosts,
            cold_reason="this rung always boots" if mark.cold else "asked for" if self.options.cold else None,
            images=folder,
            update_screens=self.options.update_screens,
            seed=f"{self.seed} {name}",
        )

    def close(self) -> None:
        self.hosts.close()
