import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml
from macrig.base.bundled import bundled
from macrig.cli.app import make_app
from support.runs import COMMIT, make_run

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


JOBS = yaml.safe_load(WORKFLOW)["jobs"]
PARTS = JOBS["test"]["strategy"]["matrix"]["part"]
ATTEMPTS = {
    "first": (1, {1: PARTS}, True),
    "failed-jobs-again": (2, {1: PARTS, 2: PARTS[:1]}, True),
    "gate-again": (3, {1: PARTS}, True),
    "all-jobs-again": (2, {2: PARTS}, False),
    "all-and-then-failed-jobs": (3, {2: PARTS, 3: PARTS[:1]}, False),
    **{f"lost-{part}": (2, {1: set(PARTS) - {part}, 2: [part]}, False) for part in PARTS},
}


@pytest.mark.parametrize("case", ATTEMPTS)
def test_a_night_whose_first_attempt_is_gone_is_not_proved(tmp_path, case):
    """The step's own script runs as GitHub runs it, on artifacts that are named as the workflow names them."""
    attempt, kept, proved = ATTEMPTS[case]
    name = JOBS["test"]["steps"][-1]["with"]["name"]
    for number, parts in kept.items():
        for part in parts:
            artifact = name.replace("${{ matrix.part }}", part).replace(
                "${{ github.run_attempt }}", str(number)
            )
            make_run(tmp_path / "evidence/tonight" / artifact)
    (tmp_path / "contract.toml").write_text(
        'format = 1\nlevel = "emulator"\n[[guard]]\nname = "ladder"\nladder = ["simple"]'
    )
    [script] = [step["run"] for step in JOBS["gate"]["steps"] if step.get("name") == "Gate"]
    github = {"GITHUB_RUN_ATTEMPT": str(attempt), "GITHUB_SHA": COMMIT, "GITHUB_STEP_SUMMARY": "summary.md"}
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    step = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=os.environ | github | path
    )
    summary = (tmp_path / "summary.md").read_text()
    assert (step.returncode, "Proved" in summary, "Not proved" in summary) == (
        int(not proved),
        proved,
        not proved,
    )
