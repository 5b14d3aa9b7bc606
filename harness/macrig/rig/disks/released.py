"""Reading the files on a machine's disks, once it has shut down and passed the disk check."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from macrig.base.errors import InputError
from macrig.base.steps import step
from macrig.base.toml_tables import suggestion
from macrig.disk.files import OpenVolume, open_volumes
from macrig.userfiles.classic_file import ClassicFile


class ReleasedDisks:
    """The disks that `vm.shut_down()` returns. A path begins with a volume's name: `Macintosh HD:Results:Log`."""

    def __init__(self, images: list[Path]) -> None:
        self.images = images

    @step
    def read(self, path: str) -> ClassicFile:
        """Return the file at `path`, with both forks and its Finder info. Raises InputError if there is no
        such file."""
        with self._volume(path) as (volume, inside):
            return ClassicFile(*volume.read(inside).fields())

    @step
    def names(self, folder: str) -> list[str]:
        """Return the names of the files and folders in `folder`: `disks.names("Macintosh HD:Results")`."""
        with self._volume(folder) as (volume, inside):
            return [item.name for item in volume.list(inside)]

    @step
    def exists(self, path: str) -> bool:
        """Return whether a file or folder is at `path`. Raises InputError if there is no such volume."""
        with self._volume(path) as (volume, inside):
            return volume.find(inside) is not None

    @contextmanager
    def _volume(self, path: str) -> Iterator[tuple[OpenVolume, str]]:
        name, _, inside = path.partition(":")
        with ExitStack() as stack:
            volumes = [volume for image in self.images for volume in stack.enter_context(open_volumes(image))]
            found = next((volume for volume in volumes if volume.is_called(name)), None)
            if found is None:
                raise InputError(
                    f"there is no volume {name!r}. {suggestion(name, (v.name for v in volumes))}"
                )
            yield found, inside
