"""Recording the files that a test's mark attaches and installs."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from macrig.base.generated_files import begin_test
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.profiles.mark import Mark
from macrig.profiles.options import split_install
from macrig.userfiles.paths import as_path


@contextlib.contextmanager
def recording_marked_files(mark: Mark, folder: Path, events: EventLog) -> Iterator[None]:
    """Record the files before and after the block that starts the machine, so a file rebuilt meanwhile shows."""

    def record() -> None:
        if mark.attach or mark.install or mark.run:
            from macrig.userfiles.origins import origins_of  # The reader takes 10 ms to import.

            # An attached disk can be large, and the cache remembers its digest between runs.
            digest = partial(file_digest, cache=Cache())
            files = [file for path in mark.attach for file in origins_of(as_path(path, folder), digest)]
            builds = [*(split_install(each)[0] for each in mark.install), *mark.run]
            files += [file for path in builds for file in origins_of(as_path(path, folder))]
            events.record("given", files=files)

    begin_test()
    record()
    yield
    record()
