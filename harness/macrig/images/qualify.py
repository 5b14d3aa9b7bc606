"""The part of an image's checklist that takes a boot."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from macrig.base.errors import GuestError, MacrigError
from macrig.disk.checklist import Check
from macrig.evidence.events import EventLog, read_events
from macrig.images.cd_check import try_cd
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


def live_checks(profile: Profile, on_stage: Callable[[str], None]) -> tuple[list[Check], Path]:
    """Boot the image on a private overlay and check it. Return the checks, and the folder of logs and screenshots."""
    has_now, by_test = profile.settings.wire is not None, profile.settings.shutdown.route == "test"
    with kept_logs("qualify", profile.name) as (events, launch), contextlib.suppress(GuestError):
        rig = Rig(profile, events, replace(launch, needs_now=has_now, on_stage=on_stage))
        with rig as vm:
            if has_now:
                now = vm.now
                with rig.stages.stage("qualify"):
                    _check_loop(now, events)
            if profile.hardware.screen and not profile.settings.metal:
                with rig.stages.stage("qualify"):
                    _check_input(rig, events, needs_pointer=profile.settings.shutdown.route == "menu")
                    if answer := try_cd(rig.mac, vm):
                        events.record("input-tried", name="inserting a CD", ok=True, detail=answer)
            if by_test:
                rig.close()  # There is no test here to shut it down, and its overlay is thrown away.
    return list(_checks_from(events.folder, profile.name)), events.folder


def _check_input(rig: Rig, events: EventLog, *, needs_pointer: bool) -> None:
    """Try the keyboard and pointer. Many guests need neither, so only a pointer needed for shutdown can fail."""
    for name, (works, detail) in try_input(rig.mac.machine, rig.vm).items():
        events.record(
            "input-tried", name=name, ok=works or not (needs_pointer and name == "pointer"), detail=detail
        )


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
        elif kind == "input-tried":
            remedy = (
                "" if event["ok"] else "Shutting down needs the pointer, unless [shutdown] has another route."
            )
            yield Check(f"{event['name']} was tried", event["ok"], event["detail"], remedy)
        elif kind == "stage-end" and event["ok"] and stage in _STAGE_NAMES:
            yield Check(_STAGE_NAMES[stage], True, f"{event['seconds']:.1f} s", "")
        elif kind == "failure" and not (stage == "qualify" and said):
            remedy = _REMEDIES.get(stage, "").format(name=name)
            yield Check(_STAGE_NAMES.get(stage) or stage, False, event["message"], remedy)
