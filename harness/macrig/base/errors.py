"""Every error that macrig raises on purpose, and the exit statuses of its commands."""

from enum import IntEnum

from macrig.base.categories import Category

UNSUPPORTED = "unsupported: "
"""A test that is skipped for a reason beginning so is reported as unsupported."""


class ExitStatus(IntEnum):
    GOOD = 0
    NO = 1
    USAGE = 2
    COULD_NOT_TELL = 3


class MacrigError(Exception):
    """The base class. `category` is a short, stable word for the cause; `stage` is where it happened."""

    exit_status: int = ExitStatus.NO
    category: str = Category.ERROR
    stage: str | None = None

    def __init__(self, message: str, *, category: Category | None = None) -> None:
        super().__init__(message)
        if category is not None:
            self.category = category


class InputError(MacrigError):
    """A file, setting or argument cannot be used. The message names the cause and the fix."""

    exit_status = ExitStatus.USAGE
    category = Category.BAD_INPUT


class RigError(MacrigError):
    """The rig broke (QEMU, the host, this computer), so nothing is known about the guest."""

    exit_status = ExitStatus.COULD_NOT_TELL
    category = Category.RIG


class GuestError(MacrigError):
    """The guest failed a check."""

    category: str = Category.GUEST


class GuestTimeout(GuestError):
    """Something that the guest should have done did not happen in time."""

    category = Category.TIMEOUT


class GateError(GuestError):
    """The released machine did not leave clean volumes."""

    category = Category.VOLUME_UNKNOWN
