"""Writing the files to install into a cached layer above a machine's disks, before it boots."""

import functools
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from macrig import __version__
from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.base.opened_files import unwatched
from macrig.cache.digests import file_digest
from macrig.cache.store import Cache, Entry
from macrig.classic.files import MacFile
from macrig.disk.files import OpenVolume, open_volumes
from macrig.disk.layer import DiskEditor, edit_image
from macrig.profiles.profile import Profile
from macrig.profiles.settings import Wire
from macrig.rig.disks.bases import Base, measure, require_clean
from macrig.rig.disks.install import Parcel, destination, read_parcels
from macrig.rig.disks.overlays import Disks
from macrig.rig.mac import Setup
from macrig.userfiles.putting import put_files, require_system_folder

_PATIENCE_SECONDS = 600


def add_installed_layer(disks: Disks, setup: Setup) -> None:
    """Record what the profile installs, and put a layer that holds it on top of each base that gets a file."""
    profile, cache = setup.profile, setup.launch.cache
    with setup.stages.stage("install"):
        installs, own = profile.settings.install, profile.own_installs
        with unwatched():
            builds = read_parcels(profile.changed(install=installs[: len(installs) - len(own)]))
        its_own = read_parcels(profile.changed(install=own))
        parcels = [*builds, *its_own]
        disks.installed = [parcel.facts for parcel in parcels]
        marked = [{**facts, "own": True} for facts in disks.installed[len(builds) :]]
        setup.events.record("identity", facts={"installed": [*disks.installed[: len(builds)], *marked]})
        with unwatched():
            entry = _obtain_layers(disks, parcels, profile, cache)
            setup.holds.callback(entry.release)
            disks.assumed_share = (entry.manifest or {}).get("share")
            disks.bases = [
                _with_layer(base, _layer(entry, number), cache) for number, base in enumerate(disks.bases)
            ]


def _layer(entry: Entry, number: int) -> Path:
    return entry.path / f"layer-{number}.qcow2"


def _with_layer(base: Base, layer: Path, cache: Cache) -> Base:
    if not layer.exists():
        return base
    chain, digests, signatures = measure(layer, cache)
    return replace(base, chain=chain, digests=digests, signatures=signatures)


def _obtain_layers(disks: Disks, parcels: list[Parcel], profile: Profile, cache: Cache) -> Entry:
    bases, wire = disks.bases, profile.settings.wire
    facts = {
        "macrig": __version__,
        # A layer names its base by path.
        "disks": [None if base.cdrom else [str(base.path), base.digests] for base in bases],
        "installed": disks.installed,
        "destinations": [install.to for install in profile.settings.install],
        "share": wire and [wire.share],
    }
    key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]

    def digests(entry: Entry) -> dict[str, str]:
        return {path.name: file_digest(path, cache) for path in entry.path.glob("layer-*")}

    def is_sound(entry: Entry) -> bool:
        return digests(entry) == (entry.manifest or {}).get("files")

    def make(entry: Entry) -> dict[str, Any]:
        require_clean(bases, deep=profile.settings.gate.deep)
        try:
            share = _write_layers(bases, parcels, profile, functools.partial(_layer, entry))
        except InputError as error:
            raise GuestError(
                f'cannot install on the image "{profile.name}": {error}', category=Category.INSTALL_REFUSED
            ) from None
        for base in bases:
            if not base.unchanged:
                raise GuestError(
                    f"{base.path} changed while files were being installed. Stop whatever is writing to it.",
                    category=Category.BASE_CHANGED,
                )
        return {"files": digests(entry), "share": share}

    return cache.obtain("layers", key, is_sound, make, _PATIENCE_SECONDS)


class _Volume(NamedTuple):
    disk: int
    """The index of its base."""
    name: str


class _Layout(NamedTuple):
    """Where the paths of an install lead on a machine's disks."""

    home: _Volume
    folder: str
    """The folder of `home` at which a path starts. Unless NOW shares another folder, it is the top, and empty."""
    by_name: dict[str, _Volume]
    """The volumes with which a path may begin instead, by their names in lower case."""

    def volume_of(self, path: str) -> _Volume | None:
        first, colon, _ = path.partition(":")
        return self.by_name.get(first.lower()) if colon else None

    def locate(self, path: str) -> tuple[_Volume, str]:
        """Return the volume that `path` leads to, and the path from that volume's top."""
        if volume := self.volume_of(path):
            return volume, path.partition(":")[2]
        return self.home, f"{self.folder}:{path}" if self.folder else path


def _read_layout(bases: list[Base], wire: Wire | None) -> _Layout:
    name, _, folder = (wire.share if wire else "").strip(":").partition(":")
    with ExitStack() as stack:
        volumes: dict[_Volume, OpenVolume] = {}
        for number, base in enumerate(bases):
            opened = [] if base.cdrom else stack.enter_context(open_volumes(base.path, blank=[]))
            # The startup volume comes first: it is the one on the first disk that has a System Folder.
            for volume in sorted(opened, key=lambda volume: not volume.header.blessed_id):
                volumes.setdefault(_Volume(number, volume.name), volume)
        if not volumes:
            raise InputError("it has no disk that can be written to. Attach the files instead.")
        home = next((place for place in volumes if not name or volumes[place].is_called(name)), None)
        if home is None or not ((top := volumes[home].find(folder)) and top.is_folder):
            raise InputError(
                f"wire.share is {name}:{folder}, and its disks have no such folder. "
                'Give the full path of the folder that NOW shares, such as "Macintosh HD:Shared".'
            )
        # NOW reaches no other volume, and a folder goes before another volume of the same name.
        others = [] if wire else [place for place in volumes if not volumes[home].find(place.name)]
    return _Layout(home, folder, {place.name.lower(): place for place in (*reversed(others), home)})


def _write_layers(
    bases: list[Base], parcels: list[Parcel], profile: Profile, layer: Callable[[int], Path]
) -> str | None:
    """Write a layer for each base that gets a file. Return the full path of NOW's share, if a path started there."""
    layout = _read_layout(bases, profile.settings.wire)
    with ExitStack() as stack:

        @functools.cache
        def disk(number: int) -> DiskEditor:
            return stack.enter_context(edit_image(bases[number].path, layer(number)))

        for install, its_parcels in groupby(parcels, lambda parcel: parcel.install):
            place, to = layout.locate(destination(install))
            require_system_folder(disk(place.disk).volume(place.name), to)
            contents = defaultdict[_Volume, tuple[dict[str, MacFile], list[str]]](lambda: ({}, []))
            for parcel in its_parcels:
                place, path = layout.locate(parcel.path)
                contents[place][0][path] = parcel.file
                for place, path in map(layout.locate, parcel.empty_folders):
                    contents[place][1].append(path)
            for place, (files, folders) in contents.items():
                put_files(disk(place.disk).volume(place.name), files, folders)
    if profile.settings.wire and not all(layout.volume_of(parcel.path) for parcel in parcels):
        return f"{layout.home.name}:{layout.folder}".removesuffix(":")
    return None
