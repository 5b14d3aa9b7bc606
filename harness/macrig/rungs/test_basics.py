"""The first two rungs: is the machine fit to test on, and does one whole loop work?"""

import pytest

from macrig import VM, Now
from macrig.rungs.steps import HELLO, verify

pytest_plugins = ["macrig.rungs.fitting"]


@pytest.mark.macrig(name="preflight", cold=True)
def test_preflight(vm: VM, now: Now) -> None:
    """Check the Extension, toolchain and Projects folder. The fixtures have checked the worker and the host."""
    extension = now.extension
    assert extension == "active", f"the NOW Extension is {extension}, and dialogs and Shut Down need it"
    if not now.toolchain:
        return

    rows = now.call("now_development_environment")["completed"]["groups"][0]["rows"]
    environment = {row["label"]: row["value"] for row in rows}
    assert f"{environment['Toolchain']}@{environment['Version']}" == now.toolchain
    assert now.files.stat(now.projects_folder), (
        f"the guest's share has no {now.projects_folder}. Set wire.projects."
    )


@pytest.mark.macrig(name="preflight", cold=True)
def test_preflight_without_now(vm: VM) -> None:
    """Shut down with clean disks. The fixture has booted the guest and seen it pass its probe."""
    vm.shut_down()


@pytest.mark.macrig(name="simple")
def test_simple(vm: VM, now: Now) -> None:
    sources = now.sample("hello")
    project = now.create_project("Hello", sources)
    created = project.revision

    # Only a build of this very revision can show this text.
    greeting = f"{HELLO}, number {vm.random.randrange(1000, 10000)}"
    project.edit(sources.replacing(HELLO, greeting), "Number the greeting")
    assert project.revision == created + 1

    candidate = project.stage()
    verify(candidate.build(), greeting)
    candidate.discard()
    assert not candidate.is_on_guest
