"""A project whose home is the guest, for the rungs that promote."""

import secrets

from macrig import Candidate, Now, Sources
from macrig.rungs.steps import HELLO


class GuestHome:
    def __init__(self, now: Now) -> None:
        self._now = now
        name = f"Tide {secrets.token_hex(4)}"  # A real Mac still has those of earlier runs.
        self.original = now.sample("hello")
        self.project = now.import_project(now.create_guest_project(name, self.original))
        self._main = f"{now.projects_folder}:{name}:{self.original.main}"

    def stage_saying(self, text: str) -> tuple[Sources, Candidate]:
        sources = self.original.replacing(HELLO, text)
        self.project.edit(sources, f"Say {text}")
        return sources, self.project.stage()

    def replace_main_on_guest(self, text: str) -> None:
        """Change the main source on the guest as a person's editor would, without the host knowing."""
        self._now.files.trash(self._main)
        self._now.files.put(self._main, text)
