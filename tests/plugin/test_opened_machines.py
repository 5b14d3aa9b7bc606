"""Machines that `open_vm` opens inside a pytest run."""

import json
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.evidence.opened_machines import OPENED_MACHINES, add_machine, with_opened_machines
from macrig.evidence.run import Plan

SHARED = """
    @pytest.fixture(scope="module")
    def mac():
        with macrig.open_vm() as vm:
            yield vm

    def test_first(mac): mac.qmp.execute("query-status")
    def test_second(mac): assert not mac.qmp.execute("query-status")["running"]
    def test_elsewhere(): assert 0
"""
MAC = "mac in test_it.py"


@pytest.fixture
def user(user):
    user.environment["PYTEST_ADDOPTS"] = "-p no:rerunfailures -p no:timeout --macrig-image=firmware"
    return user


def test_a_fixtures_machine_is_in_the_run_with_the_failures_of_its_own_tests(user):
    result = user.tests(SHARED).pytest().refused(1, "Tests on a machine: 1 failed")
    assert (result.outcomes, result.rung["image"]) == ({MAC: "failed"}, "firmware")
    assert [event["test"][12:] for event in result.events("used-by")] == ["test_first", "test_second"]
    (failure,) = result.events("failure")
    assert failure["message"].startswith("AssertionError: assert not True")
    assert (user.macrig("verify", user.out).status, list(user.path.glob("reports/*"))) == (0, [])


@pytest.mark.long
def test_it_is_reproduced_by_the_tests_that_used_it(user):
    user.tests(SHARED).pytest()
    user.macrig("reproduce", "run", MAC, "--out", "again").refused(1, "assert not True")
    again = json.loads((user.path / "again/run.json").read_text())
    assert [other["nodeid"] for other in again["others"]] == ["test_it.py::test_second"]


def test_a_swallowed_failure_fails_the_run_and_what_pytest_excuses_does_not(user):
    user.tests("""
        def test_own(vm): pass

        def test_swallowed():
            with pytest.raises(ZeroDivisionError), macrig.open_vm(name="test_own"): 1 / 0

        def test_skipped():
            with macrig.open_vm(): pytest.skip("not today")

        @pytest.mark.xfail(reason="known")
        def test_known():
            with macrig.open_vm(): assert 0

        def test_apart(tmp_path):
            with pytest.raises(ZeroDivisionError), macrig.open_vm("firmware", out=tmp_path / "run"): 1 / 0
    """)
    assert user.pytest().refused(1, "3 passed, 1 skipped, 1 xfailed").outcomes == {
        "test_own": "passed",
        "test_own (2)": "failed",
        "vm in test_skipped": "skipped",
        "vm in test_known": "xfailed",
    }


@pytest.mark.long
@pytest.mark.parametrize("more", ["", "    def test_own(vm): pass"], ids=["alone", "beside vm"])
def test_each_workers_machine_is_in_the_run(user, more):
    same = "    @pytest.mark.parametrize('n', range(8))\n    def test_it(mac, n): pass\n"
    result = user.tests(SHARED.partition("    def test_first")[0] + same + more).pytest("-n", "2").passed()
    assert sorted(result.rungs) == [MAC, f"{MAC} (2)", *["test_own"] * bool(more)]
    assert user.macrig("verify", user.out).status == 0


@pytest.mark.long
def test_a_retried_test_keeps_its_machines_earlier_try(user):
    user.tests("""
        tries = []
        @pytest.mark.flaky(retries=1)
        def test_it():
            with macrig.open_vm() as vm:
                tries.append(vm)
                assert len(tries) == 2
    """)
    assert user.pytest().passed().rung["tries"] == 2


@pytest.mark.long
def test_a_killed_run_has_its_open_machine(user):
    user.tests("def test_it():\n    with macrig.open_vm(): os.kill(os.getpid(), signal.SIGKILL)")
    assert user.pytest().status == -signal.SIGKILL
    (night,) = json.loads(user.macrig("report", "run", "--json").out)["nights"]
    assert [(rung["name"], rung["outcome"]) for rung in night["rungs"]] == [("vm in test_it", "incomplete")]


@pytest.mark.long
def test_a_dirty_disk_of_a_fixtures_machine_blocks_the_release(user):
    dirty = SHARED.replace("open_vm()", "open_vm('reference', fault='dirty-shutdown', cold=True)")
    result = user.tests(dirty).pytest("-k", "first")
    assert (result.status, result.cause) == (1, ("gate", "volume-dirty"))
    contract = user.write("c.toml", 'format = 1\nlevel = "reference"\n[[goal]]\nname = "it"\nrungs = ["vm"]')
    user.macrig("gate", "run", "--contract", contract).refused(1, "volume-dirty")


@given(
    st.lists(st.sampled_from(["a", "A", "a (2)", "a-2", "../a", "é" * 99]), max_size=6),
    st.binary(max_size=20),
)
def test_no_two_machines_share_a_name_or_a_folder(tmp_path_factory, names, damage):
    run, plan = tmp_path_factory.mktemp("run"), Plan("id", [{"name": "a", "nodeid": "a", "folder": "a"}])
    outside = {"name": "x", "nodeid": "x", "folder": "../x", "short_name": "x"}
    (run / OPENED_MACHINES).write_bytes(json.dumps(outside).encode() + b"\n" + damage + b"\n")
    added = [add_machine(run, plan, name, name, name) for name in names]
    rungs = with_opened_machines(run, plan).rungs
    assert rungs == [*plan.rungs, *added]
    assert (
        len({each["name"] for each in rungs}) == len({each["folder"].lower() for each in rungs}) == len(rungs)
    )
