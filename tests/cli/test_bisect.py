"""`macrig bisect`, with real tries. A build here is a text file that says how the test will go."""

import json
import subprocess

import pytest
from rig.test_program_runs import build
from support.runs import Staged, make_run, run_macrig

TEST = """
    def test_it(vm, now):
        assert now.files.get("Applications:Other.txt").data == b"kept"
        build = now.files.get("Applications:App.txt").data
        if build == b"loses QEMU":
            os.kill(vm.pid, signal.SIGKILL)
            vm.serial.expect("never")
        assert build != b"odd"
        assert build == b"fine"
"""


def red_night(user):
    user.tests(TEST).write("build/App.txt", "broken")
    installs = [
        "build/App.txt=Applications:",
        str(user.write("../Other.txt", "kept").resolve()) + "=Applications:",
    ]
    user.write(
        "pyproject.toml", f"[tool.macrig]\ninstall = {json.dumps(installs)}\n[tool.pytest.ini_options]"
    )
    return user.pytest().refused(1)


def verdicts(result):
    return {
        line.split()[2].rstrip(","): line.split()[1] for line in result.out.splitlines() if line[:1] == "["
    }


@pytest.mark.long
def test_builds(user):
    red_night(user)
    contents = ("fine", "odd", "loses QEMU", "fine", "broken")
    files = [user.write(f"old/{number}.txt", text) for number, text in enumerate(contents)]
    result = user.macrig(
        "bisect", "run", "--builds", *files, "--replace", "App.txt", "--out", "tries"
    ).refused(0)
    assert result.out.endswith("\nFirst bad build: 4.txt\n")
    told = verdicts(result)
    assert list(told)[:2] == ["4.txt", "0.txt"]
    assert (told["1.txt"], told["2.txt"]) == ("different", "skipped")
    reports = [line.partition("Report: ")[2] for line in result.out.splitlines() if "Report: " in line]
    runs = [json.loads((user.path / report).with_name("run.json").read_text()) for report in reports]
    assert [run["verdict"] for run in runs] == ["passed", "failed"]


@pytest.mark.long
def test_commits_are_built_in_a_worktree_and_the_checkout_is_left_alone(user):
    def git(*words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *words], cwd=user.path, text=True).strip()

    git("init", "-q")
    commits = []
    # The second makes nothing and says nothing, so only what the first left could be tried in its place.
    for script in ("printf fine > $1", "true", "exit 1", "printf 'fine' > $1", "printf broken > $1"):
        user.write("make.sh", script)
        git("add", "make.sh")
        git("commit", "-qm", script)
        commits.append(git("rev-parse", "HEAD"))
    red_night(user)
    user.write("make.sh", "work in progress")
    before = git("status", "--porcelain=v2", "--branch"), git("worktree", "list")
    build = "mkdir -p build && sh make.sh build/App.txt"
    out = user.path.with_name("tries")
    result = user.macrig(
        "bisect", "run", "test_it", "--good", "HEAD~4", "--build", build, "--out", out
    ).refused(0)
    assert result.out.endswith(f"\nFirst bad commit: {commits[4]}\n")
    assert "the build exited with status 1" in result.out
    assert "the build left no build/App.txt" in result.out
    assert (git("status", "--porcelain=v2", "--branch"), git("worktree", "list")) == before
    assert (user.path / "make.sh").read_text() == "work in progress"
    tries = [json.loads(path.read_text()) for path in out.glob("01-*/run.json")]
    assert {each["plan"]["options"]["commit"] for each in tries} == {commits[4]}
    user.macrig("bisect", "run", "--good", "HEAD", "--bad", "HEAD~2", "--build", "true").refused(
        2, "wrong way"
    )


@pytest.mark.parametrize(
    ("options", "arguments", "words"),
    [
        ({}, "--builds a b", "installed no build"),
        ({"install": ["/a=A", "/b=B"]}, "--builds a b", "--replace"),
        ({"install": ["/a=A"]}, "--builds a b", "there is no build a"),
        ({"install": ["/a=A"]}, "--builds run", "at least two"),
        ({"install": ["/a=A"]}, "--good HEAD", "give either"),
        ({"install": ["/a=A"]}, "--good HEAD --build make", "--built"),
        ({"script": True}, "--builds a b", "made by open_vm"),
    ],
)
def test_refusals(capfd, tmp_path, monkeypatch, options, arguments, words):
    monkeypatch.chdir(tmp_path)
    make_run(tmp_path / "run", Staged(ending="failed"), **options)
    said = run_macrig(capfd, "bisect", "run", *arguments.split())
    assert (said.status, words in said.err) == (2, True), said.err


@pytest.mark.long
def test_on_a_plain_disk_the_first_build_that_crashes_is_found(user):
    builds = [build(user, f"{number}/App", body) for number, body in enumerate(["", "1 drop", "3 throw"])]
    user.tests("def test_it(vm): vm.launch('Applications:App').wait_for_exit()")
    flags = ("--macrig-image=reference-plain", "--macrig-install=2/App.bin=Applications:")
    assert user.pytest(*flags).refused(1).cause == ("test", "crashed")
    result = user.macrig("bisect", "run", "--builds", *builds).refused(0)
    assert result.out.endswith(f"First bad build: {builds[2]}\n"), result.out
