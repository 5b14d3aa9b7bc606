"""Run folders written as the plugin writes them, with no machine: the same log, the same folder, the same seal."""

import json
import os
import sys
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from macrig.base.text import file_name
from macrig.cli.main import main
from macrig.evidence.events import EventLog
from macrig.evidence.manifest import MANIFEST, file_digests, manifest_bytes
from macrig.evidence.plain_tests import append_notes
from macrig.evidence.run import Plan
from macrig.evidence.run_folder import RunFolder
from PIL import Image

COMMIT, OTHER_COMMIT = "c0ffee" + "1" * 34, "decade" + "2" * 34
IDENTITY = {"disks": [{"name": "os91.qcow2", "sha256": ["a" * 64]}], "qemu_sha256": "b" * 64, "installed": []}
_numbers = count()


@dataclass
class Staged:
    """A rung. `ending` is an outcome, or `dirty`, `cut`, `no-boot`, `killed`, `failed-then-killed` or `never-ran`."""

    name: str = "simple"
    ending: str = "passed"
    level: str | None = "emulator"
    image: str = "os91"
    facts: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    """Pairs of an event and its fields, recorded in the test stage. A function among them is called with the log."""
    files: dict = field(default_factory=dict)
    message: str = "the dialog never appeared"
    picture: bool = False
    file: str = "test_it.py"


def step(number, source="app.menu()", **more):
    places = [{"file": "test_it.py", "line": number, "source": source}]
    return "step", {"number": number, "action": "Application.menu", "arguments": "", "places": places} | more


def step_end(number, **more):
    return "step-end", {"number": number, "seconds": 0} | more


def make_run(
    path,
    *rungs,
    days_ago=0.0,
    finish=True,
    interrupted=False,
    shard=None,
    plain=None,
    left_out=(),
    narrowed_by=None,
    ending=None,
    **options,
):
    """`plain` gives the events of each plain test, and `ending` the other arguments of `RunFolder.finish`."""
    rungs = rungs or (Staged(),)
    started = datetime.now(UTC) - timedelta(days=days_ago)
    planned = [{"name": r.name, "nodeid": f"{r.file}::{r.name}", "folder": file_name(r.name)} for r in rungs]
    checkout = options.get("commit", COMMIT) or "none"
    options = {"commit": COMMIT, "checkout": checkout, "dirty": False, "ladder": True, "seed": 7} | options
    collected = [*(each["nodeid"] for each in planned), *(plain or ()), *left_out]
    plan = Plan(
        f"run-{next(_numbers)}",
        planned,
        shard,
        options,
        None if options["ladder"] else collected,
        narrowed_by,
    )
    with mock.patch("macrig.evidence.run_folder._now", lambda: started.strftime("%Y-%m-%dT%H:%M:%SZ")):
        folder = RunFolder(path, plan)
        try:
            for number, (rung, entry) in enumerate(zip(rungs, planned, strict=True)):
                if rung.ending != "never-ran":
                    log = EventLog(path / entry["folder"])
                    log.record(
                        "rung", name=rung.name, nodeid=entry["nodeid"], time=started.timestamp() + number
                    )
                    _live(rung, log, options.get("fault"))
                    log.close()
            for test, events in (plain or {}).items():
                append_notes(path, [(test, event) for event in events.split()])
            if finish:
                folder.finish(interrupted=interrupted, **ending or {})
        finally:
            folder.close()
    return path


def _live(rung, log, fault):
    record, ending = log.record, rung.ending
    for name, data in rung.files.items():
        (log.folder / name).write_bytes(data)
    record("profile", image=rung.image, fault=fault)
    record(
        "identity", facts=IDENTITY | {k: v for k, v in rung.facts.items() if k in (*IDENTITY, "installed")}
    )
    record("qemu-started", pid=1)
    if ending == "no-boot":
        record("failure", stage="boot", category="no-dial", message=rung.message, activity="hung")
        record("gate", cleanup="dirty", passed=False, disks=[], kept=[])
        record("report", when="setup", outcome="error")
        return record("end")

    if rung.level:
        record("level", level=rung.level)
    record("identity", facts={"host": "builtin", "host_build": "d" * 64} | rung.facts)
    record("stage", stage="test")
    for event in rung.events:
        event(log) if callable(event) else record(event[0], **event[1])
    screenshot = "001-screen.png" if rung.picture else None
    if screenshot:
        Image.new("RGB", (64, 48), "navy").save(log.folder / screenshot)
        record("screenshot", name="screen", file=screenshot)
    if ending.startswith("failed"):
        record("failure", stage="test", category="timeout", message=rung.message, screenshot=screenshot)
    if ending.endswith("killed"):
        return None

    record("stage-end", stage="test", seconds=0.0, ok=ending != "failed")
    cleanup = ending if ending in ("dirty", "cut") else "clean"
    if ending == "cut":
        record("power-cut")
    volumes = [{"name": "Macintosh HD", "format": "hfs", "state": cleanup}]
    record("release", powered_off=True, forced=False)
    record(
        "gate",
        cleanup=cleanup,
        passed=cleanup != "dirty",
        disks=[{"base": "os91", "volumes": volumes}],
        kept=[],
    )
    if ending == "dirty":
        record("failure", stage="gate", category="volume-dirty", message="the released disk is dirty")
    outcome = {"dirty": "failed", "cut": "passed"}.get(ending, ending)
    record("report", when="setup", outcome="passed")
    record(
        "report",
        when="call",
        outcome=outcome,
        reason=None if outcome in ("passed", "failed") else rung.message,
    )
    record("report", when="teardown", outcome="passed")
    return record("end")


def shard(index, *names, of=2):
    return {"index": index, "count": of, "rungs": list(names)}


def edit_json(path, change):
    value = json.loads(path.read_bytes())
    change(value)
    path.write_text(json.dumps(value))


def reseal(run):
    """Make the manifest fit again, as anybody can who has no key."""
    (run / MANIFEST).write_bytes(manifest_bytes(file_digests(run)))


def make_key(path):
    """Returns the private key's file and the public key's."""
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    public = path.with_suffix(".pub")
    public.write_bytes(key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo))
    return str(path), public


@dataclass
class Said:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_macrig(capfd, *arguments):
    """The command, in this process."""
    capfd.readouterr()
    with mock.patch.object(sys, "argv", ["macrig", *map(os.fspath, arguments)]):
        try:
            main()
        except SystemExit as stop:
            sys.stdout.flush()
            return Said(stop.code or 0, *capfd.readouterr())
    raise AssertionError("the command did not exit")
