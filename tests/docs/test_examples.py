"""The examples in the docs are run as they are written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from macrig.base.bundled import bundled
from macrig.classic import macbinary
from macrig.disk.reference import reference_files, write_reference_disk
from macrig.profiles.options import resolve_options
from macrig.profiles.profile import load_profile

ROOT = Path(__file__).parents[2]
APPLICATION = "System Folder:Startup Items:New Old World"


def blocks(page, language):
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())
    assert found
    return found


def write_files(user, page, language):
    """Each block begins with a comment that names its file."""
    return [user.write(text.split()[1], text) for text in blocks(page, language)]


def commands(page):
    return [shlex.split(line, comments=True) for text in blocks(page, "sh") for line in text.splitlines()]


def test_the_tests(user):
    for page in ("README.md", "docs/writing-tests.md", "docs/applications.md", "docs/your-application.md"):
        write_files(user, page, "python")
    shutil.copytree(bundled("fixtures/projects/hello/forth"), user.path / "Hello")
    user.write("Shared/Read Me.txt", "hello")
    (user.path / "build").mkdir()
    (user.path / "build/MyApp.bin").write_bytes(
        macbinary.encode("MyApp", reference_files()["Applications:Notes"])
    )
    user.pytest("--macrig-update-screens", "-k", "desktop").passed()
    assert len(user.pytest().passed().rungs) == 9


def test_restarts_the_network_and_scripts(user):
    write_files(user, "docs/machines.md", "python")
    assert len(user.pytest().passed().rungs) == 3
    assert user.finish(user.start("note")).passed().rung["name"] == "note"


def test_saved_states(user):
    write_files(user, "docs/saved-states.md", "python")
    assert len(user.pytest().passed().rungs) == 3


def test_the_example_for_any_guest(user):
    shutil.copytree(ROOT / "examples/any-guest", user.path, dirs_exist_ok=True)
    assert len(user.pytest().passed().rungs) == 2


def test_the_example_of_an_application(user):
    shutil.copytree(ROOT / "examples/notes", user.path, dirs_exist_ok=True)
    assert len(user.pytest().passed().rungs) == 11


def test_the_first_ladder(user):
    user.profile("os91")  # The reference guest's settings, under the name that a new image extends.
    write_reference_disk(user.path / "Mac OS 9.1.img")
    user.write("Installers/Read Me.txt", "hello")
    (user.path / "build").mkdir()
    tonight = macbinary.encode("New Old World", reference_files()[APPLICATION])
    (user.path / "build/New Old World.bin").write_bytes(tonight)
    shutil.copy(ROOT / "tests/support/person.py", user.path)
    user.environment = {"SSH_CONNECTION": "so that no window opens"}

    for program, *words in commands("docs/first-ladder.md"):
        process = user.start("person" if "bake" in words else program, *words)
        result = user.finish(process, json.dumps({"type": "file.mkdir", "path": "Baked"}) + "\n")
        assert result.status == 0, result.text
    run = json.loads((user.path / "first-run/run.json").read_text())
    assert [rung["outcome"] for rung in run["rungs"]] == ["passed"] * 14
    assert run["rungs"][0]["identity"]["disks"][0]["name"] == "mymac-2.qcow2"


def test_reproducing(user):
    user.macrig("ladder", "--rung=simple", "--fault=no-toolchain", "--out=night").refused(1)
    user.environment = {"SSH_CONNECTION": "so that no window opens"}
    for _, *words in commands("docs/running.md"):
        result = user.macrig(*words, typed="").refused(1, "at stage qualify (no-toolchain)")
        assert ("Held at this failure" in result.text) == ("--hold" in words)


@pytest.mark.parametrize("page", ["docs/first-ladder.md", "docs/profiles.md"])
def test_the_profiles(user, page):
    for path in write_files(user, page, "toml"):
        for fault in (None, *load_profile(path.stem, user.path).table.get("faults", ())):
            assert load_profile(path.stem, user.path, fault).settings.wire


def test_the_options(user):
    write_files(user, "docs/reference.md", "toml")
    options = resolve_options({}, {}, user.path, user.path)
    assert (options.image, options.install) == ("mymac", (f"{user.path}/build/My App.bin=Applications:",))


def test_the_linux_example_under_xdist_and_as_a_script(user, linux_images):
    result = user.pytest(ROOT / "examples/linux", "-n", "2").passed()
    assert sorted((rung["start"], rung["restarts"], rung["cleanup"]) for rung in result.run["rungs"]) == [
        ("warm", restarts, "clean") for restarts in (0, 0, 1)
    ]
    user.environment = {"MACRIG_OUT": str(user.out)}
    result = user.finish(user.start("script", cwd=ROOT / "examples/linux")).passed()
    assert (result.out.splitlines()[0], result.rung["start"], result.rung["restarts"]) == (
        "hello linux",
        "warm",
        1,
    )


@pytest.mark.long
def test_hypothesis_shrinks_the_planted_crash_as_the_page_shows(user):
    shutil.copytree(ROOT / "examples/fuzzing", user.path, dirs_exist_ok=True)
    assert blocks("docs/fuzzing.md", "text")[0] in user.pytest("-s").passed().out
