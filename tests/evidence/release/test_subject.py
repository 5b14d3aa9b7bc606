"""Ordinary accidents in real runs, and what the audit makes of each."""

import hashlib
import json
import os
import signal
import subprocess

import pytest
from macrig import ClassicFile
from macrig.disk.reference import reference_files, write_reference_disk
from macrig.evidence.events import read_events
from macrig.evidence.verify import validator
from support.runs import OTHER_COMMIT, run_macrig

FIRMWARE = "--macrig-image=firmware"
FAILS_IF_TOLD = "def test_a(vm): assert not os.environ.get('FAIL')\n"
ATTACHING = "@pytest.mark.macrig(attach='Shared')\ndef test_b(vm): pass\n"


class Project:
    def __init__(self, user, capfd):
        self.user, self._capfd = user, capfd
        user.write("Shared/Read Me.txt", "hello")

    def run(self, *arguments, **environment):
        self.user.out = self.user.path / f"reports/{len(list(self.user.path.glob('reports/*')))}"
        self.user.environment = environment
        return self.user.pytest(*arguments)

    def gate(self, *rungs, top="", flags=()):
        """The state of each finding."""
        contract = self.user.path.with_name("contract.toml")
        contract.write_text(
            f'format = 1\nlevel = "reference"\n{top}\n[[goal]]\nname = "g"\nrungs = {json.dumps(rungs)}'
        )
        said = run_macrig(self._capfd, "gate", "reports", "--contract", contract, "--json", *flags)
        self.audit, self.said = said.json, said.err
        states = [finding["state"] for row in said.json["requirements"] for finding in row["evidence"]]
        assert said.status == (0 if set(states) == {"passed"} else 1)
        return states

    def commit(self, *names):
        for words in (
            ["init", "-q"],
            ["add", *(names or ["."])],
            ["-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm."],
        ):
            subprocess.run(["git", *words], check=True)
        return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()

    def two_images(self):
        for name in "xy":
            self.user.profile(name, f'disks = [{{ file = "{name}.img" }}]')
            write_reference_disk(
                self.user.path / f"vm-images/{name}.img", reference_files() | {name: ClassicFile(b"")}
            )


@pytest.fixture
def project(user, capfd, monkeypatch):
    monkeypatch.chdir(user.path)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Project(user, capfd)


@pytest.mark.parametrize(
    "shards", [[[]], [["--macrig-shard=1/2"], ["--macrig-shard=2/2"]]], ids=["whole", "shards"]
)
def test_what_a_mark_attaches_belongs_to_its_test(project, user, shards):
    user.tests(FAILS_IF_TOLD + ATTACHING)
    for flags in shards:
        project.run(FIRMWARE, *flags).passed()
    assert project.gate("test_a", "test_b") == ["passed"] * 2


def test_a_failure_on_one_image_stands_beside_a_test_that_attaches(project, user):
    user.tests(FAILS_IF_TOLD + ATTACHING)
    project.run("--macrig-image", user.profile("x", extends="firmware"), FAIL="1").refused(1)
    project.run("--macrig-image", user.profile("y", extends="firmware")).passed()
    assert project.gate("test_a") == ["failed"]


def test_a_fresh_clone_of_an_attached_folder_is_the_same_input(project, user):
    user.tests("@pytest.mark.macrig(attach='Shared')\n" + FAILS_IF_TOLD)
    project.run(FIRMWARE, FAIL="1").refused(1)
    os.utime(user.path / "Shared/Read Me.txt", (10**9, 10**9))
    project.run(FIRMWARE).passed()
    assert project.gate("test_a") == ["flaky"]


@pytest.mark.long
def test_a_test_on_another_image_never_saw_the_build(project, user):
    project.two_images()
    user.tests("def test_a(vm): pass\ndef test_b(vm): pass")
    project.run(
        "--macrig-image=x", "--macrig-cold", "--macrig-install=Shared/Read Me.txt=App", "-k", "test_a"
    ).passed()
    project.run("--macrig-image=y", "--macrig-cold", "-k", "test_b").passed()
    assert project.gate("test_a", "test_b") == ["passed", "other-build"]
    assert "never saw the build App" in project.said


