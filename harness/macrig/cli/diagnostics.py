"""Is this computer ready to run machines?"""

import contextlib
import shutil
import tempfile
from pathlib import Path

from macrig.base.bundled import bundled
from macrig.base.errors import MacrigError
from macrig.cache.store import Cache
from macrig.disk.checklist import Check
from macrig.disk.qemu_tools import find_tool, install_command
from macrig.disk.reference import reference_files
from macrig.evidence.events import EventLog
from macrig.images.video_driver import check_video_driver
from macrig.machine.command import qemu_program
from macrig.now.host_process.builtin import HostFactory
from macrig.profiles.hardware import QEMU, Hardware
from macrig.profiles.options import resolve_options
from macrig.profiles.profile import SHIPPED, known_profiles, load_profile
from macrig.rig.launch import Launch
from macrig.rig.rig import Rig

OLDEST_QEMU = (7, 2)
COMFORTABLE_BYTES = 2 * 1024**3


def examine(root: Path) -> list[Check]:
    checks = [_tool(name) for name in (QEMU, "qemu-img", "qemu-nbd")]
    if checks[0].ok:
        checks += [_machine_starts(), _video_driver(root)]
    return [
        *checks,
        _reference_guest(),
        *_cache(),
        _space("project", root, "Remove old runs from reports/."),
        *_profiles(root),
    ]


def _tool(name: str) -> Check:
    try:
        return Check(name, True, find_tool(name), "")
    except MacrigError:
        return Check(name, False, "not on PATH", f"Run: {install_command()}")


def _machine_starts() -> Check:
    """Start a machine with a screen, which makes QEMU read every ROM file."""
    name, firmware = "mac99 and its ROM files", load_profile(str(bundled("vm-images/firmware.toml")), Path())
    hardware = Hardware(type="mac99,via=pmu,graphics=off")
    try:
        with (
            tempfile.TemporaryDirectory(prefix="macrig-") as folder,
            contextlib.closing(EventLog(Path(folder))) as events,
        ):
            launch = Launch(Cache(Path(folder)), HostFactory(), cold_reason="to check QEMU")
            with (rig := Rig(firmware.changed(machine=hardware), events, launch)):
                version = rig.mac.machine.qemu.version
    except MacrigError as error:
        return Check(name, False, str(error).split("\n")[0], f"Run: {install_command()}")
    if tuple(map(int, version.split("."))) < OLDEST_QEMU:
        return Check(name, False, f"QEMU {version} is older than 7.2", f"Upgrade it: {install_command()}")
    return Check(name, True, f"QEMU {version}", "")


def _video_driver(root: Path) -> Check:
    with tempfile.TemporaryDirectory(prefix="macrig-") as folder:  # The user's cache may not be writable.
        profile = load_profile(str(bundled("vm-images/firmware.toml")), root)
        return check_video_driver(profile, Cache(Path(folder)))


def _reference_guest() -> Check:
    try:
        reference_files()
    except (MacrigError, OSError):
        remedy = "Run: pip install --force-reinstall on macrig's wheel, or make in its checkout"
        return Check("reference guest", False, f"not found in {bundled('fixtures')}", remedy)
    return Check("reference guest", True, "built", "")


def _cache() -> list[Check]:
    cache = Cache()
    try:
        tempfile.TemporaryFile(dir=cache.shelf("scratch")).close()
    except (MacrigError, OSError):
        remedy = "Run: export MACRIG_CACHE=/a/writable/folder"
        return [Check("cache", False, f"cannot write to {cache.root}", remedy)]
    return [
        Check("cache", True, str(cache.root), ""),
        _space("cache", cache.root, "Run: macrig gc --max-size 0"),
    ]


def _space(what: str, folder: Path, remedy: str) -> Check:
    free = shutil.disk_usage(folder).free
    enough = free >= COMFORTABLE_BYTES
    return Check(f"space for the {what}", enough, f"{free / 1024**3:.1f} GiB free", "" if enough else remedy)


def _profiles(root: Path) -> list[Check]:
    """Check the project's own profiles, and a shipped profile only if it is the configured one."""
    try:
        chosen = resolve_options({}, {}, root, Path.cwd()).image
    except MacrigError as error:
        return [Check("settings", False, str(error), "Correct it.")]
    own = [
        name
        for name, path in known_profiles(root).items()
        if name not in SHIPPED or path.parent != bundled("vm-images")
    ]
    checks = []
    for name in dict.fromkeys([chosen or "reference", *own]):
        try:
            profile = load_profile(name, root)
            if profile.hardware.program != QEMU:
                qemu_program(profile.hardware)
        except MacrigError as error:
            checks.append(
                Check(f"profile {name}", False, str(error), "Correct it, then run: macrig image list")
            )
            continue
        missing = ", ".join(map(str, profile.missing_disks))
        remedy = f"Run: macrig image add {profile.name} FILE" if missing else ""
        checks.append(
            Check(f"profile {profile.name}", not missing, f"{missing} is missing" if missing else "", remedy)
        )
    return checks
