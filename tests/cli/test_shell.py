"""`macrig shell`."""

import re
import shutil
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest
from docs.test_examples import write_build
from macrig.now.client.transport import Transport

SESSION = '''
import textwrap
now.files.put("Note", textwrap.dedent("""
  two
  lines"""))
now.files.put("No:Such:Folder", "x")
now.toolchain
for name in "AB":
    now.files.make_folder(name)

assert {"Note", "A", "B"} <= set(now.files.names())
assert False
'''


@pytest.mark.long
def test_what_worked_is_recorded_as_a_test_that_passes(user):
    user.write("Data/Read Me.txt", "hello")
    user.write("tests/.keep", "")
    flags = (
        "--vnc",
        "--out",
        user.out,
        "--record",
        "tests/test_new.py",
        "--install",
        "Data/Read Me.txt=Given",
    )
    result = user.macrig("shell", *flags, typed=SESSION + "assert now.files.stat('Given')\n")
    assert (result.status, result.rung["cleanup"], bool(result.rung["touched"])) == (0, "clean", True), (
        result.text
    )
    recorded = (user.path / "tests/test_new.py").read_text()
    assert not re.search("No:Such|toolchain|assert False", recorded) and "for name in" in recorded
    user.pytest("tests/test_new.py").passed()
    user.macrig("shell", *flags).refused(2, "already exists")


@pytest.mark.long
def test_an_mcp_client_can_join(user):
    shell = user.start("macrig", "shell", "--vnc", "--out", user.out)
    while not (
        found := re.search(r"join at (\S+), with the bearer token in (.*)", line := shell.stderr.readline())
    ):
        assert line
    token = Path(found[2]).read_text()
    assert stat.S_IMODE(Path(found[2]).stat().st_mode) == 0o600
    host = SimpleNamespace(url=found[1], token=token)
    assert "connected" in str(
        Transport(host).request("tools/call", {"name": "now_list_machines", "arguments": {}}, 20)
    )
    result = user.finish(shell, "")
    assert (result.status, token in result.text, Path(found[2]).exists()) == (0, False, False)


def test_a_dirty_disk_fails_it_like_any_run(user):
    user.macrig("shell", "--vnc", "--cold", "--fault", "dirty-shutdown", typed="exit()\n").refused(
        1, "was not unmounted"
    )


@pytest.mark.long
def test_look_lists_lines_that_paste_into_a_test(user):
    launch = "now.launch('Applications:Notes').window('Welcome').title\n"
    result = user.macrig("shell", "--vnc", typed=launch + "look()\n")
    lines = re.findall(r"now\.application\('Notes'\)\.window.*", result.text)
    assert "now.application('Notes').window('Welcome').button('New Note')" in lines, result.text
    checks = "".join(f"expect({line}).to_be_visible()\n" for line in lines)
    user.macrig("shell", "--vnc", "--record", "test_seen.py", typed=launch + "look()\n" + checks)
    assert (user.path / "test_seen.py").read_text().count("to_be_visible") == len(lines)
    user.pytest().passed()


@pytest.mark.long
def test_without_now_look_reads_the_screen(user):
    shutil.copytree(Path(__file__).parents[2] / "examples/any-guest", user.path, dirs_exist_ok=True)
    result = user.macrig("shell", "--vnc", "--image=console", typed="look()\n")
    assert "vm.screen.wait_for_text('Trying" in result.text, result.text


PLAIN_SESSION = """
app = vm.launch(Path("build/MyApp.bin"))
app.menu("File", "New")
app.window("untitled").field().fill("café")
look()
expect(app.window("untitled").field()).to_have_text("café")
now.launch("Notes")
"""


@pytest.mark.long
def test_on_a_plain_disk_what_worked_is_recorded_as_a_test_that_passes(user):
    write_build(user, "build/MyApp.bin", "MyApp", "Applications:Notes")
    flags = ("--vnc", "--image=reference-plain", "--install=build/MyApp.bin=Applications:")
    result = user.macrig("shell", *flags, "--record=test_new.py", typed=PLAIN_SESSION)
    assert result.status == 0 and "This prompt has vm and expect" in result.text, result.text
    assert "vm.application('MyApp').window('untitled').field()" in result.text
    recorded = (user.path / "test_new.py").read_text()
    assert "def test_new(vm):" in recorded and "to_have_text('café')" in recorded
    user.pytest().passed()


# `by_hand` sends keys as QEMU's window does, without telling the watch.
BY_HAND = """
from macrig.machine.keyboard import press_chord
by_hand = lambda chord: press_chord(vm._machine(), chord)
app = vm.launch("Applications:Notes")
expect(app.window("Welcome")).to_be_visible()
by_hand("command-q")
while app.is_running: pass

app = vm.launch("Applications:Notes")
app.menu("File", "Open…")
app.window("Open").field().fill("Absent")
by_hand("return")
while not any(app.alerts for app in vm._rig.outside.desktop.read().apps): pass

print("The alert", "is up")
"""


@pytest.mark.long
def test_what_a_person_does_in_the_window_fails_nothing_but_a_crash_does(user):
    flags = ("shell", "--vnc", "--image=reference-plain")
    assert "Error" not in user.macrig(*flags, typed=BY_HAND).refused(0, "The alert is up").text
    crash = 'vm.launch("Notes").menu("Debug", "Crash")\n'
    user.macrig(*flags, typed=crash).refused(1, "Notes crashed with an error of type 11")
