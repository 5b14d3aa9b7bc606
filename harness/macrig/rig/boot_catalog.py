"""Finding the file that a test means when it launches or opens something from outside."""

import os
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError, MacrigError, RigError
from macrig.base.opened_files import unwatched
from macrig.classic.files import MacFile, product_digest
from macrig.disk.chain import UnreadableImage
from macrig.disk.files import Item, open_volumes
from macrig.profiles.mark import is_for_run
from macrig.rig.mac import Mac
from macrig.rig.machine_files import MachineFiles
from macrig.ui.files import Entry, GuestPath, load, spelling_hint
from macrig.ui.titles import nearest

_INVISIBLE = 0x4000


class BootCatalog:
    """The files that the disks had at boot. Only a file that is not among them is looked for in `vm.files`."""

    def __init__(self, mac: Mac, live_files: MachineFiles, mounted: Callable[[], list[str]]) -> None:
        self._disks = disks = mac.disks
        self._setup = mac.setup
        self._live_files = live_files
        self._mounted = mounted
        with unwatched():
            volumes = [volume for base in disks.bases for volume in _volumes(base.path, tuple(base.digests))]
        if not volumes:
            raise InputError(
                "this machine has no disk with a Mac volume. Add one to [[disks]] in its profile."
            )
        self._boot = next((name for name, is_blessed, _ in volumes if is_blessed), volumes[0][0])
        self._items = {
            path.lower(): (path, item) for *_, items in volumes[::-1] for path, item in items.items()
        }

    def locate(self, path: GuestPath, *, must_exist: bool) -> tuple[str, Entry]:
        """Return a file's full path and its entry. Unless it `must_exist` where it is said to, a name will do."""
        if not isinstance(path, str):
            path = self._installed_path(Path(path))
        if "/" in path and os.access(path, os.F_OK):
            raise InputError(f"{path!r} is not a path in the guest.{spelling_hint(path)}")
        full = self.full_path(path := unicodedata.normalize("NFC", path))
        if found := self._items.get(full.lower()) or (None if must_exist else self._only_application(path)):
            full, item = found
            entry = {
                "name": item.name,
                "isFolder": item.is_folder,
                "fileType": item.type,
                "creator": item.creator,
            }
        else:
            entry = self._made_since_boot(full) or self._not_found(path, full)
            # A process has its name in the case that the disk has.
            full = f"{full.rpartition(':')[0]}:{entry['name']}"
        if entry["isFolder"]:
            message = f"{path!r} is a folder. It holds {self._names(full)[:12]}"
            raise GuestError(message, category=Category.NOT_FOUND)
        self._require_visible(full)
        self._require_typable(full)
        return full, entry

    def require_still_there(self, full: str) -> None:
        """Raise if typing this file's name would now select another, as after it has been renamed or removed."""
        folder, _, name = full.rpartition(":")
        try:
            names = self._live_files.names(f"{folder}:")
        except MacrigError as error:
            if isinstance(error, RigError):
                raise
            return  # Nothing shows that it has gone, and the test's next step looks at what was opened.
        if name not in names:
            message = f"{full!r} is no longer there, so the Finder opened the file with the nearest name"
            raise GuestError(message, category=Category.NOT_FOUND)
        _require_no_twin(folder, name, names)

    def full_path(self, path: str) -> str:
        """Put the boot volume's name before a path, unless it begins with a volume's. A folder goes before a volume."""
        if not path.strip(":") or "\0" in path:
            raise InputError(f"{path!r} names no file. Write a path such as 'Applications:Notes'.")
        first, colon, _ = path.lower().partition(":")
        is_on_boot = not (first and colon) or (
            first != self._boot.lower() and self.item(f"{self._boot}:{first}")
        )
        if not is_on_boot and (first in self._items or first in map(str.lower, self._mounted())):
            return path
        return f"{self._boot}:{path.removeprefix(':')}"

    def item(self, full_path: str) -> Item | None:
        return self._items.get(full_path.lower(), (None, None))[1]

    def installed_paths(self, name: str, file: MacFile) -> list[str]:
        """Return the full paths at which this very file was installed, first those that have its own name."""
        share, digest = self._disks.assumed_share, product_digest(file)
        latest: dict[str, str | None] = {}  # A later install replaces an earlier one at the same path.
        for one in self._disks.installed:
            shared = f"{share}:{one['path']}"
            full = shared if share and self.item(shared) else self.full_path(one["path"])
            latest[full.lower()] = full if one["sha256"] == digest else None
        return sorted(filter(None, latest.values()), key=lambda path: path.rpartition(":")[2] != name)

    def from_the_test(self, local: Path) -> str:
        """Return a path on this computer as a mark has it, counting from the test's folder."""
        return os.path.relpath(local, self._setup.launch.images)

    def _installed_path(self, local: Path) -> str:
        if paths := self.installed_paths(*load(local)):
            return paths[0]
        source = self.from_the_test(local)
        # Of several marks with `install`, only the nearest counts, so the line repeats what the test has.
        own = [one for one in self._setup.profile.own_installs if not is_for_run(one)]
        kept = [f"{self.from_the_test(Path(one.file))}={one.to}" for one in own]
        installs = [*kept, f"{source}=Applications:"]
        raise InputError(
            f"{source} is not installed, and vm cannot copy a file to a Mac that is running. Add this line "
            f"just above the test's def:\n@pytest.mark.macrig(install={installs if kept else installs[0]!r})"
        )

    def _only_application(self, name: str) -> tuple[str, Item] | None:
        programs = ((path, item) for path, item in self._items.values() if item.type == "APPL")
        found = [(path, item) for path, item in programs if item.name.lower() == name.lower()]
        if len(found) > 1:
            paths = ", ".join(repr(path) for path, _ in found[:6])
            message = f"the guest has {len(found)} applications called {name!r}. Give one of these: {paths}"
            raise GuestError(message, category=Category.AMBIGUOUS)
        return found[0] if found else None

    def _require_visible(self, full: str) -> None:
        while ":" in full:
            if (item := self.item(full)) and item.flags & _INVISIBLE:
                message = f"{full!r} is invisible, so the Finder cannot open it. Use a file in another place."
                raise GuestError(message, category=Category.NOT_FOUND)
            full = full.rpartition(":")[0]

    def _require_typable(self, full: str) -> None:
        while ":" in full:
            full, _, name = full.rpartition(":")
            _require_no_twin(full, name, self._names(full))

    def _made_since_boot(self, full: str) -> Entry | None:
        with suppress(InputError):  # With some shutdown routes, a running machine's files cannot be read.
            return self._live_files.stat(full)
        return None

    def _not_found(self, path: str, full: str) -> Entry:
        folder, _, name = full.rpartition(":")
        if not self.item(folder):
            hint = f" It has no folder {folder!r}."
        else:
            hint = f" The nearest name is {close!r}." if (close := nearest(name, self._names(folder))) else ""
        raise GuestError(
            f"the guest has no file {path!r}.{hint}{spelling_hint(path)}", category=Category.NOT_FOUND
        )

    def _names(self, folder: str) -> list[str]:
        return self._children.get(folder.lower(), [])

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for path, (_, item) in self._items.items():
            children.setdefault(path.rpartition(":")[0], []).append(item.name)
        return children


def _require_no_twin(folder: str, name: str, names: list[str]) -> None:
    """The Finder ignores accents in a name that is typed, so of "Resume" and "Résumé" it could open either."""
    for other in names:
        if _bare(other) == _bare(name) and other.lower() != name.lower():
            raise GuestError(
                f"{name!r} and {other!r} are both in {folder!r}, and the Finder cannot tell them apart when "
                "one is typed. Rename one of them.",
                category=Category.AMBIGUOUS,
            )


def _bare(name: str) -> str:
    return "".join(
        part for part in unicodedata.normalize("NFD", name.lower()) if not unicodedata.combining(part)
    )


@lru_cache(maxsize=16)
def _volumes(image: Path, digests: tuple[str, ...]) -> list[tuple[str, bool, dict[str, Item]]]:
    """Return each volume's name, whether it has a System Folder, and its items by their full paths."""
    with suppress(UnreadableImage), open_volumes(image, blank=[]) as volumes:  # A CD need not be a Mac's.
        return [
            (
                volume.name,
                bool(volume.header.blessed_id),
                {
                    volume.name: volume.item(""),
                    **{f"{volume.name}:{item.path}": item for item in volume.walk()},
                },
            )
            for volume in volumes
        ]
    return []
