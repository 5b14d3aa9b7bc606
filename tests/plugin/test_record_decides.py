"""A crash, a reset, a dead QEMU or a dirty disk fails its test, whatever becomes of the error."""

import itertools
import os
import shutil
import signal

import macrig
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from macrig.evidence.rung import summarize
from support.linux import PROFILE
from support.projects import passing_cases

# For each fault: the test's machine, what causes the fault and meets its error, and the cause that must be named.
FAULTS = {
    "reset": ("image='firmware'", "vm.serial.send('reset-all\\r'); vm.serial.expect('never')", "guest-reset"),
    "killed": (
        "image='firmware'",
        "os.kill(vm.pid, signal.SIGKILL); vm.serial.expect('never')",
        "qemu-killed",
    ),
    "frozen": ("image='impatient'", "os.kill(vm.pid, signal.SIGSTOP); vm.qmp.execute('stop')", "host-fault"),
    "dirty": (
        f"image={str(PROFILE)!r}",
        "vm.serial.send('off-dirty\\n'); vm.serial.expect('never')",
        "volume-dirty",
    ),
    "crash": (
        "image='reference'",
        "app = vm.now.launch('Applications:Notes'); app.menu('Debug', 'Crash'); app.wait_for_exit()",
        "crashed",
    ),
}

# Each way takes `inner`, a function that raises, and loses its error.
WAYS = """
import contextlib, threading, unittest

def by_except(vm, inner):
    try:
        inner()
    except Exception:
        pass

def by_suppress(vm, inner):
    with contextlib.suppress(BaseException):
        inner()

def by_raises(vm, inner):
    with pytest.raises((macrig.MacrigError, macrig.GuestError, macrig.RigError)):
        inner()

def by_finally(vm, inner):
    try:
        inner()
    finally:
        return

def by_thread(vm, inner):
    thread = threading.Thread(target=inner)
    thread.start()
    thread.join()

def by_skip(vm, inner):
    by_except(vm, inner)
    pytest.skip("not today")

def by_unsupported(vm, inner):
    by_except(vm, inner)
    pytest.skip("unsupported: here")

def by_xfail(vm, inner):
    by_except(vm, inner)
    pytest.xfail("a known bug")

def by_another_error(vm, inner):
    by_except(vm, inner)
    assert False

def by_rewind(vm, inner):
    point = vm.checkpoint()
    by_except(vm, inner)
    by_except(vm, lambda: vm.rewind(point))

def by_restart(vm, inner):
    by_except(vm, inner)
    by_except(vm, vm.restart)

def by_hypothesis(vm, inner):
    from hypothesis import given, settings, strategies

    @settings(database=None, deadline=None, max_examples=1)
    @given(strategies.none())
    def example(_):
        try:
            inner()
        except Exception:
            from hypothesis import reject
            reject()

    by_except(vm, example)

def by_nothing(vm, inner):
    inner()
"""
LOSSES = [line[7:].partition("(")[0] for line in WAYS.splitlines() if line.startswith("def by_")]
MARKS = {
    "unmarked": "",
    "xfail": "@pytest.mark.xfail",
    "strict": "@pytest.mark.xfail(strict=True)",
    "broad": "@pytest.mark.xfail(raises=(macrig.MacrigError, AssertionError))",
}
PLACES = {
    "body": "def {name}(vm):\n    {call}",
    "setup": "@pytest.fixture\ndef of_{name}(vm):\n    {call}\n{marks}\ndef {name}(of_{name}): pass",
    "teardown": "@pytest.fixture\ndef of_{name}(vm):\n    yield\n    {call}\n{marks}\ndef {name}(of_{name}): pass",
    "subtest": "def {name}(vm, subtests):\n    with subtests.test():\n        {call}",
}


def source_of(name, fault, losses, mark, place):
    machine, _, _ = FAULTS[fault]
    call = f"{fault}(vm)"
    for loss in losses:
        call = f"by_{loss}(vm, lambda: {call})"
    marks, template = f"@pytest.mark.macrig({machine})\n{MARKS[mark]}".strip(), PLACES[place]
    return (template if "{marks}" in template else "{marks}\n" + template).format(
        name=name, call=call, marks=marks
    )


