"""Marks, options and outcomes, on the quick diskless machine."""

import json
import os
import shutil

import pytest
from support.projects import passing_cases

FIRMWARE = "--macrig-image=firmware"


def test_an_unrelated_run_loads_nothing_and_writes_nothing(user):
    user.tests("""
        @pytest.fixture
        def now(): return 5
        def test_it(now):
            loaded = sorted(m for m in sys.modules if m.startswith("macrig"))
            assert [m.rpartition(".")[2] for m in loaded] == ["macrig", "plugin", "entry", "fixtures", "flags"]
            assert not {"PIL", "qemu", "pexpect", "mcp", "pydantic", "rich"} & set(sys.modules)
    """)
    result = user.finish(user.start("pytest", "-p", "no:hypothesispytest"))
    assert result.status == 0, result.text
    assert "Evidence level" not in result.out
    assert not (user.path / "reports").exists()


def test_with_nothing_configured_the_reference_guest_runs_and_says_so(user):
    result = user.tests("def test_it(vm): pass").python("pytest", "-p", "no:logging")
    assert result.status == 0, result.text
    assert "Evidence level: reference" in result.out
    (run,) = (user.path / "reports").iterdir()
    assert {"qemu-command.log", "qemu.log", "serial.log", "events.jsonl"} < {
        path.name for path in (run / "test_it").iterdir()
    }
    assert list((run / "test_it").glob("*.png"))


def test_every_outcome_is_recorded_in_pytests_words(user):
    user.tests("""
        @pytest.fixture
        def leaky(vm):
            yield
            raise OSError("in teardown")
        def test_passes(vm): pass
        def test_fails(vm): assert "\\x1b[31m<b>" == ""
        def test_skips(vm): pytest.skip("not today")
        def test_unsupported(vm): pytest.skip("unsupported: no such thing")
        @pytest.mark.xfail
        def test_xfails(vm): assert False
        def test_teardown(leaky): pass
        def test_subtest(vm, subtests):
            with subtests.test(): assert False
        def test_dynamic(request): request.getfixturevalue("vm")
        @pytest.mark.macrig
        def test_dynamic_marked(request): assert request.getfixturevalue("vm").pid
    """)
    result = user.pytest(FIRMWARE).refused(1, "needs the mark")
    assert result.outcomes == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_skips": "skipped",
        "test_unsupported": "unsupported",
        "test_xfails": "xfailed",
        "test_teardown": "failed",
        "test_subtest": "failed",
        "test_dynamic_marked": "passed",
    }
    assert passing_cases(user.out / "junit.xml") == ["test_passes", "test_dynamic_marked"]


