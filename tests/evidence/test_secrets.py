"""Secrets reach no file of a run folder, and masking them changes no verdict."""

import json
import runpy
import signal

import macrig
import pytest
from macrig.base.key_layout import PLAIN, SHIFTED
from macrig.cli.shell_recorder import Recording
from macrig.evidence.events import EventLog, read_events
from macrig.evidence.rung import summarize
from macrig.evidence.verify import verify
from support.masking import files_that_hold, only_secret

PASSWORD = "Zq-7!xjv.w9k"
DIGEST = "c0ffee42" * 8


def qcodes(character):
    return ["shift", PLAIN[SHIFTED[character]]] if character in SHIFTED else [PLAIN[character]]


def key_events(character):
    strokes = [(key, down) for down in (True, False) for key in qcodes(character)]
    return [
        {"type": "key", "data": {"down": down, "key": {"type": "qcode", "data": key}}}
        for key, down in strokes
    ]


KEY_BY_KEY = {
    "type": lambda c: [("keys", {"text": c})],
    "press": lambda c: [("keys", {"chord": c})],
    "serial": lambda c: [("serial-input", {"text": c})],
    "now": lambda c: [("wire", {"message": {"name": "key", "args": {"char": ord(c)}}})],
    "send-key": lambda c: [
        ("qmp", {"arguments": {"keys": [{"type": "qcode", "data": k} for k in qcodes(c)]}})
    ],
    "sendkey": lambda c: [("qmp", {"arguments": {"command-line": f"sendkey {'-'.join(qcodes(c))}"}})],
    "input-send-event": lambda c: [("qmp", {"arguments": {"events": [each]}}) for each in key_events(c)],
}


@pytest.mark.parametrize("is_marked_late", [False, True])
@pytest.mark.parametrize("way", KEY_BY_KEY)
def test_a_secret_typed_key_by_key_leaves_the_same_events_as_any_other(tmp_path, way, is_marked_late):
    def events_of(password):
        with only_secret(*[password] * (not is_marked_late)):
            log = EventLog(tmp_path)
            for character in f"h{password}i":
                log.record("step", number=1, arguments=repr(character))
                for kind, fields in KEY_BY_KEY[way](character):
                    log.record(kind, **fields)
                log.record("step-end")
            macrig.secret(password)
            events = [event | {"t": 0} for event in read_events(tmp_path)]  # As a kill would leave them.
            log.close()
        return events

    events = events_of(PASSWORD)
    assert events == events_of("Ab=3#cde,f5g")
    steps = [event["arguments"] for event in events if event["event"] == "step"]
    assert steps == ["'h'", *["***"] * len(PASSWORD), "'i'"]


@pytest.mark.parametrize(
    "value", ["passed", "clean", "call", "reference", "test_it", "event", DIGEST[:12], DIGEST]
)
def test_a_secret_that_is_one_of_macrigs_own_words_changes_no_verdict(tmp_path, value):
    def verdict(*secrets):
        with only_secret(*secrets):
            log = EventLog(tmp_path)
            log.record("rung", name="test_it", nodeid="test_it.py::test_it", image="reference")
            log.record("level", level="reference")
            log.record("identity", facts={"installed": [{"path": "clean", "sha256": DIGEST}]})
            log.record("keys", text=value)
            log.record("gate", cleanup="clean", passed=True)
            log.record("report", when="call", outcome="passed")
            log.record("end")
            log.close()
        return vars(summarize("test_it", read_events(tmp_path))) | {"seconds": 0}

    assert verdict() == verdict(value)
    assert read_events(tmp_path)[3]["text"] == "***"


def test_a_value_marked_late_is_masked_at_once_in_every_file_of_the_test(tmp_path):
    with only_secret():
        outer, inner = EventLog(tmp_path), EventLog(tmp_path / "prepare")
        for log in (outer, inner):
            log.record("keys", text=PASSWORD)
            (log.folder / "qemu.log").write_text(f"said {PASSWORD}")
            (log.folder / "host-traffic.jsonl").write_text(json.dumps({"code": PASSWORD}) + "\n")
        inner.close()
        macrig.secret(PASSWORD)
        assert files_that_hold(tmp_path, PASSWORD) == []
        outer.record("end")
        outer.close()
    assert [event.get("text") for event in read_events(tmp_path)] == ["***", None]
    assert json.loads((inner.folder / "host-traffic.jsonl").read_text()) == {"code": "***"}


