"""Nothing cached outlives a change to what a profile's function imports or reads."""

import importlib
import os
import sys
from dataclasses import replace

import pytest
from macrig.base import opened_files
from macrig.cache.store import Cache
from macrig.profiles.profile import load_profile
from macrig.rig.disks.warm_state import warm_key
from macrig.rig.function_inputs import are_unchanged, list_inputs
from macrig.rig.launch import Launch
from macrig.rig.user_functions import load_function

PROBE = """
    import importlib.metadata, os
    from pathlib import Path
    from my_package import helper

    def up(vm):
        import my_late
        importlib.import_module("my_" + "dynamic")
        importlib.metadata.version("pytest")
        os.environ.get("MY_SETTING")
        for path in Path("documents").iterdir():
            path.read_text()
        Path("log").write_text("written, and never read")
"""
FILES = {
    "my_probe.py": PROBE,
    "my_package/__init__.py": "",
    "my_package/helper.py": "from . import deeper",
    "my_package/deeper.py": "import pathlib\nSETTINGS = pathlib.Path('settings.json').read_text()",
    "my_late.py": "",
    "my_dynamic.py": "",
    "settings.json": "{}",
    "documents/one": "",
}


@pytest.fixture
def project(user, monkeypatch):
    opened_files.start_watching()
    for name, text in FILES.items():
        os.utime(user.write(name, text), (0, 0))
    monkeypatch.chdir(user.path)
    monkeypatch.syspath_prepend(user.path)
    user.launch = Launch(Cache(user.path / "cache"), None)
    yield user
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def inputs_of(project, reference="my_probe:up"):
    profile = load_profile(project.profile("it", extends="firmware"), project.path)
    load_function(reference, profile)(None)
    return list_inputs([reference], profile, project.launch, project.out)


def serve_next_run(inputs, project):
    return are_unchanged(inputs, replace(project.launch, run_id="the next"))


@pytest.mark.parametrize("reference", ["my_probe:up", "../my_probe.py:up"])
def test_a_change_to_anything_that_it_uses_is_seen(project, reference, monkeypatch):
    for name in ("my_package.helper", "my_late"):  # As a test's own file might, before any probe runs.
        importlib.import_module(name)
    inputs = inputs_of(project, reference)
    for name in ("log", "test_other.py"):
        project.write(name, "no input")
    assert serve_next_run(inputs, project)
    for name, text in FILES.items():
        project.write(name, text + "\n# changed")
        assert not serve_next_run(inputs, project), name
        project.write(name, text)
    added = project.write("documents/two", "")
    assert not serve_next_run(inputs, project)
    added.unlink()
    assert serve_next_run(inputs, project)
    monkeypatch.setenv("MY_SETTING", "1")
    assert not serve_next_run(inputs, project)


def test_a_module_that_is_now_found_elsewhere_is_a_change(project, monkeypatch):
    inputs = inputs_of(project)
    del sys.modules["my_late"]
    monkeypatch.syspath_prepend(project.write("other/my_late.py", "# another").parent)
    assert not serve_next_run(inputs, project)


def test_a_new_version_of_an_installed_package_is_a_change(project, monkeypatch):
    monkeypatch.syspath_prepend(project.write("site-packages/my_library.py", "").parent)
    project.write("steps.py", "import my_library\ndef up(vm): pass")
    inputs = inputs_of(project, "../steps.py:up")
    assert serve_next_run(inputs, project)
    project.write("site-packages/my_library-2.0.dist-info/METADATA", "")
    assert not serve_next_run(inputs, project)


@pytest.mark.parametrize("unseen", ["another program", "an edit in mid-run"])
def test_what_cannot_be_followed_serves_only_its_own_run(project, unseen):
    if unseen == "another program":
        os.utime(project.write("my_late.py", "import subprocess\nsubprocess.run(['true'])"), (0, 0))
    else:
        importlib.import_module("my_late")
        os.utime(project.write("my_late.py", "# The old code is what runs."), (2**32, 2**32))
    inputs = inputs_of(project)
    assert (are_unchanged(inputs, project.launch), serve_next_run(inputs, project)) == (True, False)


def test_two_checkouts_do_not_share_a_state(user):
    keys = set()
    for checkout in ("one", "two"):
        worker = 'worker = { probe = "function", function = "steps.py:up" }'
        user.write(f"{checkout}/vm-images/it.toml", f'format = 1\nextends = "firmware"\n{worker}')
        user.write(f"{checkout}/vm-images/steps.py", "def up(vm): pass")
        keys.add(warm_key(load_profile("it", user.path / checkout), [], "qemu", []))
    assert len(keys) == 2


def stages(result):
    return [event["stage"] for event in result.passed().events("stage")]


@pytest.mark.long
def test_a_warm_state_is_kept_until_a_probes_helper_changes(user):
    user.write("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["."]')
    user.profile("it", 'worker = { probe = "function", function = "probes:up" }', extends="firmware")
    user.write("helper.py", "SETTING = 1")
    user.write(
        "probes.py",
        """
        from helper import SETTING
        def up(vm):
            if "constant" not in vm.serial.text:
                vm.serial.expect("0 > ")
                vm.serial.send(f"{SETTING} constant setting\\r")
                vm.serial.expect("ok")
        """,
    )
    user.tests("import helper\ndef test_it(vm): assert vm.firmware.run('setting .') == str(helper.SETTING)")
    assert ["boot" in stages(user.pytest("--macrig-image=it")) for _ in range(2)] == [True, False]
    user.write("helper.py", "SETTING = 22")
    assert "boot" in stages(user.pytest("--macrig-image=it"))
