import json
import re
import shutil
import subprocess
import sys

from scripts import ran_on_qemu


def check(run, major):
    command = [sys.executable, ran_on_qemu.__file__, run, str(major)]
    return subprocess.run(command, capture_output=True, text=True)


def test_only_the_qemu_that_ran_every_rung_passes(user):
    banner = subprocess.check_output(["qemu-system-ppc", "--version"], text=True)
    major = int(re.search(r"version (\d+)", banner)[1])
    user.ladder("--rung=simple").passed()
    assert check(user.out, major).returncode == 0
    assert f"simple ran on QEMU {major}." in check(user.out, major + 1).stderr

    other = shutil.copytree(user.out / "simple", user.out / "then-another") / "receipt.json"
    receipt = json.loads(other.read_text())
    receipt["provenance"]["qemu_version"] = f"{major}0.0.0"
    other.write_text(json.dumps(receipt))
    assert check(user.out, major).returncode == 1


def test_a_folder_without_receipts_shows_nothing(tmp_path):
    result = check(tmp_path, 10)
    assert (result.returncode, "holds no receipt" in result.stderr) == (1, True)
