"""The part of an image's checklist that takes a boot."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from macrig.base.categories import Category
from macrig.base.errors import GuestError, MacrigError
from macrig.disk.checklist import Check
from macrig.evidence.events import EventLog, read_events
from macrig.images.cd_check import try_cd
from macrig.images.crash_check import cause_crashes, installs_for
from macrig.images.desktop_checks import application_check, desktop_checks
from macrig.images.input_checks import try_input
from macrig.images.logs import kept_logs
from macrig.now.api import Now
from macrig.profiles.profile import Profile
from macrig.rig.rig import Rig

_LIVE_NAMES = {
    "worker": "passes its probe",
    "guest": "NOW guest is compatible",
    "build": "expected build",
    "host": "host is compatible",
    "access": "agent access is full",
    "mirror": "mirroring is allowed",
    "projects": "Projects folder is chosen",
    "toolchain": "toolchain is qualified",
    "extension": "NOW Extension is active",
    "projects-path": "wire.projects is that folder",
}
_STAGE_NAMES = {"boot": "boots", "shutdown": "shuts down", "gate": "leaves clean volumes"}
_REMEDIES = {
    "boot": "Watch it boot with: macrig image bake {name}",
    "qualify": "Mend it in the guest with: macrig image bake {name}",
    "shutdown": "Check [shutdown] in the profile, and that nothing in the guest asks before quitting.",
    "gate": "Check [shutdown] in the profile. On Mac OS, only Special > Shut Down leaves a clean volume.",
}


class Booted(NamedTuple):
    """The machine that is being qualified, for a check to use."""

    rig: Rig
    application: str | None
    """The program that the user asked to have launched."""


def _input(booted: Booted) -> Iterator[Check]:
    """Try the keyboard and pointer. Many guests need neither, so only a pointer needed for shutdown can fail."""
    mac = booted.rig.mac
    for name, (works, detail) in try_input(mac.machine, booted.rig.vm).items():
        ok = works or name != "pointer" or mac.setup.profile.settings.shutdown.route != "menu"
        remedy = "" if ok else "Shutting down needs the pointer, unless [shutdown] has another route."
        yield Check(f"{name} was tried", ok, detail, remedy)


def _desktop(booted: Booted) -> Iterator[Check]:
    return desktop_checks(booted.rig)


def _application(booted: Booted) -> Iterator[Check]:
    """Launch a program. This goes last, since the program may stay in front with a dialog."""
    return application_check(booted.rig, booted.application)


def _cd(booted: Booted) -> Iterator[Check]:
    if answer := try_cd(booted.rig.mac, booted.rig.vm):
        yield Check("inserting a CD was tried", True, answer, "")


def _crashes(booted: Booted) -> Iterator[Check]:
    name, profile = "crashes are seen", booted.rig.mac.setup.profile
    if not profile.settings.is_mac_os:
        return
    try:
        crashes = cause_crashes(booted.rig.vm, profile)
    except GuestError as error:
        if error.category != Category.UNSEEN_CRASH:
            raise
        yield Check(
            name,
            False,
            str(error),
            "Until this passes, a green test on this image does not rule out a crash.",
        )
    else:
        seen = (
            f"launched by {by}: {str(crash).partition(' Mac OS says')[0]}" for by, crash in crashes.items()
        )
        yield Check(name, True, "\n".join(seen), "")


ScreenCheck = Callable[[Booted], Iterator[Check]]
EVERY_CHECK: Sequence[ScreenCheck] = (_input, _desktop, _cd, _crashes, _application)
"""What is tried, in this order, on a machine that has a screen. Once one has failed, the rest are left out."""
AFTER_A_BAKE: Sequence[ScreenCheck] = (_input,)


def live_checks(
    profile: Profile,
    on_stage: Callable[[str], None],
    screen_checks: Sequence[ScreenCheck],
    application: str | None = None,
) -> tuple[list[Check], Path]:
    """Boot the image on a private overlay and check it. Return the checks, and the folder of logs and screenshots."""
    has_now, by_test = profile.settings.wire is not None, profile.settings.shutdown.route == "test"
    if profile.settings.metal or not profile.hardware.screen:
        screen_checks = [check for check in screen_checks if check is _crashes]  # NOW can show this much.
    if _crashes in screen_checks:
        profile = profile.installing(installs_for(profile))
    with kept_logs("qualify", profile.name) as (events, launch), contextlib.suppress(GuestError):
        rig = Rig(profile, events, replace(launch, needs_now=has_now, on_stage=on_stage))
        with rig as vm:
            if has_now:
                now = vm.now
                with rig.stages.stage("qualify"):
                    _check_loop(now, events)
            with rig.stages.stage("qualify"):
                _try_each(screen_checks, Booted(rig, application), events)
            if by_test:
                rig.close()  # There is no test here to shut it down, and its overlay is thrown away.
    # A checkpoint has the host checked again, which is worth a line only if the answer is new.
    return list(dict.fromkeys(_checks_from(events.folder, profile.name))), events.folder


def _try_each(screen_checks: Sequence[ScreenCheck], booted: Booted, events: EventLog) -> None:
    for screen_check in screen_checks:
        if not all(check.ok for check in _checks_from(events.folder, "")):
            return
        for check in screen_check(booted):
            events.record("tried", **asdict(check))


def _check_loop(now: Now, events: EventLog) -> None:
    state = now.extension
    events.record("check", name="extension", ok=state == "active", problem=f"it is {state}")
    if not now.toolchain:
        return

    # No tool says where the Projects folder is, but a candidate must appear in it.
    candidate = now.create_project("Qualify", now.sample("hello")).stage()
    found = False
    with contextlib.suppress(MacrigError):
        found = now.files.stat(f"{now.projects_folder}:.NOW Candidates:{candidate.id}") is not None
    candidate.discard()
    problem = f"a staged project did not appear in {now.projects_folder!r}"
    remedy = "Set projects under [wire] to the Projects folder's path from the top of the guest's share."
    events.record("check", name="projects-path", ok=found, problem=problem, remedy=remedy)


def _checks_from(folder: Path, name: str) -> Iterator[Check]:
    said = ""
    for event in read_events(folder):
        kind, stage = event["event"], event.get("stage", "")
        if kind == "check" and event["name"] in _LIVE_NAMES:
            problem = "" if event["ok"] else event["problem"]
            remedy = event.get("remedy") or _REMEDIES["qualify"].format(name=name)
            said += problem
            yield Check(_LIVE_NAMES[event["name"]], event["ok"], problem, "" if event["ok"] else remedy)
        elif kind == "tried":
            yield Check(event["name"], event["ok"], event["detail"], event["remedy"])
        elif kind == "stage-end" and event["ok"] and stage in _STAGE_NAMES:
            yield Check(_STAGE_NAMES[stage], True, f"{event['seconds']:.1f} s", "")
        elif kind == "failure" and not (stage == "qualify" and said):
            remedy = _REMEDIES.get(stage, "").format(name=name)
            yield Check(_STAGE_NAMES.get(stage) or stage, False, event["message"], remedy)
