"""Telling a run of all tests from one that pytest narrowed before macrig saw them."""

import pytest
from _pytest.config import _prepareconfig
from macrig.plugin.collection import narrowed_by

CASES = {
    "": None,
    "-k a -m b --deselect tests/test_a.py --ff -o junit_suite_name=x": None,
    "tests": None,
    ".": None,
    "tests/more": "the path tests/more",
    "tests/test_a.py::test_a": "the path tests/test_a.py::test_a",
    "--lf": "--lf",
    "--ignore=tests/more": "--ignore=tests/more",
    "--ignore-glob=*a.py": "--ignore-glob=*a.py",
    "-o python_functions=test_a": "-o python_functions=test_a",
    "-c pytest.ini": "-c",
}


@pytest.fixture
def narrowing(tmp_path, monkeypatch):
    (tmp_path / "tests/more").mkdir(parents=True)
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = tests\naddopts = --ignore=tests/old\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)

    def ask(line):
        config = _prepareconfig(["--capture=no", *line.split()])
        try:
            return narrowed_by(config)
        finally:
            config._ensure_unconfigure()

    return ask


@pytest.mark.parametrize("line", CASES)
def test_a_command_line(narrowing, line):
    assert narrowing(line) == CASES[line]


def test_the_current_folder_and_the_environment_narrow_a_run_too(narrowing, monkeypatch):
    monkeypatch.chdir("tests/more")
    assert narrowing("") == "the path tests/more"
    monkeypatch.setenv("PYTEST_ADDOPTS", "--ignore=x")
    assert narrowing("") == "--ignore=x"
