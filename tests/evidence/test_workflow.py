import re

import typer
from macrig.base.bundled import bundled
from macrig.cli.app import make_app

WORKFLOW = bundled(".github/workflows/nightly.yml").read_text()


def test_no_disk_or_warm_state_is_uploaded():
    uploaded = re.findall(r"upload-artifact@.*?path: ([^\n]*)", WORKFLOW, re.DOTALL)
    assert uploaded == ["${{ runner.temp }}/tonight.bin", "${{ runner.temp }}/run", "evidence"]
    assert "actions/cache" not in WORKFLOW


def test_its_commands_and_flags_exist():
    lines = re.findall(r"^ +macrig (.*)", WORKFLOW.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) == 4
    assert re.search(r"(?m)^ +pytest ", WORKFLOW)
    for line in lines:
        command, words = typer.main.get_command(make_app()), line.split()
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert {word for word in words if word.startswith("--")} <= {
            f for p in command.params for f in p.opts
        }
