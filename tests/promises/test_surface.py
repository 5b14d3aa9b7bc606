"""Today's public surface holds all of 7e53b9e's."""

from dataclasses import asdict
from itertools import zip_longest

import macrig
import pytest
import typer
from macrig.cli.app import make_app
from macrig.profiles.options import Options
from promises import surface
from promises.kept import losses, recorded
from support.host_process import HostProcess

SURFACE = recorded("surface.json")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_calls(old, new):
    """How a call that fitted the parameters `old` could fail, or mean something else, with `new`."""
    today = {each["name"]: each for each in new}
    was, now = ([each["name"] for each in which if each["kind"] in POSITIONAL] for which in (old, new))
    found = [f"it takes {now} by position, not {was}"] * (now[: len(was)] != was)
    for each in old:
        same = today.pop(each["name"], None)
        if same is None or same["kind"] not in (each["kind"], "POSITIONAL_OR_KEYWORD"):
            found.append(f"it takes no {each['name']}")
        elif each["default"] not in (None, same["default"]):
            found.append(f"{each['name']} was {each['default']} by default and is {same['default']}")
    added = [name for name, each in today.items() if each["default"] is None and "VAR_" not in each["kind"]]
    return found + [f"it needs {name}" for name in added]


def narrowings(old, new, where="$"):
    """How the JSON Schema `new` could refuse what `old` accepted. A keyword that is not known here counts."""
    if "oneOf" in old:  # Its branches are closed, and the level above only repeats them.
        return [found for branch in old["oneOf"] for found in narrowings(branch, new, where)]
    found = []
    for key, now in new.items():
        was = old.get(key)
        if key == "oneOf":
            found += min((narrowings(old, branch, where) for branch in now), key=len)
        elif key == "properties":
            for name, schema in was.items():
                found += (
                    narrowings(schema, now[name], f"{where}.{name}")
                    if name in now
                    else [f"{where}.{name} is gone"]
                )
        elif key == "items":
            found += narrowings(was, now, f"{where}[]")
        elif not is_as_wide(key, old, now):
            found.append(f"{where}: {key} was {was} and is {now}")
    return found


def is_as_wide(key, old, now):
    was = old.get(key)
    if key == "enum":
        return set(was or [old.get("const")]) <= set(now)
    if key == "required":
        return set(now) <= set(was or ())
    if key.startswith(("min", "max")):
        return was is not None and (now <= was if key.startswith("min") else now >= was)
    return now == was or key == "description" or (key == "default" and was is None)


def test_names_and_what_catches_them():
    assert set(SURFACE["names"]) <= set(macrig.__all__)
    for name, bases in SURFACE["names"].items():
        assert set(bases) <= set(surface.public_bases(name)), name


@pytest.mark.macrig(image="reference", fault=None, cold=False, attach=(), name="the-released-surface")
def test_members_and_their_parameters(vm, now):
    assert vm.evidence.name == "the-released-surface"
    objects, broken = surface.live_objects(vm, now), []
    for owner, members in SURFACE["members"].items():
        assert owner not in SURFACE["names"] or isinstance(objects[owner], getattr(macrig, owner))
        for name, old in members.items():
            new = surface.member(objects[owner], name)
            if isinstance(old, list) and isinstance(new, list):
                broken += [f"{owner}.{name}: {how}" for how in broken_calls(old, new)]
            elif old != new:
                broken.append(f"{owner}.{name} was {old} and is {new}")
    assert broken == []


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_and_its_flags(name):
    old, new = SURFACE["commands"][name], surface.commands(typer.main.get_command(make_app()))[name]
    for flag, was in old["flags"].items():
        now = new["flags"][flag]
        assert (now["takes_value"], now["many"] >= was["many"]) == (was["takes_value"], True), flag
        assert was["required"] or was["default"] in ("None", now["default"]), flag
    for flag, now in new["flags"].items():
        assert not now["required"] or old["flags"].get(flag, {}).get("required"), flag
    assert len(new["arguments"]) >= len(old["arguments"])
    for was, now in zip_longest(
        old["arguments"], new["arguments"], fillvalue={"required": False, "many": False}
    ):
        assert now["required"] <= was["required"]
        assert now["many"] >= was["many"]


def test_pytests_flags_and_ini_keys(pytestconfig):
    assert losses(SURFACE["pytest"], surface.pytest_settings(pytestconfig)) == []


def test_options_and_their_defaults():
    assert losses(recorded("options.json"), asdict(Options())) == []


def test_the_hosts_tools_take_all_that_they_took(tmp_path):
    host = HostProcess(tmp_path)
    today = {tool["name"]: tool["inputSchema"] for tool in host.rpc("tools/list")["result"]["tools"]}
    host.kill()
    for name, schema in recorded("tools.json").items():
        assert narrowings(schema, today[name], name) == []


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (lambda a, b=1, d=0, *more, c=2, **rest: 0, True),
        (lambda a=0, b=1, c=2: 0, True),
        (lambda a, d=0, b=1, *, c=2: 0, False),
        (lambda a, *, b=1, c=2: 0, False),
        (lambda a, /, b=1, *, c=2: 0, False),
        (lambda a, b, *, c=2: 0, False),
        (lambda a, b=1, *, c=3: 0, False),
        (lambda a, b=1, *, c=2, d: 0, False),
        (lambda a, b=1: 0, False),
    ],
)
def test_which_changes_break_a_call(new, fits):
    old = surface.parameters(lambda a, b=1, *, c=2: 0)
    assert (broken_calls(old, surface.parameters(new)) == []) == fits


@pytest.mark.parametrize(
    ("change", "fits"),
    [
        ({"enum": ["a", "b", "c"], "maxLength": 9, "description": "x"}, True),
        ({"enum": ["a"]}, False),
        ({"maxLength": 7}, False),
        ({"minLength": 1}, False),
        ({"pattern": "a"}, False),
        ({"type": "integer"}, False),
    ],
)
def test_which_changes_narrow_a_schema(change, fits):
    def tool(name):
        return {"properties": {"names": {"items": name}}, "required": []}

    name = {"type": "string", "enum": ["a", "b"], "maxLength": 8}
    other = {"properties": {"other": {}}, "required": ["other"]}
    assert (narrowings(tool(name), {"oneOf": [other, tool(name | change)]}) == []) == fits
