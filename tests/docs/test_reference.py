"""The docs name all that users can write, and nothing that does not exist."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args

import macrig
import pytest
import typer
from macrig.base.categories import Category
from macrig.cli.app import make_app
from macrig.profiles.options import Options
from macrig.profiles.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("fixtures/*/README.md"))]


def text(name):
    return (ROOT / "docs" / name).read_text()


def keys(table, prefix=""):
    for field in fields(table):
        inner = [kind for kind in (field.type, *get_args(field.type)) if is_dataclass(kind)]
        yield from keys(inner[0], f"{field.name}.") if inner else [prefix + field.name]


def all_commands(group, prefix="macrig"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from all_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", {flag for p in command.params for flag in (*p.opts, *p.secondary_opts)}


COMMANDS = dict(all_commands(typer.main.get_command(make_app())))


def test_every_profile_key_is_documented_and_no_other():
    documented = set(re.findall(r"`([a-z_]+(?:\.[a-z_0-9]+)?)`", text("profiles.md")))
    assert set(keys(Settings)) <= documented
    assert {key for key in documented if "." in key} <= set(keys(Settings))


def test_every_option_command_and_public_name_is_documented():
    assert [field.name for field in fields(Options) if f"`{field.name}`" not in text("reference.md")] == []
    assert [name for name in COMMANDS if f"`{name}" not in text("reference.md")] == []
    assert [name for name in macrig.__all__ if f"`{name}" not in text("api.md")] == []
    assert all(callable(getattr(macrig, name)) for name in macrig.__all__)


def test_every_cause_of_failure_is_documented_once_and_no_other():
    first_cells = re.findall(r"(?m)^\| (`.*?) \| \S.* \|$", text("failures.md"))
    assert sorted(re.findall("`(.*?)`", " ".join(first_cells))) == sorted(Category)


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_flags_and_links_exist(page):
    words = page.read_text()
    for name, flags in COMMANDS.items():
        for rest in re.findall(rf"{name}\b([^`#\n]*)", words):
            assert set(re.findall(r"--[a-z][a-z0-9-]*", rest)) <= flags, f"{name}{rest}"
    for file, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https://)(.*?)\)", words)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], anchor
