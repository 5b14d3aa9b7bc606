import subprocess
import tomllib

import pytest
from macrig.classic import macbinary
from macrig.disk.reference import reference_files
from support.habits import without_ocr


def git(user, *words):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *identity, *words], cwd=user.path, text=True)


def test_a_new_project_passes_and_is_proved_for_what_that_is_worth(user):
    (user.path / "pyproject.toml").unlink()
    git(user, "init", "-q")
    command = "gate reports --contract contract.toml"
    user.macrig("init").refused(0, command)
    git(user, "add", "--all")
    git(user, "commit", "-qm", "Begin")
    user.python("pytest").refused(0, "2 passed")
    user.macrig(*command.split()).refused(0, "Proved: 1 of 1", "proves nothing on Mac OS")
    user.macrig(*command.split(), "--with", "ladder").refused(1, "preflight")
    user.write("vm-images/mymac-1.img", "licensed")
    assert git(user, "status", "--porcelain") == ""

    user.write(
        "tests/test_new.py", "def test_new(): assert False\ndef test_skipped(): __import__('pytest').skip()"
    )
    git(user, "add", "--all")
    git(user, "commit", "-qm", "Add tests")
    user.python("pytest", "-k", "new or skipped or quits").refused(1, "1 failed")
    left_out = "test_a_note_is_saved [missing]"
    user.macrig(*command.split()).refused(1, "test_new [failed]", "test_skipped [skipped]", left_out)


@pytest.mark.long
def test_a_night_on_a_plain_disk_is_proved(user):
    """The workflow's commands, on the reference guest under the profile for a Mac OS 9 without NOW."""
    user.macrig("init").refused(0, "image new mymac --cd")
    user.profile("stock", extends="reference-plain")
    without_ocr(user)
    user.write("build/Notes.bin", "").write_bytes(
        macbinary.encode("Notes", reference_files()["Applications:Notes"])
    )
    git(user, "init", "-q")
    git(user, "add", "--all")
    git(user, "commit", "-qm", "Begin")
    user.environment |= {"MACRIG_IMAGE": "stock", "MACRIG_INSTALL": "build/Notes.bin=Applications:Notes"}
    user.python("pytest").refused(0, "2 passed")
    for part in (1, 2, 3):
        user.macrig("ladder", f"--shard={part}/3").refused(
            0, "left out: the profile stock is for a guest without NOW"
        )
    user.macrig("gate", "reports", "--contract=contract.toml", "--with=ladder").refused(
        0, "Proved: 2 of 2, with 13 of the ladder's rungs left out"
    )


def test_an_existing_project_loses_nothing_and_its_tests_are_named(user):
    settings = b"[tool.ruff]\r\nline-length = 99 # no line end"
    (user.path / "pyproject.toml").write_bytes(settings)
    theirs = {
        "pytest.ini": "[pytest]\ntestpaths = checks\n",
        ".gitignore": "mine",
        ".github/workflows/nightly.yml": "mine",
        "checks/test_broken.py": "import nothing_here",
        "checks/test_old.py": "import pytest\n@pytest.fixture\ndef app(now): pass\n"
        "def test_plain(): pass\ndef test_menu(app): pass\n",
    }
    for name, text in theirs.items():
        user.write(name, text)
    user.macrig("init").refused(
        0, "Kept   .github/workflows/nightly.yml", "cannot collect checks/test_broken.py"
    )
    assert {name: (user.path / name).read_text() for name in theirs} == theirs
    written = (user.path / "pyproject.toml").read_bytes()
    assert written.startswith(settings)
    assert tomllib.loads(written.decode())["tool"] == {"ruff": {"line-length": 99}, "macrig": {}}
    assert (user.path / "checks/test_mac_app.py").exists()
    before = {path: path.read_bytes() for path in user.path.rglob("*") if path.is_file()}
    assert "Wrote" not in user.macrig("init").refused(0).out
    assert {path: path.read_bytes() for path in user.path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(("name", "words"), [("pyproject.toml", "pyproject.toml"), ("tests", "a file has")])
def test_what_is_in_the_way_is_named_and_left(user, name, words):
    path = user.write(name, "[not toml")
    user.macrig("init").refused(2, words)
    assert path.read_text() == "[not toml"