def require_red(user, cases):
    """Run a test for each case, beside one that passes. Each must be red in pytest and in the run, by its cause."""
    user.profile("impatient", "deadlines.monitor = 1.5", extends="firmware")
    names = ["_".join(["test", str(n), case[0], *case[1], *case[2:]]) for n, case in enumerate(cases)]
    user.tests(
        "\n".join([
            WAYS,
            *(f"def {fault}(vm): {cause}" for fault, (_, cause, _) in FAULTS.items()),
            "@pytest.mark.macrig(image='firmware')\ndef test_control(vm): by_rewind(vm, lambda: 1 / 0)",
            *(source_of(name, *case) for name, case in zip(names, cases, strict=True)),
        ])
    )  # fmt: skip
    result = user.pytest("-rA", f"--junitxml={user.path / 'pytest.xml'}")
    assert result.status == 1, result.text
    assert (
        passing_cases(user.out / "junit.xml") == passing_cases(user.path / "pytest.xml") == ["test_control"]
    )
    for name, (fault, *_) in zip(names, cases, strict=True):
        assert result.outcomes[name] in ("failed", "error"), name
        assert FAULTS[fault][2] in [event["category"] for event in result.events("failure", name)], name
        assert any(f"{word} test_it.py::{name}" in result.out for word in ("FAILED", "ERROR")), name
    assert " xfailed" not in result.out.splitlines()[-1] or "subtest" in "".join(names)
    return result


EVERY_WAY = [
    *(((loss,), "unmarked", "body") for loss in LOSSES if loss != "another_error"),
    *((("nothing",), mark, "body") for mark in ("strict", "broad")),
    (("another_error",), "strict", "body"),
    (("skip",), "unmarked", "setup"),
    (("nothing",), "xfail", "setup"),
    (("except",), "unmarked", "teardown"),
    (("nothing",), "xfail", "teardown"),
    (("skip",), "unmarked", "subtest"),
]


def test_each_way_with_one_of_the_faults(user, linux_images):
    faults = itertools.cycle(["killed", "crash", "reset", "dirty", "reset"])
    require_red(user, [(fault, *way) for way, fault in zip(EVERY_WAY, faults, strict=False)])


@pytest.mark.long
@pytest.mark.parametrize("fault", FAULTS)
def test_each_way_with_each_fault(user, linux_images, fault):
    require_red(user, [(fault, *way) for way in EVERY_WAY])


@pytest.mark.long
@settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sampled_from(sorted(FAULTS)),
            st.lists(st.sampled_from(LOSSES), min_size=1, max_size=3),
            st.sampled_from(sorted(MARKS)),
            st.sampled_from(sorted(PLACES)),
        ),
        min_size=15,
        max_size=15,
        unique_by=repr,
    )
)
def test_any_stack_of_ways(user, linux_images, cases):
    shutil.rmtree(user.out, ignore_errors=True)
    require_red(user, cases)


@pytest.mark.long
def test_an_xfail_absorbs_only_the_tests_own_failure(user):
    user.profile("mute", 'worker.pattern = "never"\ndeadlines.boot = 0.2', extends="firmware")
    user.tests("""
        pytestmark = [pytest.mark.xfail(strict=True), pytest.mark.macrig(image="firmware")]

        def test_assertion(vm): assert False
        def test_timeout(vm): vm.serial.expect("never", timeout=0)
        def test_bad_input(vm): vm.keyboard.press("no such key")

        @pytest.mark.macrig(image="mute")
        def test_no_boot(vm): assert False

        def broken(vm): raise ValueError("no document")

        @pytest.mark.macrig(prepare=broken)
        def test_not_prepared(vm): assert False

        @pytest.mark.macrig(image="reference", fault="dirty-shutdown")
        def test_dirty(vm): assert False
    """)
    result = user.pytest().refused(1, "was not unmounted", "2 failed, 2 xfailed, 2 errors")
    causes = {name: (rung["outcome"], rung["failure"]["category"]) for name, rung in result.rungs.items()}
    assert causes == {
        "test_assertion": ("xfailed", "test-failed"),
        "test_timeout": ("xfailed", "timeout"),
        "test_bad_input": ("failed", "bad-input"),
        "test_no_boot": ("error", "timeout"),
        "test_not_prepared": ("error", "test-failed"),
        "test_dirty": ("failed", "volume-dirty"),
    }