def test_a_recorded_test_reads_its_secrets_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("APP_PASSWORD", PASSWORD)
    with only_secret():
        recording = Recording(tmp_path / "test_new.py", {})
        recording.add(f"vm.append('me {PASSWORD}'); vm.append(f'{{1}}{PASSWORD}'); vm.append('sesame')")
        recording.add(f"macrig.secret({macrig.secret('sesame')!r})")
        assert files_that_hold(tmp_path, PASSWORD, "sesame") == []
        monkeypatch.setenv("SECRET_1", "sesame")
        runpy.run_path(recording.path)["test_new"](typed := [])
    assert typed == [f"me {PASSWORD}", f"1{PASSWORD}", "sesame"]


def test_no_secret_reaches_a_real_run_or_its_terminal(user):
    secrets = {"APP_PASSWORD": PASSWORD, "LICENCE_KEY": "swordfish", "POPPED_TOKEN": "gone77soon"}
    user.environment |= secrets | {"TOKEN": "passed"}
    user.write("conftest.py", "import os\nPOPPED = os.environ.pop('POPPED_TOKEN')")
    user.tests("""
        from conftest import POPPED
        PASSWORD, LATE = os.environ["APP_PASSWORD"], "marked" + "4later"

        def sign_in(vm):
            vm.now.files.put("Token", POPPED + LATE)

        @pytest.mark.macrig(prepare=sign_in)
        @pytest.mark.parametrize("key", [os.environ["LICENCE_KEY"]])
        def test_passes(vm, now, key):
            app = now.launch("Applications:Notes")
            app.menu("File", "New")
            app.window("untitled").field().fill(key)
            app.type(PASSWORD)

        @pytest.mark.macrig
        def test_fails(monkeypatch):
            monkeypatch.setenv("NEW_SECRET", "set" + "8by8test")
            print(macrig.secret(LATE))
            assert "x" * 300 + PASSWORD == os.environ["NEW_SECRET"]

        @pytest.mark.parametrize("key", [os.environ["LICENCE_KEY"]])
        def test_without_a_machine(key):
            assert POPPED is None
    """)
    result = user.pytest()
    assert result.outcomes == {"test_passes[***0]": "passed", "test_fails": "failed"}, result.text
    values = [*secrets.values(), PASSWORD[-6:], "marked4later", "set8by8test"]
    assert files_that_hold(user.out, *values) == []
    assert [value for value in values if value in result.text] == []
    wire = [event["message"] for event in result.events("wire", "test_passes[***0]")]
    assert [message["args"] for message in wire if message.get("name") == "key"] == ["***"] * len(PASSWORD)
    assert verify(user.out).verdict == "verified"


def test_a_killed_run_has_no_secret_in_its_serial_log(user):
    user.environment["APP_PASSWORD"] = "sesame42"
    user.tests("""
        @pytest.mark.macrig(image="firmware")
        def test_it(vm):
            vm.firmware.run(f'." {os.environ["APP_PASSWORD"]}"')
            os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert user.pytest().status == -signal.SIGKILL
    assert files_that_hold(user.out, "sesame42") == []
    assert b'." ********"' in (user.out / "test_it/serial.log").read_bytes()


def test_what_an_xdist_worker_marks_is_masked_in_the_whole_run(user):
    user.tests("""
        VALUE = "marked" + "4later"

        @pytest.mark.macrig
        def test_first(): pytest.skip(VALUE)

        @pytest.mark.macrig
        def test_second(): macrig.secret(VALUE)
    """)
    assert user.pytest("-n1").outcomes == {"test_first": "skipped", "test_second": "passed"}
    assert files_that_hold(user.out, "marked4later") == []
    assert verify(user.out).verdict == "verified"
