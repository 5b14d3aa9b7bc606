"""The examples in the docs are run as they are written."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from macrig.base.bundled import bundled
from macrig.classic import macbinary
from macrig.disk.reference import reference_files, write_reference_disk
from macrig.profiles.options import resolve_options
from macrig.profiles.profile import load_profile
from support.habits import without_ocr

ROOT = Path(__file__).parents[2]
NO_WINDOW = {"SSH_CONNECTION": "so that no window opens"}
# These pages are followed step by step: one below, and the other in tests/rig/test_finder.py.
TUTORIALS = ("docs/your-application.md", "docs/stock-mac.md")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def write_files(user, page, language):
    """Write each block that begins with a comment to the file that the comment names."""
    return [user.write(text.split()[1], text) for text in blocks(page, language) if text.startswith("# ")]


def commands(page):
    found = [shlex.split(line, comments=True) for text in blocks(page, "sh") for line in text.splitlines()]
    assert found
    return found


def write_build(user, file, name, guest_path):
    (user.path / file).parent.mkdir(exist_ok=True)
    (user.path / file).write_bytes(macbinary.encode(name, reference_files()[guest_path]))


def test_the_python_examples_pass_in_one_run(user):
    pages = {"README.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))} - set(TUTORIALS)
    written = [path for page in pages for path in write_files(user, page, "python")]
    assert len(set(written)) == sum(len(blocks(page, "python")) for page in pages)
    for example in ("notes", "any-guest"):
        shutil.copytree(ROOT / "examples" / example, user.path, dirs_exist_ok=True)
    (user.path / "test_notes.py").unlink()  # The next test runs it.
    shutil.copytree(bundled("fixtures/projects/hello/forth"), user.path / "Hello")
    user.write("Shared/Read Me.txt", "hello")
    with user.open_vm(update_screens=True) as vm:
        vm.screen.wait_for(user.path / "desktop.png", region=(0, 0, 320, 20))

    tests = sum(len(re.findall("(?m)^def test_", path.read_text())) for path in user.path.glob("test_*.py"))
    assert len(user.pytest().passed().run["rungs"]) >= tests > 12
    assert user.finish(user.start("note")).passed().rung["name"] == "note"


@pytest.mark.long
def test_the_notes_example_passes_from_boot_to_shut_down_with_no_now_and_no_ocr(user):
    shutil.copytree(ROOT / "examples/notes", user.path, dirs_exist_ok=True)
    without_ocr(user)
    # The restart is a whole boot, even if another test has saved this image's state.
    result = user.pytest("test_notes.py").passed()
    assert {rung["cleanup"] for rung in result.run["rungs"]} == {"clean"} and len(result.rungs) == 8
    assert result.rungs["test_a_preference_lasts"]["restarts"] == 1
    assert result.events("wire", "test_a_note_is_saved") == []
    user.macrig("screen", "read", "welcome.png").refused(2, "needs macrig's extra `ocr`")


@pytest.mark.long
def test_the_first_steps_lead_to_a_proved_release(user):
    """The reference guest stands in for Mac OS, under the name of the profile that a new image extends."""
    user.profile("os91")
    write_reference_disk(user.path / "Mac OS 9.img")
    user.write("Installers/Read Me.txt", "hello")
    write_build(user, "build/MyApp.bin", "MyApp", "Applications:Notes")
    write_build(user, "build/New Old World.bin", "New Old World", "System Folder:Startup Items:New Old World")
    shutil.copy(ROOT / "tests/support/person.py", user.path)
    user.environment = NO_WINDOW

    def follow(program, *words):
        process = user.start("person" if "bake" in words else program, *words)
        result = user.finish(process, json.dumps({"type": "file.mkdir", "path": "Baked"}) + "\n")
        assert result.status == 0, result.text

    init, _ = commands("docs/first-test.md")  # Its pytest is the same as the last page's.
    add, qualify, first_test, bake = commands("docs/your-application.md")
    settings, no_toolchain = blocks("docs/your-application.md", "toml")
    follow(*init)
    follow(*add, "--like=os9")  # The stand-in's disk has NOW.
    follow(*qualify)
    user.write("pyproject.toml", settings)
    (user.path / "tests/test_mac_app.py").unlink()
    write_files(user, "docs/your-application.md", "python")
    follow(*first_test)

    profile = user.path / "vm-images/mymac.toml"
    profile.write_text(profile.read_text().replace('extends = "os9"', 'extends = "os91"') + no_toolchain)
    follow(*bake)
    options = resolve_options({}, {}, user.path, user.path)
    assert (options.image, options.install) == ("mymac", (f"{user.path}/build/MyApp.bin=Applications:",))
    author = ("-c", "user.name=A", "-c", "user.email=a@example.org")
    for words in (("init",), ("add", "."), (*author, "commit", "-m", "First")):
        subprocess.run(["git", *words], cwd=user.path, check=True, capture_output=True)
    for command in commands("docs/nightly.md"):
        follow(*command)

    profile.write_text(profile.read_text().replace("toolchain = false", ""))
    for command in commands("docs/ladder.md"):
        follow(*command, "--rung=simple")  # tests/rungs runs the whole ladder.
    (rung,) = json.loads((user.path / "first-run/run.json").read_text())["rungs"]
    assert (rung["outcome"], rung["identity"]["disks"][0]["name"]) == ("passed", "mymac-2.qcow2")


@pytest.mark.long
def test_reproducing(user):
    user.macrig("ladder", "--rung=simple", "--fault=no-toolchain", "--out=night").refused(1)
    user.environment = NO_WINDOW
    for _, *words in commands("docs/debugging.md"):
        result = user.macrig(*words, typed="").refused(1, "at stage qualify (no-toolchain)")
        assert ("Held at this failure" in result.text) == ("--hold" in words)


@pytest.mark.parametrize("page", ["docs/ladder.md", "docs/profiles.md"])
def test_the_profiles(user, page):
    (path,) = write_files(user, page, "toml")
    for fault in (None, *load_profile(path.stem, user.path).table.get("faults", ())):
        assert load_profile(path.stem, user.path, fault).settings.wire


@pytest.mark.long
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
    assert blocks("docs/saved-states.md", "text")[0] in user.pytest("-s").passed().out
