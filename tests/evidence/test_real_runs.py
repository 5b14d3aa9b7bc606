"""The evidence of real machines."""

import json
import signal
import subprocess
import sys

from macrig.evidence.events import read_events
from macrig.evidence.verify import validator
from support.runs import make_key

KILLS_ITS_RUN = """
import os, signal, pytest
from macrig.plugin.end_of_run import CLOSING

pytestmark = pytest.mark.macrig(image="firmware")

def test_first(vm, request):
    request.config.pluginmanager.get_plugin(CLOSING)._refresh_at = 0  # As after a second.

@pytest.fixture
def killed():
    os.kill(os.getpid(), signal.SIGKILL)

def test_second(killed, vm):
    pass
"""


def test_a_signed_reference_run_verifies_and_releases_nothing(macrig, tmp_path):
    private, public = make_key(tmp_path / "key.pem")
    ladder = [
        sys.executable,
        "-m",
        "macrig",
        "ladder",
        "--rung",
        "simple",
        "--out",
        "run",
        "--sign-key",
        private,
    ]
    subprocess.run(ladder, check=True, timeout=300)
    assert macrig("verify", "run", "--signer", public).status == 0

    receipt = json.loads((tmp_path / "run/simple/receipt.json").read_bytes())
    validator("receipt").validate(receipt)
    for event in read_events(tmp_path / "run/simple"):
        validator("event").validate(event)
    assert {"create", "build", "test"} <= {each["operation"] for each in receipt["loop"]["operations"]}
    unknown = {name for name, fact in receipt["provenance"].items() if fact == "unknown"}
    assert unknown <= {"commit", "dirty", "host_name"}

    said = macrig("gate", "run")
    assert said.status == 1 and "its evidence level is reference" in said.out
    goal = '[[goal]]\nname = "loop"\nladder = ["simple"]\nhost = "builtin"'
    (tmp_path / "c.toml").write_text(f'format = 1\nlevel = "reference"\n{goal}')
    assert macrig("gate", "run", "--contract", "c.toml", "--signer", public).status == 0


def test_a_killed_pytest_leaves_what_had_finished(macrig, tmp_path):
    (tmp_path / "test_it.py").write_text(KILLS_ITS_RUN)
    ended = subprocess.run([sys.executable, "-m", "pytest", "--macrig-out=run"], timeout=300)
    assert ended.returncode == -signal.SIGKILL
    assert "<title>Incomplete: 1 passed, 1 incomplete" in (tmp_path / "run/index.html").read_text()
    assert macrig("verify", "run").status == 3
