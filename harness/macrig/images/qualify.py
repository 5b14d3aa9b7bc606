"""The part of an image's checklist that takes a boot."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from macrig.base.errors import GuestError, MacrigError
from macrig.cache.store import Cache
from macrig.disk.checklist import Check
from macrig.driver.now import Now
from macrig.evidence.events import EventLog, read_events
from macrig.profiles.profile import Profile
from macrig.rig.hosts.builtin import HostFactory
from macrig.rig.rig import rig_for
from macrig.rig.wishes import Wishes

_LIVE_NAMES = {
    "worker": "worker answers",
    "guest": "NOW guest is compatible",
    "build": "expected build",
    "host": "host is compatible",
    "access": "agent access is full",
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
    "gate": "Only the Finder's Special > Shut Down leaves a clean volume. Check [shutdown] in the profile.",
}


def live_checks(profile: Profile, cache: Cache, on_stage: Callable[[str], None]) -> tuple[list[Check], Path]:
    """From a cold boot on a private overlay. Also returns the folder of its logs and screenshots."""
    with contextlib.ExitStack() as holds:
        entry = cache.new("kept", "qualify")
        holds.callback(entry.release)
        entry.publish({"image": profile.name})
        events = holds.enter_context(contextlib.closing(EventLog(entry.path)))

        def factory() -> HostFactory:
            return holds.enter_context(contextlib.closing(HostFactory()))

        has_now = profile.settings.wire is not None
        wishes = Wishes(
            cold_reason="to qualify", host_factory=factory, will_open_loop=has_now, on_stage=on_stage
        )
        rig = rig_for(profile, events, cache, wishes)
        with contextlib.closing(rig), contextlib.suppress(GuestError):
            rig.start()
            with contextlib.suppress(GuestError):
                if has_now:
                    now = rig.open_loop()
                    with rig.stages.stage("qualify"):
                        _check_loop(now, events)
            rig.finish()
        return list(_checks_from(entry.path, profile.name)), entry.path


def _check_loop(now: Now, events: EventLog) -> None:
    state = now.call("now_semantic_ui_lifecycle")["value"]["lifecycle"]["lifecycle"]
    events.record("check", name="extension", ok=state == "active", problem=f"it is {state}")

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
        elif kind == "stage-end" and event["ok"] and stage in _STAGE_NAMES:
            yield Check(_STAGE_NAMES[stage], True, f"{event['seconds']:.1f} s", "")
        elif kind == "failure" and not (stage == "qualify" and said):
            remedy = _REMEDIES.get(stage, "").format(name=name)
            yield Check(_STAGE_NAMES.get(stage) or stage, False, event["message"], remedy)
