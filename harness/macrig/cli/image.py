"""`macrig image`: your own disk images."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from macrig.base.errors import ExitStatus, GuestError, InputError, MacrigError
from macrig.base.text import printable
from macrig.cache.store import Cache
from macrig.cli.parameters import AsJson, Fault, Vnc, size_in_bytes
from macrig.cli.terminal import Working, say, show_checks
from macrig.disk.checklist import Check
from macrig.images.add import add_image
from macrig.images.bake import Draft
from macrig.images.disk_checks import lacks_now, offline_checks
from macrig.images.new import Installation
from macrig.images.qualify import AFTER_A_BAKE, EVERY_CHECK, ScreenCheck, live_checks
from macrig.images.script import load_script
from macrig.images.survey import find_system
from macrig.images.utm import utm_disks
from macrig.images.video_driver import check_video_driver
from macrig.machine.command import best_viewer
from macrig.profiles.options import find_root
from macrig.profiles.profile import Profile, known_profiles, load_profile
from macrig.userfiles.paths import as_path

app = typer.Typer(help="Make, add, check and change your own disk images.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The profile's name.")]
Like = Annotated[
    str | None,
    typer.Option(
        metavar="PROFILE",
        help="The profile that the new one extends: os9 for a plain Mac OS 9, os91 for one with NOW, or plain.",
        show_default="the one that suits the disk",
    ),
]
Script = Annotated[
    str | None,
    typer.Option(metavar="FILE[:FUNCTION]", help="Python that does the steps, in place of a person."),
]

_ON_THE_CD = """The Mac is starting from the CD.
  1. Initialise the disk with Drive Setup, which is in the CD's Utilities folder.
  2. Run the installer, and then choose Special > Restart."""
_ON_THE_DISK = """The Mac is starting from its new disk. If it cannot, run this command again with --from-cd.
  1. Finish or quit the Setup Assistant.
  2. In Energy Saver, set sleep to Never. In Date & Time, turn off the network time server.
  3. Close every window, and choose Special > Shut Down."""


def _root() -> Path:

    return find_root(Path.cwd())


@app.command()
def new(
    name: Name,
    cd: Annotated[Path, typer.Option("--cd", metavar="FILE", help="An image of a Mac OS 9 install CD.")],
    size: Annotated[str | None, typer.Option(help="The new disk's size.", show_default="2G")] = None,
    like: Like = None,
    vnc: Vnc = False,
    from_cd: Annotated[
        bool, typer.Option("--from-cd", help="Start from the CD although the unfinished disk has a system.")
    ] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Throw away an unfinished disk.")] = False,
    script: Script = None,
) -> None:
    """Make a blank disk and boot your install CD. Once the new system has started and shut down, it is an image."""

    installation = Installation(name, _root(), cd, like, from_cd=from_cd)
    steps = load_script(script) if script else None
    if not installation.make_disk(size_in_bytes(size, "--size", bare="M") if size else None, fresh=fresh):
        say(f"Going on with {installation.disk}, at the size that it has. --fresh starts again.")

    def tell(screen: str, life: int) -> None:
        say(f"{screen}\n{_ON_THE_CD if installation.is_on_cd else _ON_THE_DISK}\n")

    kept = f"{name} is not an image yet. Its disk is kept as {installation.disk}, and the same command goes on with it."
    try:
        if steps:
            installation.by_script(*steps)
        else:
            installation.by_person("vnc" if vnc else best_viewer(installation.profile.hardware), tell)
        with Working() as working:
            profile = installation.finish(working.show)
    except (MacrigError, KeyboardInterrupt):
        say(kept)
        raise
    _say_added(profile)


@app.command()
def add(
    name: Name,
    file: Annotated[Path, typer.Argument(help="A bootable disk: raw or qcow2, or a UTM bundle.")],
    sha256: Annotated[
        str | None, typer.Option(metavar="D", help="Refuse a file with any other digest.")
    ] = None,
    like: Like = None,
    as_json: AsJson = False,
) -> None:
    """Copy a disk image into vm-images/ and write its profile. FILE is never changed."""

    file, *others = utm_disks(file) if file.is_dir() else [file]
    with Working() as working:
        profile = add_image(name, file, _root(), like, sha256, working.show)
    for other in others:
        note = f"Only the bundle's first disk was added. To use {other} too, list it under [[disks]]."
        print(printable(note), file=sys.stderr)
    if as_json:
        print(json.dumps(_listed(profile)))
    else:
        _say_added(profile)


def _say_added(profile: Profile) -> None:
    disk, wire = profile.settings.disks[0], profile.settings.wire
    system = find_system(path := profile.locate(disk.file or ""))
    guest = f"Mac OS {system.version}" if system and system.version else "a guest"
    has = "without NOW" if wire is None else "with NOW" if wire.toolchain else "with NOW and no MPW"
    say(f"Added {profile.name}: {path}\nSHA-256: {disk.sha256}")
    say(f"Profile: {profile.path}, for {guest} {has}, on {profile.hardware.type}")
    if lacks_now(offline_checks(profile, Cache())):
        say(_without_now(profile))
    say(f"Next: macrig image qualify {profile.name}")


def _without_now(profile: Profile) -> str:
    return (
        "The profile is for a guest that runs NOW, and the disk has none in its Startup Items.\n"
        f"To install NOW: macrig image bake {profile.name}\n"
        f'To do without it, set extends = "os9" in {profile.path} and remove any [wire] table. '
        "For a guest that is not Mac OS, add the line wire = false at the top."
    )


@app.command("list")
def list_images(as_json: AsJson = False) -> None:
    """List the profiles, and whether their disks are here."""

    rows: list[dict[str, object]] = []
    for name, path in known_profiles(_root()).items():
        try:
            rows.append(_listed(load_profile(name, _root())))
        except InputError as error:
            rows.append({"name": name, "profile": str(path), "state": "invalid", "description": str(error)})
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    width = max(len(str(row["name"])) for row in rows)
    for row in rows:
        say(f"{row['name']:{width}}  {row['state']:7}  {row['description']}")


def _listed(profile: Profile) -> dict[str, object]:
    return {
        "name": profile.name,
        "profile": str(profile.path),
        "state": "no disk" if profile.missing_disks else "ready",
        "description": profile.settings.description,
        "disks": [{"file": disk.file, "sha256": disk.sha256} for disk in profile.settings.disks if disk.file],
    }


@app.command()
def qualify(
    name: Name,
    offline: Annotated[bool, typer.Option("--offline", help="Only read the disks; do not boot.")] = False,
    application: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A program on the disk to try.", show_default="SimpleText"),
    ] = None,
    fault: Fault = None,
    as_json: AsJson = False,
) -> None:
    """Check that an image is fit for tests: first read its disks, then boot it."""

    if application and offline:
        raise typer.BadParameter("it takes a boot, so leave out --offline", param_hint="--application")
    profile = load_profile(name, _root(), fault)
    checks = _qualify(profile, EVERY_CHECK, application, offline=offline, quiet=as_json)
    ok = all(check.ok for check in checks)
    if as_json:
        print(json.dumps({"image": name, "ok": ok, "checks": [asdict(check) for check in checks]}, indent=2))
    elif ok and not offline:
        if profile.settings.shutdown.route == "test":
            print("\nShutting down was not tried: each test must do it, unless [shutdown] gives a function.")
        step = (
            f"macrig ladder --image {name}"
            if profile.settings.shutdown.route != "test"
            else f"write a test that takes vm, and run pytest --macrig-image={name}"
        )
        say(f"\n{name} qualifies. Next: {step}")
    elif lacks_now(checks):
        say(f"\n{_without_now(profile)}")
    raise typer.Exit(ExitStatus.GOOD if ok else ExitStatus.NO)


def _qualify(
    profile: Profile,
    screen_checks: Sequence[ScreenCheck],
    application: str | None = None,
    *,
    offline: bool = False,
    quiet: bool = False,
) -> list[Check]:

    def show(heading: str, checks: list[Check]) -> None:
        if not quiet and checks:
            say(heading)
            show_checks(checks)

    checks = offline_checks(profile, Cache())
    show("From the disk:", checks)
    if profile.hardware.screen and not profile.settings.metal:
        checks.append(check_video_driver(profile, Cache()))
        show("\nFrom QEMU:", checks[-1:])
    if offline or not all(check.ok for check in checks):
        return checks

    with Working() as working:
        live, evidence = live_checks(
            profile, lambda stage: working.show(f"{profile.name}: {stage}"), screen_checks, application
        )
    show("\nFrom a boot:", live)
    if not quiet and not all(check.ok for check in live):
        say(f"\nLogs and screenshots: {evidence}")
    return checks + live


@app.command()
def bake(
    name: Name,
    attach: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A folder, file, starter pack or image to attach. Repeatable."),
    ] = None,
    vnc: Vnc = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Throw away the draft of an unfinished bake.")
    ] = False,
    script: Script = None,
) -> None:
    """Change an image: boot a copy for a person or a script. If it still works, it is the next version."""

    draft = Draft(profile := load_profile(name, _root()))
    steps, attached = load_script(script) if script else None, [as_path(path) for path in attach or ()]
    if fresh:
        draft.discard()

    def tell(screen: str, life: int) -> None:
        if life > 1:
            print(f"It restarted with clean volumes, in a new QEMU.\n{screen}", flush=True)
            return
        print("Going on from the last bake's draft." if draft.is_resumed else f"Booted a draft of {name}.")
        print(f"{screen}\nWhen you are done, shut it down: on Mac OS, with Special > Shut Down.", flush=True)

    if steps:
        draft.run(*steps, attached)
    else:
        draft.boot("vnc" if vnc else best_viewer(profile.hardware), attached, tell)
    if not all(check.ok for check in _qualify(draft.profile, AFTER_A_BAKE)):
        raise GuestError(
            f"the draft does not qualify, so {name} is unchanged. Bake again to go on from the draft."
        )
    with Working() as working:
        versions = draft.accept(working.show)
    say(f"\n{name} is now {', '.join(path.name for path in versions)}. The former version stays.")
