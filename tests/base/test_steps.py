import re
import time

import pytest
from macrig import ClassicFile, GuestTimeout
from macrig.base import steps
from macrig.base.call_text import Describer
from macrig.base.masking import mask_token
from macrig.base.steps import StepLog, mark_target, step

TOKEN = "0123456789abcdef" * 4


class Thing:
    @step
    def act(self, *given, seconds=0, at=None, fail=False, **more):
        time.sleep(seconds)
        mark_target(at)
        if fail:
            raise GuestTimeout("never")
        return given[0] if given else None

    @step
    def around(self, work):
        work()


@pytest.fixture
def logged():
    events = []
    log = StepLog(lambda kind, **fields: events.append((kind, fields)), lambda _: "1.png")

    def every(kind):
        return [fields for name, fields in events if name == kind]

    every.log, every.events = log, events
    with log.listening():
        yield every


def helper(thing):
    thing.act(
        "café",
        n=2,
    )


def test_a_step_has_the_tests_line_and_its_helpers(logged):
    helper(Thing())
    (began,), (ended,) = logged("step"), logged("step-end")
    assert (began["action"], began["arguments"], ended["result"]) == ("Thing.act", "'café', n=2", "'café'")
    assert [place["source"] for place in began["places"]] == [
        "helper(Thing())",
        'thing.act(\n    "café",\n    n=2,\n)',
    ]
    assert (began["places"][1]["file"], began["places"][1]["line"]) == (
        __file__,
        helper.__code__.co_firstlineno + 1,
    )


def test_only_the_outermost_call_is_a_step(logged):
    Thing().around(lambda: Thing().act(at=(1, 2, 3, 4)))
    assert [began["action"] for began in logged("step")] == ["Thing.around"]
    assert logged("step-target")[0]["box"] == [1, 2, 3, 4]


def test_a_wait_is_charged_to_no_later_step(logged):
    Thing().act(seconds=0.2)
    time.sleep(1)
    Thing().act()
    slow, quick = logged("step-end")
    assert slow["seconds"] >= 0.2
    assert quick["seconds"] < 1


def test_a_failure_belongs_to_its_step_and_not_to_one_whose_error_was_caught(logged):
    with pytest.raises(GuestTimeout) as timeout:
        Thing().act(fail=True)
    logged.log.locate(timeout.value)
    with pytest.raises(AssertionError) as wrong:
        assert len("two") == 2
    logged.log.locate(wrong.value)
    in_step, on_line = logged("failed-at")
    assert (in_step, logged("step-end")[0]["error"]) == ({"number": 1}, "timeout")
    assert on_line["places"][-1]["source"] == 'assert len("two") == 2'


def test_shortening_leaves_no_part_of_a_token(logged):
    mask_token(TOKEN)
    Thing().act("x" * 100 + TOKEN, TOKEN.encode(), p=re.compile("x" * 100 + TOKEN))
    assert TOKEN[:12] not in repr(logged.events)


def test_steps_past_the_limit_still_run(logged, monkeypatch):
    monkeypatch.setattr(steps, "MAX_STEPS", 2)
    assert [Thing().act(number) for number in range(5)] == list(range(5))
    assert (len(logged("step")), len(logged("step-end")), len(logged("step-limit"))) == (2, 2, 1)


def test_any_value_is_described_shortly_and_none_of_the_users_code_runs():
    class Loud:
        def __repr__(self):
            raise AssertionError

    loop = []
    loop.append(loop)
    values = [Loud(), ClassicFile(bytes(10**7)), "x" * 10**6, 10**5000, loop, dict.fromkeys(range(10**5))]
    shown = [Describer().value(value) for value in values]
    assert shown[:2] == ["<Loud>", "<ClassicFile>"]
    assert max(map(len, shown)) < 130


@pytest.mark.long
def test_a_real_machines_steps_have_its_screen(user):
    with user.open_vm() as vm:
        vm.now.files.put("Note", vm.now.host.token)
        vm.restart()
        vm.now.launch("Applications:Notes").menu("File", "New")
    put, restart, _, menu = user.result.events("step")
    assert (put["action"], put["arguments"]) == ("GuestFiles.put", "'Note', '***'")
    assert restart["places"][-1]["source"] == "vm.restart()"
    assert menu["screen"] != user.result.events("step-end")[-1]["screen"]
    for event in (put, restart, *user.result.events("step-end")):
        assert (user.out / "vm" / event["screen"]).read_bytes().startswith(b"\x89PNG")
