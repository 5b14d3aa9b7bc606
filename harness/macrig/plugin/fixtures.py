"""The `vm` and `now` fixtures, and telling which tests get them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from macrig.now.api import Now
    from macrig.rig.vm import VM

OPEN_MACHINE: pytest.StashKey[Callable[[], AbstractContextManager[VM]]] = pytest.StashKey()
"""Opens the test's machine. It is in the item's stash while the test runs."""


def uses(item: pytest.Item, fixture: str) -> bool:
    """Whether the test gets our fixture, and not one of the project's own with the same name."""
    info: Any = getattr(item, "_fixtureinfo", None)
    for definition in reversed(info.name2fixturedefs.get(fixture, ()) if info else ()):
        if definition.func.__module__ == __name__:
            return True
        if fixture not in definition.argnames:
            break
    return False


def is_rung(item: pytest.Item) -> bool:
    return uses(item, "vm") or item.get_closest_marker("macrig") is not None


@pytest.fixture
def vm(request: pytest.FixtureRequest) -> Iterator[VM]:
    """A private, booted machine (a `macrig.VM`). The test passes only if the disks are clean after shutdown."""
    if OPEN_MACHINE not in request.node.stash:
        message = "A test that asks for vm or now through getfixturevalue needs the mark @pytest.mark.macrig."
        pytest.fail(message, pytrace=False)
    with request.node.stash[OPEN_MACHINE]() as machine:
        yield machine


@pytest.fixture
def now(vm: VM) -> Now:
    """The guest's NOW (New Old World) interface, a `macrig.Now`, through a private host. The same as `vm.now`."""
    return vm.now
