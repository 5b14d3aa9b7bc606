"""The stage timer: which part of a machine's life is going on, and how long each took."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from macrig.base.categories import Category
from macrig.base.errors import RigError
from macrig.base.recording import Record


@contextmanager
def own_work() -> Iterator[None]:
    """Turn an OSError in macrig's own work into a RigError that blames this computer."""
    try:
        yield
    except OSError as error:
        raise RigError(f"this computer failed: {error}", category=Category.HOST_FAULT) from None


class Stages:
    def __init__(self, record: Record, on_stage: Callable[[str], None]) -> None:
        self.latest = "prepare"
        """The current stage, or else the last one."""
        self.ok = True
        """Whether that stage has gone well so far."""
        self._record = record
        self._on_stage = on_stage
        self._began: float | None = None

    def begin(self, name: str) -> None:
        self.end()
        self.latest, self.ok, self._began = name, True, time.monotonic()
        self._record("stage", stage=name)
        self._on_stage(name)

    def end(self, *, ok: bool = True) -> None:
        if self._began is not None:
            seconds, self._began = round(time.monotonic() - self._began, 4), None
            self._record("stage-end", stage=self.latest, seconds=seconds, ok=ok and self.ok)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Time a stage of the harness's own work."""
        self.begin(name)
        try:
            with own_work():
                yield
        except BaseException:
            self.end(ok=False)
            raise
        self.end()
