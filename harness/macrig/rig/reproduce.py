"""Setting a recorded test up again on this computer, and finding what differs here."""

import contextlib
import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from macrig import __version__
from macrig.base.errors import InputError
from macrig.cache.store import Cache
from macrig.evidence.checkout import Checkout
from macrig.evidence.events import Event, read_events
from macrig.evidence.nights import reproduce_command
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung
from macrig.machine.command import qemu_program
from macrig.profiles.options import Options, find_root, split_install
from macrig.profiles.profile import FOLDER, Profile, Table, known_profiles, load_profile
from macrig.profiles.writing import as_toml
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.install import read_parcels
from macrig.rig.qemu_inputs import QemuInputs


@dataclass(frozen=True)
class Reproduction:
    profile: Profile
    differences: list[str]
    other_base: str | None
    """How the base image here differs, if it does."""
    foreign_code: list[str]
    """The keys by which the recorded profile would run something that this project's does not."""


def require_pytest_run(run: Run) -> None:
    if run.plan.options.get("script"):
        command = reproduce_command(run, run.rungs[0])
        raise InputError(
            f"{run.path} was made by open_vm, so pytest cannot run it. Run its script: {command}"
        )


def pytest_ids(run: Run, rungs: list[Rung]) -> list[str]:
    """Return the tests to give to pytest. A machine from `open_vm` stands for all the tests that used it."""
    tests = []
    for rung in rungs:
        events = read_events(run.path / rung.folder) if rung.folder else []
        tests += [str(event.get("test")) for event in events if event["event"] == "used-by"] or [rung.nodeid]
    return list(dict.fromkeys(tests))


def project_folder(run: Run, rungs: list[Rung], here: Path) -> Path:
    """Return the project in which to run the tests: the one around `here`, or else the one that holds the run."""
    recorded = run.plan.options.get("root")
    around_run = [Path(recorded)] if recorded and run.path.resolve().is_relative_to(recorded) else []
    if run.plan.options.get("ladder"):
        images, ours = {rung.image for rung in rungs}, find_root(here)
        return next((root for root in (ours, *around_run) if images <= known_profiles(root).keys()), ours)
    files = sorted({test.partition("::")[0] for test in pytest_ids(run, rungs)})
    for root in (here, *here.parents, *around_run):
        if all((root / file).is_file() for file in files):
            return root
    raise InputError(
        f"there is no {files[0]} here. Run this in the project that holds the tests"
        + (f", which was {recorded}" if recorded else "")
    )


def recorded_event(run: Run, rung: Rung, kind: str, **fields: object) -> Event | None:
    """Return the test's first event of this kind with these fields, or None."""
    events = read_events(run.path / rung.folder) if rung.folder else []
    wanted = {"event": kind, **fields}.items()
    return next((event for event in events if all(event.get(key) == value for key, value in wanted)), None)


def set_up(
    run: Run, rung: Rung, options: Options, root: Path, scratch: Path, *, any_build: bool = False
) -> Reproduction | None:
    """Write the recorded profile into `scratch` and compare it with this project. Return None if none was recorded."""
    if (recorded := recorded_event(run, rung, "profile")) is None:
        return None
    name, table = str(recorded.get("image")), recorded.get("table")
    if not isinstance(table, dict) or Path(name).name != name:
        raise InputError(
            f"the profile that {run.path} records for {rung.name} is damaged. Copy the run again."
        )
    local = load_profile(name, root) if name in known_profiles(root) else None
    if options.image and Path(options.image).stem == name and Path(options.image).is_file():
        local = load_profile(options.image, root)
    folder = local.folder if local else root / FOLDER

    path = scratch / f"{name}.toml"
    moved = _relocated(table, local, folder)
    if isinstance(installs := moved.get("install"), list):
        given = [split_install(install)[1] for install in options.install]
        moved["install"] = [
            each for each in installs if not (isinstance(each, dict) and each.get("to") in given)
        ]
    if any_build:
        moved.pop("expect", None)
    path.write_text(as_toml(moved), encoding="utf-8")
    profile = load_profile(str(path), root, recorded.get("fault"))
    here = local.table if local else {}
    changed = [key for key in sorted(table.keys() | here.keys()) if table.get(key) != here.get(key)]
    differences = [f"the profile {name} here has other {', '.join(changed)}"] if local and changed else []
    differences += [f"there is no profile {name} here"] * (local is None)
    foreign = sorted({key for key, value in _code(table) if (key, value) not in _code(here)})
    is_trusted = not any(key.endswith("program") for key in foreign)
    differences += _differences(run, rung, profile.with_options(options), root, may_ask_qemu=is_trusted)
    return Reproduction(profile, differences, _other_base(rung, profile), foreign)


