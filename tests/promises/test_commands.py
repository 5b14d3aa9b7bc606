"""Commands give the exit statuses and the `--json` answers that they gave, the release gate's included."""

import copy
import json
import re
import shlex

import pytest
import typer
from macrig.cli.app import make_app
from promises.kept import V1, V2, losses, recorded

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
    """Both releases took a rung's pass for a proof, though the run could not show that it had tested the commit."""
    audit = copy.deepcopy(answer["json"])
    for row in audit["requirements"]:
        for finding in (
            each for each in row["evidence"] if each["source"].startswith("rung") and each["proved"]
        ):
            finding |= {"proved": False, "state": "old-format"}
            row["status"] = audit["verdict"] = "remaining"
    return answer | {"json": audit, "status": int(audit["verdict"] == "remaining")}


@pytest.mark.parametrize(
    ("release", "answer"),
    [
        pytest.param(release, answer, id=f"{release.name} {answer['command'][:70]}")
        for release in (V1, V2)
        for answer in recorded("answers.json", release)
    ],
)
def test_an_answer_is_the_same(ask, answer):
    result = ask(*shlex.split(answer["command"]))
    if answer["command"].startswith("gate"):
        answer = without_proofs_by_rungs(answer)
    assert result.status == answer["status"], result.text
    old, new = answer["json"], json.loads(result.out)
    also = {"volume": ("problems",), "gate": ("format",)}.get(answer["command"].split()[0], ())
    assert losses(old, new, may_change=MAY_CHANGE + also) == []


def test_every_command_line_that_0_2_0_documented_is_understood():
    lines, app = (V2 / "commands.txt").read_text().splitlines(), typer.main.get_command(make_app())
    for line in lines:
        command, words = app, shlex.split(re.sub(r"[][]", "", line), comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)
    assert len(lines) == 32
