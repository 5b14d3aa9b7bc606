"""macrig runs when it is installed outside its checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest


@pytest.mark.long
def test_a_wheel_that_is_built_from_the_sdist_runs_a_test(user, tmp_path):
    build = [
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        f"--outdir={tmp_path}",
        Path(__file__).parents[2],
    ]
    subprocess.run(build, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    user.environment, user.cache = {"PYTHONPATH": str(tmp_path / "site")}, tmp_path / "cache"

    user.write("where.py", "from macrig.base.bundled import bundled; print(bundled('vm-images'))")
    assert Path(user.finish(user.start("where")).out.strip()).is_relative_to(tmp_path / "site")
    user.ladder("--rung=preflight", "--rung=simple", "--cold").passed()
    user.macrig("init").refused(0, "Wrote  .github/workflows/nightly.yml")
    user.macrig("gate", user.out).refused(1, "emulator")
    assert (
        "Hello from macrig"
        in (tmp_path / "site/macrig/_bundled/fixtures/projects/hello/mpw/Main.r").read_text()
    )
