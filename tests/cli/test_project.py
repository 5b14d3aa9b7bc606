import codecs
import json

import pytest
from macrig.cli.project import app
from macrig.now.formats.ckproject import MANIFEST
from support.fake_mac import guest_tree
from support.host_process import macrig
from typer.testing import CliRunner

GOOD = guest_tree()[MANIFEST].data


@pytest.fixture
def check(tmp_path):
    def run(data, *options):
        folder = tmp_path / "Marée, v2"
        folder.mkdir(exist_ok=True)
        (folder / MANIFEST).write_bytes(data)
        return CliRunner().invoke(app, [str(folder), *options], catch_exceptions=False)

    return run


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_a_good_manifest_is_accepted(check, line_end):
    result = check(GOOD.replace(b"\n", line_end))
    assert (result.exit_code, result.stdout.split(": ")[-1]) == (0, "accepted by the guest and the app\n")


@pytest.mark.parametrize(
    ("data", "line", "cause", "readers"),
    [
        (codecs.BOM_UTF8 + GOOD, 1, "byte-order mark", ["guest"]),
        (GOOD.decode().encode("utf-16"), 1, "UTF-16", ["guest", "app"]),
        (GOOD.replace(b"name=Tide", b"name=Mar\x8ee"), 3, "not UTF-8", ["app"]),
        (GOOD.replace(b"\n", b" \n"), 1, "white space at the end", ["guest", "app"]),
        (GOOD.replace(b"=APPL", b"=APPL "), 8, "white space at the end", ["guest", "app"]),
        (GOOD + b"file=../Out.c\n", 14, "dot-led", ["guest", "app"]),
        (GOOD + b"build-action=shell|a|b\n", 14, "kind must be one of", ["guest"]),
        (GOOD + b"file-info=TEXT|MPS |0000|Other.c\n", 14, "no file record", ["app"]),
        (GOOD + b"test-action=launch\n", 14, "all four or none", ["guest", "app"]),
        (GOOD.replace(b"creator=TIDE\n", b""), None, "creator record is missing", ["guest", "app"]),
        (GOOD + b"\n" * 200_000, None, "128 KiB", ["guest", "app"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_line_the_cause_and_who_refuses(check, data, line, cause, readers):
    result = check(data, "--json")
    [problem] = json.loads(result.stdout)["problems"]
    assert (result.exit_code, problem["line"], problem["refusedBy"]) == (1, line, readers)
    assert cause in problem["cause"]
    assert f"{problem['cause']} (refused by the {readers[0]}" in check(data).stdout


def test_text_from_the_file_cannot_steer_the_terminal(check):
    result = check(GOOD + b"\x1b[2J=\n")
    assert (result.exit_code, "\\x1b[2J" in result.stdout) == (1, True)


def test_a_missing_file_is_wrong_usage(tmp_path):
    run = macrig("project", "check", tmp_path)
    assert (run.returncode, "Traceback" in run.stderr) == (2, False)
    assert "cannot be read" in run.stderr
