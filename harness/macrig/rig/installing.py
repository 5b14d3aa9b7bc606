"""Adding a layer with the installed files to a machine's disks."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from macrig.base.opened_files import unwatched
from macrig.evidence.events import EventLog
from macrig.profiles.settings import Expect
from macrig.rig.disks.install import Parcel, deliver, read_parcels, restore_finder_flags
from macrig.rig.disks.overlays import Disks
from macrig.rig.install_layer import layered_bases
from macrig.rig.launch import Launch
from macrig.rig.mac import Setup


def add_installed_layer(disks: Disks, setup: Setup) -> None:
    with setup.stages.stage("install"):
        installs, own = setup.profile.settings.install, setup.profile.own_installs
        with unwatched():
            builds = read_parcels(setup.profile.changed(install=installs[: len(installs) - len(own)]))
        its_own = read_parcels(setup.profile.changed(install=own))
        disks.installed = [parcel.facts for parcel in (*builds, *its_own)]
        listed = [
            *(parcel.facts for parcel in builds),
            *({**parcel.facts, "own": True} for parcel in its_own),
        ]
        setup.events.record("identity", facts={"installed": listed})
        install = partial(_installing, [*builds, *its_own], setup)
        disks.bases = layered_bases(disks.bases, disks.installed, install, setup)


@contextlib.contextmanager
def _installing(parcels: list[Parcel], setup: Setup) -> Iterator[list[Path]]:
    """Install on a separate machine with its own events, so that its disk check is never taken for the test's."""

    async def over_the_wire() -> None:
        with contextlib.closing(await rig.mac.switchboard.take_over()) as link:
            await deliver(link, parcels)

    plain = setup.profile.changed(install=(), expect=Expect())
    launch = Launch(
        setup.launch.cache, setup.launch.hosts, "to install files", on_stage=setup.launch.on_stage
    )
    events = EventLog(setup.events.folder / "install")
    with contextlib.closing(events), (rig := setup.new_rig(plain, events, launch)) as vm:
        with rig.stages.stage("install"):
            rig.mac.machine.qemu.wait(over_the_wire())
        overlays = vm.shut_down().images
        with rig.stages.stage("install"):
            restore_finder_flags(parcels, overlays)
        yield overlays
