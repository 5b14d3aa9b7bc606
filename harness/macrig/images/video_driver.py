"""Checking for the driver that QEMU hands to Mac OS for its screen. Debian's QEMU comes without it."""

from macrig.cache.store import Cache
from macrig.disk.checklist import Check
from macrig.profiles.hardware import VIDEO_DRIVER
from macrig.profiles.profile import Profile
from macrig.rig.qemu_inputs import QemuInputs

_NAME = "Mac OS video driver"
_URL = f"https://gitlab.com/qemu-project/qemu/-/raw/master/pc-bios/{VIDEO_DRIVER}"
_PEF_MARK = b"Joy!peff"


def check_video_driver(profile: Profile, cache: Cache) -> Check:
    """A missing driver gives a passing check with a remedy, since Mac OS starts without it."""
    files = QemuInputs.of(profile.hardware, cache).signatures
    driver = next((path for path in files if path.name == VIDEO_DRIVER), None)
    remedy = f"Save {_URL} in {profile.folder}, and commit it."
    if driver is None:
        detail = f"this QEMU has no {VIDEO_DRIVER}, so Mac OS cannot change its screen's size or colours"
        return Check(_NAME, True, detail, remedy)
    if not driver.read_bytes().startswith(_PEF_MARK):
        return Check(_NAME, False, f"{driver} is not a PowerPC driver", remedy)
    return Check(_NAME, True, str(driver), "")
