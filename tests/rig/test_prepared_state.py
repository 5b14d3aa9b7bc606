"""`prepare=` on the mark."""

import json
import shutil
import textwrap

import macrig
import pytest

COUNTED = """
    def count():
        with open("calls", "a") as calls:
            calls.write("!")
"""


def test_it_runs_once_and_each_test_starts_from_what_it_left(user):
    user.tests(f"""{COUNTED}
    def set_up(vm):
        count()
        vm.now.files.put("Prepared", "1")
        vm.now.create_project("Ready", vm.now.sample("hello"))
        vm.serial.expect("mounted")

    @pytest.mark.macrig(prepare=set_up)
    @pytest.mark.parametrize("n", range(4))
    def test_it(vm, now, n):
        assert {{"Prepared", "Mine"}} & set(now.files.names()) == {{"Prepared"}}
        assert list(now.projects().values()) == ["Ready"]
        assert vm.serial.expect("mounted|desktop ready")[0] == "desktop ready"
        now.files.put("Mine", "2")
        now.create_project("Mine", now.sample("hello"))

    def test_plain(now): assert now.projects() == {{}}
    """)
    result = user.pytest("-n", "2").passed()
    assert (user.path / "calls").read_text() == "!"
    assert [rung["start"] for rung in result.run["rungs"]] == ["prepared"] * 4 + ["warm"]
    for folder in user.out.glob("test_it*"):
        prepared = json.loads((folder / "receipt.json").read_text())["prepared"]
        assert (prepared["function"], prepared["operations"][0]["operation"]) == ("set_up", "create")
        assert (folder / "prepare/events.jsonl").exists()
    assert user.macrig("verify", user.out).status == 0
    assert not list(user.cache.glob(f"v1/prepared/{result.run['plan']['id']}-*"))


def test_two_closures_of_one_function_are_two_states(user):
    user.tests("""
        def defining(number):
            return lambda vm: vm.firmware.run(f"{number} value kept")

        @pytest.mark.parametrize("n", [pytest.param(n, marks=pytest.mark.macrig(prepare=defining(n))) for n in (1, 2)])
        def test_it(vm, n): assert vm.firmware.run("kept .") == str(n)
    """)
    user.pytest("--macrig-image=firmware").passed()


def test_a_cold_test_boots_and_is_set_up_on_its_own_machine(user):
    user.tests(f"""{COUNTED}
    def set_up(vm):
        count()
        vm.firmware.run("1 value kept")

    @pytest.mark.parametrize("n", [pytest.param(n, marks=pytest.mark.macrig(cold=n > 0)) for n in range(3)])
    @pytest.mark.macrig(prepare=set_up)
    def test_it(vm, n): assert vm.firmware.run("kept .") == "1"

    @pytest.mark.macrig(prepare=lambda vm: pytest.fail("no document"), cold=True)
    def test_fails(vm): pass
    """)
    *rungs, failed = user.pytest("--macrig-image=firmware").refused(1).run["rungs"]
    assert [(rung["start"], rung["outcome"]) for rung in rungs] == [
        (start, "passed") for start in ("prepared", "cold", "cold")
    ]
    assert (user.path / "calls").read_text() == "!!!"
    assert (failed["failure"]["stage"], failed["failure"]["message"]) == (
        "prepare",
        "AssertionError: no document",
    )


@pytest.mark.long
def test_a_state_is_not_shared_across_profiles_of_one_name_or_folders_or_days(user):
    for folder in "ab":
        user.write(
            f"{folder}/it.toml", f'format = 1\nextends = "firmware"\nmachine.prom_env.mine = "{folder}"'
        )
    user.write("conftest.py", "")
    user.write("steps.py", f"import pytest\n{textwrap.dedent(COUNTED)}\ndef set_up(vm): count()")
    start = "import json, os, pytest, steps\nfrom pathlib import Path\n"
    mark = "@pytest.mark.macrig(prepare=steps.set_up, image={!r})\n"
    a, b = (mark.format(str(user.path / folder / "it.toml")) for folder in "ab")
    a_day_passes = """
        def test_a_day_passes():
            for path in Path(os.environ["MACRIG_CACHE"]).glob("v1/prepared/*/manifest.json"):
                manifest = json.loads(path.read_text())
                manifest["clock"]["guest_right_at"] -= 24 * 3600
                path.write_text(json.dumps(manifest))
    """
    user.cache = user.path / "cache"
    user.write("test_1.py", f"{start}{a}def test_a(vm): pass\n{b}def test_b(vm): pass")
    user.write(
        "tests/test_2.py",
        f"{start}{a}def test_folder(vm): pass\n{textwrap.dedent(a_day_passes)}\n{a}def test_day(vm): pass",
    )
    user.pytest().passed()
    assert (user.path / "calls").read_text() == "!!!!"


def test_a_failure_is_reported_once_and_reproduced(user):
    user.tests(f"""{COUNTED}
    def set_up(vm):
        count()
        pytest.fail("no document")

    pytestmark = pytest.mark.macrig(prepare=set_up)
    def test_first(vm): pass
    def test_second(vm): pass
    """)
    first, second = (rung["failure"] for rung in user.pytest().refused(1).run["rungs"])
    assert (first["stage"], first["message"]) == ("prepare", "AssertionError: no document")
    assert (user.out / "test_first" / first["screenshot"]).exists()
    assert (second["category"], "set_up failed for test_first" in second["message"]) == (
        "prepare-failed",
        True,
    )
    assert (user.path / "calls").read_text() == "!"
    again = user.macrig(
        "reproduce", shutil.move(user.out, user.path / "night"), "test_second", "--out", user.out
    )
    assert (again.rung["failure"]["message"], (user.path / "calls").read_text()) == (first["message"], "!!")


def open_notes(vm):
    vm.now.launch("Applications:Notes")


@pytest.mark.macrig(prepare=open_notes)
@pytest.mark.long
def test_a_prepared_application_is_driven_and_rewound(vm, now):
    point, app = vm.checkpoint(), now.application("Notes")
    app.menu("File", "New")
    macrig.expect(app.window("untitled")).to_be_visible()
    vm.rewind(point)
    macrig.expect(app.window("untitled")).to_be_hidden()