def test_flags_beat_variables_which_beat_the_projects_files(user):
    user.tests("def test_it(vm): pass")
    user.write(
        "pyproject.toml",
        """
        [tool.pytest.ini_options]
        macrig_seed = "2"
        macrig_commit = "from-ini"
        macrig_shard = "2/2"
        [tool.macrig]
        image = "firmware"
        commit = "from-table"
        update-screens = true
        """,
    )
    user.environment = {"MACRIG_SEED": "3", "MACRIG_SHARD": "3/3"}
    options = user.pytest("--macrig-shard=1/1").passed().run["plan"]["options"]
    expected = {"image": "firmware", "update_screens": True, "commit": "from-ini", "seed": 3, "shard": "1/1"}
    assert {key: options[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("mark", "arguments", "words"),
    [
        ("image='firmware'", ["--macrig-fault=hang"], "has no fault"),
        ("", ["--macrig-install=absent=App"], "absent to install. Build it first"),
        ("", ["--macrig-image=referense", "-n", "1"], "Did you mean reference?"),
        ("", ["--macrig-shard=3/2"], "must be I/N"),
        ("", ["--macrig-out=test_it.py/run"], "cannot write the run folder"),
        ("", ["--macrig-out=."], "holds other files"),
    ],
)
def test_a_mistake_stops_the_run_before_anything_boots(user, mark, arguments, words):
    user.tests(f"@pytest.mark.macrig({mark})\ndef test_it(vm): Path('ran').touch()")
    user.pytest(*arguments).refused(pytest.ExitCode.USAGE_ERROR, words)
    assert not (user.path / "ran").exists()


def test_qemu_gets_none_of_the_runs_secrets(user, tmp_path):

    real = shutil.which("qemu-system-ppc")
    shim = user.write("bin/qemu-system-ppc", f'#!/bin/sh\nenv > "{tmp_path}/seen"\nexec {real} "$@"\n')
    shim.chmod(0o755)
    user.environment = {"PATH": f"{shim.parent}:{os.environ['PATH']}", "CI_SECRET": "hunter2"}
    user.tests("def test_it(vm): pass").pytest(FIRMWARE, "--macrig-cold").passed()
    assert "PATH=" in (seen := (tmp_path / "seen").read_text())
    assert "hunter2" not in seen


def test_the_hosts_token_is_in_no_evidence_even_after_a_failure(user):
    user.tests(
        "def test_it(now): Path('token').write_text(now.host.token); now.projects(); assert not now.host"
    )
    result = user.pytest("--showlocals").refused(1)
    token = (user.path / "token").read_bytes()
    assert token.decode() not in result.text
    assert [path for path in user.out.rglob("*") if path.is_file() and token in path.read_bytes()] == []


def test_shards_cover_the_rungs_once(user):
    user.tests("@pytest.mark.parametrize('n', range(5))\ndef test_it(vm, n): pass")
    shards = [user.pytest(FIRMWARE, f"--macrig-shard={n}/2").passed().run for n in (1, 2)]
    ran = sorted(rung["name"] for shard in shards for rung in shard["rungs"])
    assert ran == [f"test_it[{n}]" for n in range(5)] == shards[0]["plan"]["shard"]["rungs"]
    assert json.loads((user.out.with_name("run.1") / "run.json").read_text()) == shards[0]


def test_pdb_stops_in_the_test_with_the_machine_alive_and_marks_the_run(user):
    user.tests("def test_it(vm): vm.serial.expect('never', timeout=0)")
    result = user.pytest(FIRMWARE, "--pdb", typed="p vm.firmware.run('6 3 + .') * 3\ncontinue\n")
    assert "'999'" in result.out
    assert result.events("held")


@pytest.mark.long
def test_only_what_pytest_means_to_run_is_planned(user):
    user.tests("def test_a(vm): pass\ndef test_b(vm): assert not os.environ.get('FAIL')")
    pytest_with_cache = ("pytest", FIRMWARE, f"--macrig-out={user.out}")
    for flag in ("--setup-plan", "--setup-only", "--fixtures-per-test"):
        assert (user.python(*pytest_with_cache, flag).status, user.out.exists()) == (0, False)
    user.environment = {"FAIL": "1"}
    user.python(*pytest_with_cache).refused(1)
    user.environment = {}
    assert user.python(*pytest_with_cache, "--lf", "test_it.py").passed().outcomes == {"test_b": "passed"}


@pytest.mark.parametrize(
    ("mark", "flags", "words"),
    [
        ("", [FIRMWARE, "--macrig-install=test_it.py=App"], '"firmware" has no disk that can be written to'),
        ("image='firmware'", [f"--macrig-expect-build={'0' * 64}"], '"firmware" has no NOW'),
        ("", ["--macrig-wire-port=5250"], "already runs"),
    ],
    ids=["install", "expect", "port"],
)
def test_an_option_that_cannot_be_honoured_is_refused(user, mark, flags, words):
    user.tests(f"@pytest.mark.macrig({mark})\ndef test_it(vm): pass")
    user.pytest(*flags).refused(pytest.ExitCode.USAGE_ERROR, words)
    assert not user.out.exists()


def test_tests_can_be_listed_before_the_build_is_made(user):
    user.tests("def test_it(vm): pass").pytest("--macrig-install=absent=App", "--collect-only").refused(0)


BAD_MARKS = {
    "keyword": ("imgae='x'", "Did you mean image?"),
    "positional": ("'os91'", "it takes only keywords"),
    "image": ("image='referense'", "Did you mean reference?"),
    "disk": ("image='os9'", "os9.qcow2, which does not exist"),
    "fault": ("image='reference', fault='hnag'", "Did you mean hang?"),
    "attach": ("attach='Absent'", "Absent, which does not exist"),
    "install": ("install='absent=App'", "Build it first"),
    "install_shape": ("install='App'", "its path in the guest"),
    "diskless": ("install='test_it.py=App'", "no disk that can be written to"),
    "prepare_text": ("prepare='set_up'", "must be a function"),
    "prepare_arguments": ("prepare=lambda vm, now: 0", "one argument"),
    "prepare_generator": ("prepare=lambda vm: (yield)", "would never run"),
}


@pytest.mark.parametrize(
    "flags", [[], pytest.param(["-n", "1"], marks=pytest.mark.long)], ids=["alone", "xdist"]
)
def test_a_mark_that_cannot_be_honoured_fails_its_own_test_even_under_xfail(user, flags):
    user.tests(
        "".join(
            f"@pytest.mark.xfail\n@pytest.mark.macrig({mark})\ndef test_{name}(vm): pass\n"
            for name, (mark, _) in BAD_MARKS.items()
        )
        + "def test_save(now): pass\n"
        + "@pytest.mark.macrig(name='named', cold=3)\ndef test_without_vm(): pass\n"
        + "@pytest.mark.skip\n@pytest.mark.macrig(image='elsewhere')\ndef test_skipped(vm): pass\n"
        + "def test_sound(vm): pass\n"
    )
    result = user.pytest(FIRMWARE, *flags).refused(1, "1 passed, 1 skipped, 14 errors")
    reasons = {f"test_{name}": words for name, (_, words) in BAD_MARKS.items()} | {
        "test_save": 'The image "firmware" has no NOW, so `test_save` cannot use the fixture `now`. Use `vm`.',
        "named": "test_it.py::test_without_vm has a bad macrig mark",
    }
    assert result.outcomes == dict.fromkeys(reasons, "error") | {
        "test_skipped": "skipped",
        "test_sound": "passed",
    }
    for name, words in reasons.items():
        assert words in result.rungs[name]["failure"]["message"]
    assert passing_cases(user.out / "junit.xml") == ["test_sound"]
    user.macrig("verify", user.out).refused(0)