def _relocated(table: Table, local: Profile | None, folder: Path) -> Table:
    """Return the profile with absolute paths, and with this project's disks in place of recorded ones that
    are missing."""

    def anchor(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: anchor(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [anchor(item) for item in value]
        is_path = key in ("file", "folder", "pack", "image", "token_file", "kernel", "initrd")
        is_path |= (key == "function" and ".py:" in str(value)) or (key == "program" and "/" in str(value))
        return str(folder / Path(value).expanduser()) if is_path and isinstance(value, str) else value

    moved: Table = anchor(table)
    disks = moved.get("disks") if isinstance(moved.get("disks"), list) else []
    for number, disk in enumerate(disks or ()):
        if isinstance(disk, dict):
            disk.pop("sha256", None)  # The run's own digests are compared instead.
            ours = local.settings.disks[number:] if local else ()
            if "file" in disk and not Path(disk["file"]).exists() and local and ours and ours[0].file:
                disk["file"] = str(local.locate(ours[0].file))
    return moved


def _code(table: Any, where: str = "") -> list[tuple[str, str]]:
    """Every setting that runs a program or a function, or lets the guest out, faults included."""
    found = []
    for key, value in table.items() if isinstance(table, dict) else ():
        if key in ("command", "function", "program", "arguments", "restrict", "listen", "token_file"):
            found.append((f"{where}{key}", json.dumps(value)))
        found += _code(value, f"{where}{key}.")
    return found


def _other_base(rung: Rung, profile: Profile) -> str | None:
    with contextlib.ExitStack() as holds:
        bases = find_bases(profile, Cache(), holds)
    for base, then in zip(bases, rung.identity.get("disks") or (), strict=False):
        if base.digests != then["sha256"]:
            return f"the base image {base.name} had SHA-256 {then['sha256'][0]} and has {base.digests[0]}"
    return None


def _differences(run: Run, rung: Rung, profile: Profile, root: Path, *, may_ask_qemu: bool) -> list[str]:
    checkout = Checkout.around(root)
    commit, dirty, installed = checkout.under_test(None), checkout.changed, rung.identity.get("installed")
    pairs: dict[str, tuple[object, object]] = {
        "macrig": (run.macrig, __version__),
        "the commit under test": (run.plan.options.get("commit"), commit),
        "what is installed": (
            installed and [file for file in installed if not file.get("own")],
            [parcel.facts for parcel in read_parcels(profile)],
        ),
    }
    if may_ask_qemu and rung.identity.get("qemu_sha256"):
        program = qemu_program(profile.hardware)
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout.split()
        pairs["QEMU's version"] = (rung.identity.get("qemu_version"), banner[3] if len(banner) > 3 else None)
        facts = QemuInputs.of(profile.hardware, Cache()).facts
        names = {"qemu_sha256": "QEMU's binary", "firmware": "the firmware", "files": "what QEMU loads"}
        for key, name in names.items():
            pairs[name] = rung.identity.get(key), facts[key]
    differences = [
        f"{name} was {_shown(then)} and is {_shown(now)}"
        for name, (then, now) in pairs.items()
        if then is not None and then != now
    ]
    differences += ["the run's checkout had uncommitted changes"] * bool(run.dirty)
    return differences + ["this checkout has uncommitted changes"] * bool(dirty)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return (
            ", ".join(f"{item.get('path') or item['name']} ({item['sha256'][:12]})" for item in value)
            or "nothing"
        )
    return "unknown" if value is None else str(value)


def recorded_options(run: Run, root: Path) -> Options:
    """Return the run's options that affect its outcome, for the project at `root`. Output and signing are left out."""
    kept = (
        "image",
        "fault",
        "cold",
        "seed",
        "expect_build",
        "expect_resident",
        "host_url",
        "token_file",
        "wire_port",
    )
    options = Options(**{key: value for key in kept if (value := run.plan.options.get(key)) is not None})
    then = run.plan.options.get("root")

    def moved(install: str) -> str:
        return f"{root}{install.removeprefix(then)}" if then and install.startswith(f"{then}/") else install

    return replace(options, install=tuple(map(moved, run.plan.options.get("install") or ())))
