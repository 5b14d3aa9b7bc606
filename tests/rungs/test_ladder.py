"""`macrig ladder`, whole, on the built-in host and on a stand-in for the NOW app."""

import json
import os
import pty
import sys

import pytest
from PIL import Image
from support import app_stand_in
from support.habits import with_habits
from support.projects import passing_cases

PLAIN = ["finder", "launch", "rewind-restart"]
RUNGS = [
    *(
        "preflight",
        "simple",
        "crashes",
        "forks",
        "repair",
        "guest-home",
        *PLAIN,
        "restart-recovery",
        "response-loss",
    ),
    *(
        "session-replacement",
        "stale-host",
        "stale-reference",
        "divergent-promotion",
        "cancelled-job",
        "conformance",
        "application",
    ),
]
APP_COMMAND = [sys.executable, app_stand_in.__file__, "{port}", "{wire_port}", "{root}", "{token_file}"]


@pytest.mark.long
def test_the_whole_ladder(user):
    result = user.ladder("--json").passed()
    assert json.loads(result.out) == result.run
    assert list(result.rungs) == passing_cases(user.out / "junit.xml") == RUNGS
    assert {rung["cleanup"] for rung in result.run["rungs"]} == {"clean"}
    assert [name for name, rung in result.rungs.items() if rung["start"] == "cold"] == ["preflight"]
    assert "Evidence level: reference" in result.err

    ready, dialog = (max(user.out.glob(f"simple/*-{name}.png")) for name in ("ready", "dialog"))
    assert Image.open(ready).tobytes() != Image.open(dialog).tobytes()
    receipts = result.events("receipt", "simple")
    last_apply = max(n for n, receipt in enumerate(receipts) if receipt["operation"] == "apply")
    traced = [
        receipt["operation"]
        for receipt in receipts
        if receipt["correlation"] == receipts[last_apply]["correlation"]
    ]
    assert traced == [
        "apply",
        "stage",
        "build-start",
        "build",
        "test",
        "dialog",
        "press",
        "exit",
        "stage-discard",
    ]
    assert [r["operation"] for r in result.events("receipt", "response-loss") if r["replayed"]] == [
        "stage",
        "test",
    ]

    assert user.macrig("verify", user.out).status == 0
    user.macrig("gate", user.out).refused(1, "emulator")


@pytest.mark.long
def test_the_ladder_on_a_host_with_the_apps_habits(user):
    user.profile("app", f'host.name = "now-app"\nhost.command = {json.dumps(APP_COMMAND)}')
    result = user.ladder("--image", "app")
    assert result.status == 0, result.text
    unsupported = {"response-loss", "session-replacement", "stale-host", "stale-reference"}
    assert result.outcomes == {name: "unsupported" if name in unsupported else "passed" for name in RUNGS}
    assert "does not offer attempt-replay" in result.out
    assert not unsupported & set(passing_cases(user.out / "junit.xml"))
    for name in set(RUNGS) - set(PLAIN):
        log = (user.out / name / "host.log").read_text()
        assert "CRASH" not in log and "DELETE" in log and "token ****" in log
    assert result.rungs["simple"]["identity"]["host_name"] == "now-app"


def test_a_failed_ladder_says_where_and_why_on_a_terminal(user):
    terminal, theirs = pty.openpty()
    user.environment = {"TERM": "xterm"}
    process = user.start("macrig", "ladder", "--rung=preflight", "--fault=no-toolchain", stdout=theirs)
    os.close(theirs)
    shown = b""
    with os.fdopen(terminal, "rb", buffering=0) as screen:
        try:
            while data := screen.read(4096):
                shown += data
        except OSError:
            pass
    assert user.finish(process).status == 1
    for words in (
        b"preflight: boot",
        b"at stage qualify (no-toolchain)",
        b"Compiler not found",
        b"Evidence level",
    ):
        assert words in shown


def test_mistakes_are_usage_errors(user):
    user.ladder("--rung", "simpel").refused(2, "Did you mean simple?")
    user.ladder("--image", "os91", "--rung", "simple").refused(2, "macrig image add os91 FILE")
    user.ladder("--shard", "99/99").refused(2, "Use fewer shards")
    user.ladder("--install", "nothing").refused(2, "its path in the guest")


def test_a_missing_qemu_is_named_with_its_remedy(user):
    user.environment = {"PATH": str(user.path)}
    assert "qemu-system-ppc is not on PATH" in user.ladder("--rung", "simple").refused(1, "install").out
    user.macrig("doctor").refused(1, "FAIL  qemu-system-ppc", "Run: ")


@pytest.mark.long
def test_a_guest_without_mpw_takes_the_rungs_that_need_none(user):
    user.profile("lean", 'wire.toolchain = false\nmachine.prom_env.macrig-fault = "no-toolchain"')
    result = user.ladder("--image", "lean").refused(
        0, "left out: the profile lean is for a guest without MPW"
    )
    ran = {name: rung["outcome"] for name, rung in result.rungs.items() if rung["start"]}
    assert ran == dict.fromkeys(("preflight", "conformance", "application", "crashes", *PLAIN), "passed")
    user.ladder("--image", "lean", "--rung", "simple").refused(3, "left out")


@pytest.mark.long
def test_a_plain_disk_in_another_language_takes_the_rungs_that_need_nothing(user):
    result = user.ladder("--image", with_habits(user, "german no-desktop-key")).refused(0, "without NOW")
    ran = {name: rung["outcome"] for name, rung in result.rungs.items() if rung["start"]}
    assert ran.items() >= dict.fromkeys(("preflight", "crashes", *PLAIN), "passed").items()


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("machine.read_desktop = false", "has read_desktop = false"),
        (
            'worker.probe = "still"\nshutdown = { route = "function", function = "off.py:off" }',
            "is not for Mac OS",
        ),
    ],
)
def test_a_profile_that_promises_no_desktop_leaves_its_rungs_out(user, settings, reason):
    user.write("vm-images/off.py", "def off(vm): pass")
    user.profile("blind", settings, "reference-plain")
    user.ladder("--image=blind", "--rung=finder").refused(3, f"left out: the profile blind {reason}")