@pytest.mark.parametrize("mark", ["", "@pytest.mark.macrig(name='test_a')\n"], ids=["function", "mark"])
def test_a_namesake_does_not_make_up_for_a_failure(project, user, mark):
    body = FAILS_IF_TOLD.replace("test_a", "test_z") if mark else FAILS_IF_TOLD
    for name in ("test_x.py", "test_y.py"):
        user.write(name, f"import os, pytest\n{mark}{body}")
    project.run(FIRMWARE, FAIL="1").refused(1)
    project.run(FIRMWARE, "test_y.py").passed()
    assert project.gate("test_a") == ["failed", "flaky"]


@pytest.mark.long
def test_a_hung_test_whose_xdist_worker_is_killed_is_a_failed_try(project, user):
    user.tests(
        "def test_a(vm): vm.serial.expect('never' if os.environ.get('HANG') else '0 > ', timeout=10_000)"
    )
    timeout = ("-n", "1", "--timeout=1", "--timeout-method=thread", "-o", "timeout_func_only=true")
    assert project.run(FIRMWARE, *timeout, HANG="1", PYTEST_ADDOPTS="-p no:pytest-retry").outcomes == {
        "test_a": "incomplete"
    }
    project.run(FIRMWARE).passed()
    assert project.gate("test_a") == ["flaky"]


def test_a_pass_at_the_second_try_is_flaky_and_both_are_kept(project, user):
    user.tests("def test_a(vm, tries=[]): tries.append(1); assert len(tries) == 2")
    assert (
        "it is flaky"
        in project.run(FIRMWARE, "--retries=1", PYTEST_ADDOPTS="-p no:rerunfailures").passed().out
    )
    assert project.gate("test_a") == ["flaky"]
    first = [event["event"] for event in read_events(user.out / "test_a/try-1")]
    assert {"failure", "gate"} < set(first) and (user.out / "test_a/try-1/serial.log").exists()
    assert json.loads((user.out / "test_a/receipt.json").read_text())["tries"] == 2


def test_a_second_call_on_the_same_machine_is_a_second_try(project, user):
    user.write(
        "conftest.py",
        """
        import pytest

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item, call):
            report = yield
            if call.when == "call" and report.failed:
                item.ihook.pytest_runtest_call(item=item)
                report.outcome = "passed"
            return report
        """,
    )
    user.tests("def test_a(vm, tries=[]): tries.append(1); assert len(tries) == 2")
    project.run(FIRMWARE).passed()
    assert project.gate("test_a") == ["flaky"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["--reruns=1"], "use pytest-retry"), (["--dist=each", "-n", "1"], "--dist=each")],
    ids=["reruns", "each"],
)
def test_repeats_that_cannot_be_recorded_are_refused(project, user, flags, words):
    user.tests(FAILS_IF_TOLD)
    project.run(FIRMWARE, *flags, PYTEST_ADDOPTS="-p no:pytest-retry").refused(
        pytest.ExitCode.USAGE_ERROR, words
    )
    assert not user.out.exists()


USES = (
    "conftest.py",
    "test_it.py",
    "helper.py",
    "data.json",
    "at-import.json",
    "vm-images/mine.toml",
    "Shared/Read Me.txt",
)


def test_whatever_untracked_took_part_is_named(project, user):
    user.write("vm-images/.keep", "")
    project.commit("pyproject.toml", "vm-images")
    for name in (*USES, "unused.txt", "build/App", "local.py"):
        user.write(name, "")
    user.write(".git/info/exclude", "build/\nlocal.py")
    user.profile("mine", extends="firmware")
    user.tests("""
        Path("at-import.json").read_text()

        @pytest.mark.macrig(attach="Shared")
        def test_a(vm):
            import helper, local
            Path("data.json").read_text(), Path("build/App").read_text()
            Path("output.txt").write_text("mine"), Path("output.txt").read_text()
    """)
    assert project.run("--macrig-image=mine").passed().rung["untracked"] == sorted([*USES, "local.py"])
    assert project.gate("test_a") == ["uncommitted"]


