"""`ClassicFile`, the classic Mac file that users load, save, give to a guest and get from one."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from macrig.classic.files import MacFile
from macrig.userfiles.notices import tell


@dataclass(frozen=True, eq=False)
class ClassicFile(MacFile):
    """A classic Mac file: its `data` and `resource` forks, its `type` and `creator` codes and its Finder `flags`.

    It cannot be changed, so use `dataclasses.replace` to make a copy that differs. For example:

        note = ClassicFile(b"Hello", type="TEXT", creator="ttxt")
        application = ClassicFile.load("build/App.bin")
    """

    _origins: tuple[dict[str, Any], ...] = field(default=(), compare=False, repr=False, kw_only=True)
    """The files that it was loaded from. They count as builds once it, or a changed copy, is given to a guest."""

    @staticmethod
    def load(path: str | os.PathLike[str], *, raw: bool = False) -> "ClassicFile":
        """Read a file in any form, such as `App.bin`, or from inside an archive or image: `App.dsk/My App`.

        With `raw`, the data fork is the file's own bytes, and nothing is unwrapped or joined to it.
        Raises `InputError` if the path cannot be read or does not name exactly one file.
        """
        # The reader takes 40 ms to import.
        from macrig.userfiles.origins import reading
        from macrig.userfiles.reader import load_file

        with reading(path) as origins:
            file, notes = load_file(path, raw=raw)
        tell(notes)
        return ClassicFile(*file.fields(), _origins=tuple(origins))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file to this computer, in the form that the suffix of `path` names.

        `.bin` is MacBinary, `.hqx` is BinHex and `.as` is AppleSingle. Any other name gets the data fork, and
        the rest goes into `._NAME` beside it. Raises `InputError` if the file cannot be written.
        """
        from macrig.userfiles.saving import save_file  # Most tests never need the encoders.

        save_file(self, Path(path).expanduser())
