import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import quick
from support.projects import UserProject

from scripts import fork_server
from scripts.linux_images import ABSENT, provide

settings.register_profile(
    "macrig", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("macrig")


@pytest.fixture(scope="session")
def shared():
    """Third-party test data that is kept beside the checkout, not in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the third-party test data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def linux_images():
    """The folder that holds the Linux guest's `boot.img` and `plus.img`. All tests share them: write to neither."""
    return provide() or pytest.skip(ABSENT)


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="only the tests that need no QEMU, browser or second Python"
    )
    parser.addoption("--browser", choices=["chromium", "firefox"], default="chromium", help="for the pages")


def pytest_itemcollected(item):
    if "linux_images" in getattr(item, "fixturenames", ()):
        item.add_marker("linux")


def pytest_configure(config):
    """One cache for the whole run, workers included, and never the developer's own."""
    config.addinivalue_line("markers", "linux: uses the Linux guest; set by the fixture linux_images")
    config.addinivalue_line("markers", "long: is slow and rarely breaks, so only `make test-long` runs it")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Hundreds of child processes import the same code.
    if config.getoption("quick"):
        config.pluginmanager.register(quick)
    if not hasattr(config, "workerinput"):
        cache = tempfile.mkdtemp(prefix="test-cache-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
        os.environ["MACRIG_CACHE"] = os.environ.get("MACRIG_TEST_CACHE", cache)  # scripts/mutants.py sets it.


@pytest.fixture(scope="session")
def forks():
    with fork_server.running():
        yield


@pytest.fixture
def user(tmp_path, forks):
    project = UserProject(tmp_path / "a user's project, é", Path(os.environ["MACRIG_CACHE"]))
    yield project
    project.close()


@pytest.fixture(params=["system", "10"])
def each_qemu(request, monkeypatch):
    """Runs the test on the system's QEMU, and on QEMU 10 if `make ladder-qemu10` has unpacked it."""
    if request.param == "10":
        if not (programs := Path(__file__).parents[1] / ".qemu10/bin").is_dir():
            pytest.skip("QEMU 10 is not unpacked. Run make ladder-qemu10.")
        monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
