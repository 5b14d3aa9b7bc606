"""`macrig shell`."""

import re
import shutil
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest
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
