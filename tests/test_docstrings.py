"""Everything that a user can reach from `macrig` has a docstring for their editor to show."""

import functools
import inspect
import re
import sys
import typing

import macrig
from macrig.plugin import fixtures

# Some annotations name these without importing them, so that a run loads only what it uses.
LAZY = {name: getattr(macrig, name) for name in macrig.__all__}


def members(cls):
    """Yield the name and function of each public method and property that macrig gives a class."""
    for owner in filter(is_ours, cls.__mro__):
        for name, member in vars(owner).items():
            if isinstance(member, property):
                member = member.fget
            elif isinstance(member, functools.cached_property):
                member = member.func
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member) and not name.startswith("_"):
                yield f"{owner.__name__}.{name}", inspect.unwrap(member)


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("macrig.")


def returned_classes(function):
    """Return macrig's classes that a function's return annotation names, as in `list[Window] | None`."""
    annotation = function.__annotations__.get("return")
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    names = LAZY | vars(sys.modules[function.__module__])
    found = (names.get(word) for word in re.findall(r"\w+", text))
    return [each for each in found if inspect.isclass(each) and not typing.get_origin(each) and is_ours(each)]


def public_surface():
    """Return the exported names and the fixtures, their members, and all that those return."""
    waiting = [(name, getattr(macrig, name)) for name in macrig.__all__]
    waiting += [(f"the fixture {name}", getattr(fixtures, name)) for name in ("vm", "now")]
    surface = {}
    while waiting:
        name, thing = waiting.pop()
        if (thing := inspect.unwrap(thing)) not in surface:
            surface[thing] = name
            if inspect.isclass(thing):
                waiting += members(thing)
            elif inspect.isfunction(thing):
                waiting += [(cls.__name__, cls) for cls in returned_classes(thing)]
    return surface


def test_every_public_class_and_member_has_a_docstring():
    surface = public_surface()
    assert {"VM.screen", "Mouse.click", "Box.center", "ReleasedDisks.read"} <= set(surface.values())
    # A dataclass or named tuple without a docstring is given its signature as one.
    bare = [name for thing, name in surface.items() if (thing.__doc__ or f"{name}(").startswith(f"{name}(")]
    assert sorted(bare) == []
