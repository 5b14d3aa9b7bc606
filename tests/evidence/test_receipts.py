import json
import tempfile
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from macrig.evidence import events as event_log
from macrig.evidence.nights import Night
from macrig.evidence.report.junit import junit_xml
from macrig.evidence.report.markdown import markdown
from macrig.evidence.report.page import page
from macrig.evidence.rung import summarize
from macrig.evidence.verify import SCHEMAS, validator, verify
from support.runs import COMMIT, Staged, make_run


def receipt_of(tmp_path, rung, **options):
    data = (make_run(tmp_path / "run", rung, **options) / rung.name / "receipt.json").read_bytes()
    receipt = json.loads(data)
    assert data == rfc8785.dumps(receipt)
    validator("receipt").validate(receipt)
    return receipt


def test_the_schemas_are_schemas():
    files = list(SCHEMAS.glob("*.schema.json"))
    assert len(files) == 7
    for file in files:
        Draft202012Validator.check_schema(json.loads(file.read_bytes()))


def test_a_receipt_holds_the_chain_the_input_and_the_provenance(tmp_path):
    build = {
        "operation": "build",
        "facts": {"job": "j1"},
        "attempt": "a1",
        "replayed": False,
        "correlation": "c1",
    }
    events = [("qmp", {"command": "stop", "arguments": {}}), ("receipt", build), ("keys", {"keys": ["ret"]})]
    receipt = receipt_of(tmp_path, Staged(events=events, facts={"toolchain": "mpw@1"}))
    assert build.items() <= receipt["loop"]["operations"][0].items()
    assert [each["event"] for each in receipt["input"]] == ["qmp", "keys"]
    known = {"commit": COMMIT, "toolchain": "mpw@1", "host": "builtin", "seed": 7}
    assert known.items() <= receipt["provenance"].items()


def test_what_is_not_known_is_unknown(tmp_path):
    receipt = receipt_of(tmp_path, Staged(ending="no-boot"), commit=None)
    assert {receipt["provenance"][name] for name in ("commit", "dirty", "guest_build", "toolchain")} == {
        "unknown"
    }
    assert receipt["level"] == receipt["cleanup"]["powered_off"] == "unknown"


@pytest.mark.parametrize(
    ("ending", "outcome", "loop", "cleanup"),
    [
        ("dirty", "failed", "passed", "dirty"),
        ("failed", "failed", "failed", "clean"),
        ("no-boot", "error", "not-run", "dirty"),
        ("killed", "incomplete", "unknown", "unknown"),
    ],
)
def test_the_loop_and_its_cleanup_are_separate_facts(tmp_path, ending, outcome, loop, cleanup):
    receipt = receipt_of(tmp_path, Staged(ending=ending))
    assert (receipt["outcome"], receipt["loop"]["outcome"], receipt["cleanup"]["verdict"]) == (
        outcome,
        loop,
        cleanup,
    )


def test_what_canonical_json_cannot_hold_becomes_text(tmp_path):
    facts = {"big": 2**64, "odd": float("nan"), "half\ud800": "\udfff"}
    provenance = receipt_of(tmp_path, Staged(facts=facts))["provenance"]
    assert {"big": str(2**64), "odd": "nan", "half\\ud800": "\\udfff"}.items() <= provenance.items()


@pytest.mark.parametrize(
    ("machine", "outcome"),
    [
        ([{"event": "qemu-started"}, {"event": "gate", "cleanup": "clean", "passed": True}], "passed"),
        ([{"event": "gate", "cleanup": "not-applicable", "passed": True}], "passed"),
        ([{"event": "qemu-started"}], "failed"),
        ([{"event": "qemu-started"}, {"event": "gate", "cleanup": "dirty", "passed": True}], "failed"),
        ([{"event": "gate", "cleanup": "not-applicable", "passed": False}], "failed"),
    ],
)
def test_pytests_word_is_not_enough(machine, outcome):
    events = [*machine, {"event": "report", "when": "call", "outcome": "passed"}, {"event": "end"}]
    assert summarize("a", [event | {"t": 0} for event in events]).outcome == outcome


FIELDS = sorted(
    {"level", "t", "event", "disks", *(name for fields in event_log._FIELDS.values() for name in fields)}
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=80)
@given(st.data())
def test_any_damage_to_an_event_is_named_and_still_reported(data):
    with tempfile.TemporaryDirectory() as folder:
        run = make_run(Path(folder, "run"), Staged("a", "failed"))
        events = event_log.read_events(run / "a")
        event = data.draw(st.sampled_from(events))
        event[data.draw(st.sampled_from([name for name in event if name in FIELDS]))] = data.draw(ANYTHING)
        (run / "a/events.jsonl").write_text("".join(json.dumps(event) + " \n" for event in events))
        night = Night([verify(run).run])
        assert night.verdict == "unverifiable" and night.rungs[0].outcome != "passed"
        for written in (page([night], run), markdown(night).encode(), junit_xml(night)):
            assert b"events.jsonl was changed" in written