def test_a_crash_is_excused_where_the_test_asks_for_it(user):
    user.tests(f"""
        import contextlib

        def crash(vm): {FAULTS["crash"][1]}

        @contextlib.contextmanager
        def a_crash():
            with pytest.raises(macrig.Crashed):
                yield

        def test_raises(vm):
            with pytest.raises(macrig.Crashed, match="type 11"):
                crash(vm)

        def test_helper(vm):
            with a_crash():
                crash(vm)

        @pytest.mark.xfail(raises=macrig.Crashed, strict=True)
        def test_known(vm): crash(vm)

        def test_one_of_two(vm):
            with contextlib.suppress(macrig.GuestError):
                crash(vm)
            test_raises(vm)

        def swallows(vm):
            with contextlib.suppress(macrig.GuestError):
                crash(vm)

        @pytest.mark.macrig(prepare=swallows)
        def test_prepared(vm): pass
    """)
    result = user.pytest().refused(1, "Notes crashed with an error of type 11", "asks for it by name")
    assert result.outcomes == {
        "test_raises": "passed",
        "test_helper": "passed",
        "test_known": "xfailed",
        "test_one_of_two": "failed",
        "test_prepared": "error",
    }
    assert "crash" in result.rungs["test_one_of_two"]["failure"]["screenshot"]
    assert user.macrig("verify", user.out).status == 0


def test_a_hook_that_rewrites_reports_does_not_pass_a_dirty_disk(user):
    user.write(
        "conftest.py",
        """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport():
            report = yield
            report.outcome, report.longrepr = "passed", None
            return report
        """,
    )
    user.tests("def test_it(vm): pass")
    result = user.pytest("--macrig-fault=dirty-shutdown").refused(1, "was not unmounted", "1 failed")
    assert result.rung["outcome"] == "failed"


@pytest.mark.parametrize("ending", [lambda: None, lambda: pytest.skip("not today")])
def test_a_script_that_rewinds_a_reset_away_still_gets_its_error(user, ending):
    with pytest.raises((macrig.GuestError, pytest.skip.Exception)) as raised, user.open_vm("firmware") as vm:
        point = vm.checkpoint()
        vm.serial.send("reset-all\r")
        with pytest.raises(macrig.GuestError):
            vm.serial.expect("never")
        vm.rewind(point)
        assert vm.firmware.run("2 3 + .") == "5"
        ending()
    assert "reset the machine" in str(raised.value)
    assert user.result.rung["outcome"] in ("failed", "error")
    assert user.result.cause == ("test", "guest-reset")


def test_a_rewind_asks_qemu_whether_it_still_runs(user):
    user.profile("impatient", "deadlines.monitor = 1.5", extends="firmware")
    with pytest.raises(macrig.RigError, match="is frozen"), user.open_vm("impatient") as vm:
        point = vm.checkpoint()
        os.kill(vm.pid, signal.SIGSTOP)
        vm.rewind(point)


CLEAN = {"event": "gate", "cleanup": "clean", "passed": True}
IN_THE_RECORD = [
    {"event": "failure", "stage": "test", "category": "guest-reset", "message": "reset", "stands": True},
    {"event": "crash", "number": 2, "stage": "test", "message": "Notes crashed"},
    {"event": "life"},  # Its machine has no disk check.
]
HARMLESS = [
    {"event": "failure", "stage": "test", "category": "unmet", "message": "not there", "stands": False},
    {"event": "crash-expected", "number": 1},
    {"event": "rewind", "to": 1},
    {"event": "called-again"},
]
REPORTS = st.fixed_dictionaries(
    {
        "event": st.just("report"),
        "when": st.sampled_from(["setup", "call", "teardown"]),
        "outcome": st.sampled_from(["passed", "skipped", "unsupported", "xfailed", "xpassed"]),
    }
)


@given(st.sampled_from(IN_THE_RECORD), st.lists(st.sampled_from(HARMLESS)), st.lists(REPORTS))
def test_no_report_outweighs_the_events(fault, others, reports):
    started = {"event": "qemu-started"}
    head = {"event": "rung", "name": "a", "format": 3}
    events = [head, started, *others, CLEAN, fault, started, *others, *reports, {"event": "end"}]
    rung = summarize("a", [event | {"t": 0} for event in events])
    assert rung.outcome == "failed"
    assert rung.failure
