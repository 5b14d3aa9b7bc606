"""The causes that an error or a failed test can name."""

from enum import StrEnum


class Category(StrEnum):
    """A short, stable word for the cause of a failure. Each member equals its word: `error.category == "crashed"`."""

    # The general causes, which are the defaults of the error classes.
    ERROR = "error"
    BAD_INPUT = "bad-input"
    RIG = "rig"
    GUEST = "guest"
    TIMEOUT = "timeout"

    # This computer, QEMU and the cache.
    HOST_FAULT = "host-fault"
    QEMU_MISSING = "qemu-missing"
    QEMU_REFUSED = "qemu-refused"
    QEMU_KILLED = "qemu-killed"
    QEMU_DIED = "qemu-died"
    QMP_REFUSED = "qmp-refused"
    CACHE_BUSY = "cache-busy"
    STATE = "state"
    NO_OCR = "no-ocr"
    UNAR_MISSING = "unar-missing"

    # Images and files.
    BASE_MISSING = "base-missing"
    BASE_CHANGED = "base-changed"
    BASE_DIRTY = "base-dirty"
    BASE_DAMAGED = "base-damaged"
    BASE_UNKNOWN = "base-unknown"
    UNREADABLE_IMAGE = "unreadable-image"
    IMAGE_HELD = "image-held"
    NOT_BOOTABLE = "not-bootable"
    SPECIAL_FILE = "special-file"
    PACK_REFUSED = "pack-refused"
    INSTALL_REFUSED = "install-refused"
    NOT_MOUNTED = "not-mounted"
    SCRIPT_FAILED = "script-failed"

    # Booting and qualifying.
    NO_BOOT = "no-boot"
    NO_NETWORK = "no-network"
    NO_LEASE = "no-lease"
    NO_DIAL = "no-dial"
    WRONG_ADDRESS = "wrong-address"
    WRONG_PORT = "wrong-port"
    NO_FINDER = "no-finder"
    NO_WORKER = "no-worker"
    WRONG_WORKER = "wrong-worker"
    WRONG_BUILD = "wrong-build"
    WRONG_MACHINE = "wrong-machine"
    INCOMPATIBLE_GUEST = "incompatible-guest"
    NO_ACCESS = "no-access"
    MIRROR_OFF = "mirror-off"
    NO_PROJECTS = "no-projects"
    NO_TOOLCHAIN = "no-toolchain"
    PREPARE_FAILED = "prepare-failed"

    # The NOW host and its wire.
    HOST_REFUSED = "host-refused"
    HOST_DIED = "host-died"
    HOST_FAILED = "host-failed"
    INCOMPATIBLE_HOST = "incompatible-host"
    WRONG_GUEST = "wrong-guest"
    UNSUPPORTED = "unsupported"
    NEVER_SENT = "never-sent"
    OUTCOME_UNKNOWN = "outcome-unknown"
    NO_ANSWER = "no-answer"
    REFUSED = "refused"
    PROTOCOL = "protocol"
    BAD_RECEIPT = "bad-receipt"
    IDENTITY_MISMATCH = "identity-mismatch"
    FORK_DROPPED = "fork-dropped"

    # Building in the guest.
    BUILD_FAILED = "build-failed"
    BUILD_CANCELLED = "build-cancelled"
    BUILD_TIMEOUT = "build-timeout"
    BUILD_BUSY = "build-busy"
    BUILD_ENDED = "build-ended"
    NOTHING_TO_RESUME = "nothing-to-resume"

    # Driving an application.
    CRASHED = "crashed"
    VANISHED = "vanished"
    BOMB = "bomb"
    DEBUGGER = "debugger"
    FROZEN = "frozen"
    UNSEEN_ALERT = "unseen-alert"
    UNSEEN_CRASH = "unseen-crash"
    NOT_AN_APPLICATION = "not-an-application"
    NOT_RUNNING = "not-running"
    NOT_FOUND = "not-found"
    NOT_READY = "not-ready"
    AMBIGUOUS = "ambiguous"
    CANNOT_TELL = "cannot-tell"
    UNMET = "unmet"
    UNSETTLED = "unsettled"
    NO_EFFECT = "no-effect"
    NO_DIALOG = "no-dialog"
    NO_BUTTON = "no-button"
    NO_EXIT = "no-exit"
    WRONG_OUTPUT = "wrong-output"

    # The screen, the pointer and the serial port.
    SCREEN_MISMATCH = "screen-mismatch"
    IMAGE_NOT_FOUND = "image-not-found"
    TEXT_NOT_FOUND = "text-not-found"
    NO_MENU = "no-menu"
    MENU_DISABLED = "menu-disabled"
    POINTER_UNSEEN = "pointer-unseen"
    POINTER_STUCK = "pointer-stuck"
    FIRMWARE = "firmware"
    SERIAL_FLOOD = "serial-flood"

    # Power cuts.
    NO_WRITES = "no-writes"

    # The test's own code.
    TEST_FAILED = "test-failed"
    SETUP_ERROR = "setup-error"
    TEARDOWN_ERROR = "teardown-error"

    # Shutting down, and the disk check.
    GUEST_RESET = "guest-reset"
    POWERED_OFF = "powered-off"
    NO_POWER_OFF = "no-power-off"
    NO_RESTART = "no-restart"
    COPY_FAILED = "copy-failed"
    FORCED_STOP = "forced-stop"
    VOLUME_DIRTY = "volume-dirty"
    VOLUME_DAMAGED = "volume-damaged"
    VOLUME_UNKNOWN = "volume-unknown"
