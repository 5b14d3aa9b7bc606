"""What `pyproject.toml` declares."""

import ast
import functools
import re
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
installed = functools.cache(packages_distributions)


def normal(requirement):
    return re.sub("[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


@functools.cache
def imported_by(folder):
    nodes = [
        node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    ]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    providers = installed()
    return {normal(providers[top][0]) for name in modules if (top := name.partition(".")[0]) in providers}


def test_every_imported_package_is_declared():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    needed = {"macrig", *map(normal, project["dependencies"] + project["optional-dependencies"]["ocr"])}
    for_work = needed | set(map(normal, settings["dependency-groups"]["dev"]))
    assert "typer" in imported_by("harness") <= needed
    assert imported_by("tests") | imported_by("scripts") | imported_by("benchmarks") <= for_work