@pytest.mark.long
def test_disks_builds_and_reports_need_no_commit(project, user):
    user.tests(FAILS_IF_TOLD)
    project.two_images()
    project.commit("pyproject.toml", "test_it.py", "vm-images/x.toml")
    for _ in range(2):
        project.run("--macrig-image=x", "--macrig-cold", "--macrig-install=Shared/Read Me.txt=App").passed()
    assert project.gate("test_a") == ["passed"]


@pytest.mark.parametrize("how", ["no-git", "upper-case"])
def test_a_changed_tree_is_not_taken_for_clean(project, user, how):
    user.tests(FAILS_IF_TOLD)
    head = project.commit()
    user.write("Shared/Read Me.txt", "changed")
    broken = user.write("../bin/git", "#!/bin/sh\nexit 128")
    broken.chmod(0o755)
    path = f"{broken.parent}:{os.environ['PATH']}" if how == "no-git" else os.environ["PATH"]
    result = project.run(
        FIRMWARE, PATH=path, MACRIG_COMMIT=head if how == "no-git" else head.upper()
    ).passed()
    options = result.run["plan"]["options"]
    assert (options["commit"], options["dirty"]) == (head, None if how == "no-git" else True)
    assert project.gate("test_a") == ["uncommitted"]


def test_a_commit_that_is_not_the_checkouts(project, user):
    user.tests(FAILS_IF_TOLD)
    head = project.commit()
    project.run(FIRMWARE, MACRIG_COMMIT=OTHER_COMMIT).passed()
    assert (
        project.gate("test_a") == project.gate("test_a", flags=["--commit", OTHER_COMMIT]) == ["other-commit"]
    )
    assert project.gate("test_a", top="separate_repositories = true") == ["passed"]
    assert f"Commit: {OTHER_COMMIT}\nCommit of the tests: {head}" in project.said


def test_a_level_comes_from_what_booted(project, user):
    user.tests(ATTACHING)
    assert project.run(FIRMWARE).passed().run["level"] == "reference"


@pytest.mark.parametrize(
    ("file", "text", "words", "state"),
    [
        (
            "test_other.py",
            "import nonesuch",
            "test_other.py could not be collected: ModuleNotFoundError",
            ["incomplete", "failed"],
        ),
        (
            "test_other.py",
            "def test_c(): assert 0",
            "failed, with no machine of its own: assert 0",
            ["passed", "failed"],
        ),
        (
            "conftest.py",
            "def pytest_sessionfinish(session): session.exitstatus = 1",
            "pytest exited with status 1",
            ["passed", "incomplete"],
        ),
    ],
    ids=["import", "no-machine", "plugin"],
)
def test_a_run_that_pytest_fails_is_not_passed(project, user, file, text, words, state):
    user.tests(FAILS_IF_TOLD).write(file, text)
    result = project.run(FIRMWARE, "-n", "1" if state[0] == "incomplete" else "0")
    assert (result.status, words in result.out.partition("= macrig =")[2]) == (1, True)
    assert (result.run["verdict"], result.outcomes) == ("failed", {"test_a": "passed"})
    assert all(words in (user.out / name).read_text() for name in ("index.html", "junit.xml"))
    assert project.gate("test_a") == state


GIT = "git -c user.name=a -c user.email=a@b"
MID_RUN = {
    "edit": ("echo new > data.txt", "data.txt"),
    "undone": ("cp -p data.txt ../kept && echo new > data.txt && cp -p ../kept data.txt", "data.txt"),
    "commit": (f"{GIT} commit -q --allow-empty -m.", "HEAD"),
    "branch-and-back": (
        f"git switch -qc b && echo new > data.txt && {GIT} commit -qam. && git switch -q -",
        "data.txt",
    ),
    "removed": ("rm data.txt", "a tracked file"),
}


@pytest.mark.parametrize("case", MID_RUN)
def test_a_change_in_mid_run_is_seen_by_open_vm(project, user, case):
    command, changed = MID_RUN[case]
    user.write("data.txt", "old")
    project.commit()
    with user.open_vm("firmware"):
        subprocess.run(command, shell=True, check=True)
    assert user.result.run["changed"] == [changed]
    assert json.loads((user.out / "vm/receipt.json").read_text())["provenance"]["dirty"] is True


