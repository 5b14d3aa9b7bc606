"""Commands give the exit statuses and the `--json` answers that they gave, the release gate's included."""

import copy
import json
import re
import shlex

import pytest
import typer
from macrig.cli.app import make_app
from promises.kept import V1, key_paths, losses, recorded

# Wording is not promised, and the rest depend on when and where a command runs.
MAY_CHANGE = (
    "detail",
    "fix",
    "problem",
    "remedy",
    "notices",
    "description",
    "restrictions",
    "time",
    "profile",
)


def without_proofs_by_rungs(answer):
    """That release took a rung's pass for a proof, though its run could not show that it had tested the commit."""
    audit = copy.deepcopy(answer["json"])
    for row in audit["requirements"]:
        for finding in (
            each for each in row["evidence"] if each["source"].startswith("rung") and each["proved"]
        ):
            finding |= {"proved": False, "state": "old-format"}
            row["status"] = audit["verdict"] = "remaining"
    return answer | {"json": audit, "status": int(audit["verdict"] == "remaining")}


@pytest.mark.parametrize("answer", recorded("answers.json"), ids=lambda answer: answer["command"][:70])
def test_an_answer_is_the_same(ask, answer):
    result = ask(*shlex.split(answer["command"]))
    if answer["command"].startswith("gate"):
        answer = without_proofs_by_rungs(answer)
    assert result.status == answer["status"], result.text
    old, new = answer["json"], json.loads(result.out)
    also = {"volume": ("problems",), "gate": ("format",)}.get(answer["command"].split()[0], ())
    assert losses(old, new, may_change=MAY_CHANGE + also) == []


@pytest.mark.parametrize(("command", "old"), recorded("keys.json").items(), ids=list(recorded("keys.json")))
def test_an_answer_about_this_computer_has_its_keys(user, tmp_path, command, old):
    user.cache = tmp_path / "cache"
    result = user.macrig(*shlex.split(command))
    assert result.status == 0, result.text
    assert key_paths(old) - key_paths(json.loads(result.out)) == set()


def test_every_documented_command_line_is_understood():
    lines = (V1 / "commands.txt").read_text().splitlines()
    for line in lines:
        command, words = (
            typer.main.get_command(make_app()),
            shlex.split(re.sub(r"[][]", "", line), comments=True)[1:],
        )
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)
    assert len(lines) == 24


def test_a_folder_is_packed_and_read_back_as_documented(ask, old):
    old.write("Tools/Projects/Hello/Main.c", "int main;")
    for line in (V1 / "commands.txt").read_text().splitlines():
        if line.startswith("macrig volume pack"):
            assert ask(*shlex.split(re.sub(r"\[.*", "", line))[1:]).status == 0
    (old.path / "tools.img").rename("disk.qcow2")
    assert (
        ask("volume", "get", "disk.qcow2", "Projects:Hello", "-o", "out", "--as", "appledouble").status == 0
    )
    assert {path.name: path.read_bytes()[:4] for path in old.path.glob("out/**/*Main.c")} == {
        "Main.c": b"int ",
        "._Main.c": b"\0\5\x16\7",
    }
