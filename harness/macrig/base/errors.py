"""Every error that macrig raises on purpose, and the exit statuses of its commands."""

from enum import IntEnum

from macrig.base.categories import Category

UNSUPPORTED = "unsupported: "
"""A test whose reason for skipping begins with these words is reported as unsupported."""
LEFT_OUT = "left out: "
"""How the reason of an unsupported rung begins if the image is not meant to have what the rung needs."""


class ExitStatus(IntEnum):
    GOOD = 0
    NO = 1
    USAGE = 2
    COULD_NOT_TELL = 3


class MacrigError(Exception):
    """The base class of macrig's errors.

    `category` is a short, stable word for the cause, such as `"crashed"`. `stage` is the part of the test in which
    the error happened, such as `"boot"`, or None.
    """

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
    """QEMU, the NOW host or this computer failed, so the test says nothing about the software in the guest."""

    exit_status = ExitStatus.COULD_NOT_TELL
    category = Category.RIG


class GuestError(MacrigError):
    """The guest, or a program in it, did something other than what was expected."""

    category: str = Category.GUEST


class GuestTimeout(GuestError):
    """Something that the guest should have done did not happen in time."""

    category = Category.TIMEOUT


class GateError(GuestError):
    """The disk check failed: after shutdown, a volume was dirty, damaged or unreadable."""

    category = Category.VOLUME_UNKNOWN