@pytest.mark.parametrize("workers", ["0", "1"])
def test_what_happens_to_the_checkout_after_the_last_rung_is_seen(project, user, workers):
    user.write("data.txt", "old")
    user.tests("""
        def test_a(vm): pass
        def test_plain():
            os.system("echo new > data.txt; git checkout -q data.txt; touch helper.py new.txt")
            import helper
            Path("new.txt").read_text()
            os.system("rm helper.py new.txt; touch log.txt")
            Path("log.txt").open("a").close()
    """)
    project.commit()
    run = project.run(FIRMWARE, "-n", workers).passed().run
    assert (run["changed"], run["also_untracked"]) == (["data.txt"], ["helper.py", "new.txt"])
    assert project.gate("test_a") == ["uncommitted"]


def test_an_edit_that_is_undone_before_git_is_asked_is_seen(project, user):
    user.write("data.txt", "old")
    user.tests("os.system('echo new > data.txt; git checkout -q data.txt')\n" + FAILS_IF_TOLD)
    project.commit()
    assert project.run(FIRMWARE).passed().run["changed"] == ["data.txt"]


@pytest.mark.long
def test_every_way_to_give_a_build_is_recorded_and_what_a_test_generates_is_set_apart(project, user):
    (user.path / "build").mkdir()
    program = ClassicFile(b'\\ App\n: main console ." hello" cr ;\n', type="APPL", creator="TEST")
    builds = [f"build/{name}.bin" for name in ("run", "put", "loaded", "prepared", "installed")]
    for path in builds:
        program.save(user.path / path)
    user.tests("""
        import subprocess
        LOADED = macrig.ClassicFile.load("build/loaded.bin")
        def prepare(vm): vm.now.files.put("Prepared", Path("build/prepared.bin"))

        @pytest.mark.macrig(attach="Shared", install="build/installed.bin=Installed", prepare=prepare)
        def test_a(now, tmp_path):
            now.run(Path("build/run.bin"))
            now.files.put("Put", Path("build/put.bin"))
            now.files.put("Loaded", LOADED)
            for n in "12":
                subprocess.run(f"echo {n} > made", shell=True, cwd=tmp_path)
                now.files.put(f"Temporary {n}", tmp_path / "made")
                Path("mine.txt").write_text(n)
                now.files.put(f"Mine {n}", Path("mine.txt"))
            now.files.put("Text", "hello")
    """)
    user.write(".gitignore", "build/")
    project.commit()
    project.run().passed()
    receipt = json.loads((user.out / "test_a/receipt.json").read_text())
    validator("receipt").validate(receipt)
    assert sum(file["generated"] for file in receipt["given"]) == 6  # `run` puts an empty `out`.
    assert project.gate("test_a") == ["passed"]
    found = project.audit["subject"]["builds"]
    assert set(found) == {*builds, "Shared/", "Shared/Read Me.txt"}
    assert found["build/run.bin"] == hashlib.sha256((user.path / "build/run.bin").read_bytes()).hexdigest()


def test_a_program_that_a_test_starts_may_have_read_any_untracked_file(project, user):
    user.tests("def test_a(vm): assert os.system('cat data.txt > copy.txt') == 0")
    project.commit()
    user.write("data.txt", "in no commit"), user.write("earlier/run.json", "{}")
    assert project.run(FIRMWARE).passed().run["also_untracked"] == ["data.txt"]


@pytest.mark.parametrize("workers", ["0", "1"])
def test_plain_tests_are_on_record_though_the_run_is_killed(project, user, workers):
    user.tests(
        """
        def test_fails(): assert 0
        def test_hangs():
            log = Path("reports/0/plain-tests.jsonl")
            while not log.exists() or "test_hangs" not in log.read_text():
                time.sleep(0.01)
            os.kill(os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid(), signal.SIGKILL)
        def test_a(vm): pass
        """
    )
    assert project.run(FIRMWARE, "-n", workers).status == -signal.SIGKILL
    project.gate("test_a")
    failures = project.audit["requirements"][-1]["evidence"]
    assert {"test test_it.py::test_fails", "test test_it.py::test_hangs"} <= {
        each["source"] for each in failures
    }
