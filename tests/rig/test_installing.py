"""The layer that holds what is installed, made without a machine."""

import os
import signal
import subprocess
import sys
import tracemalloc
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from macrig import GuestError
from macrig.cache.gc import collect
from macrig.cache.store import Cache
from macrig.classic import macbinary
from macrig.classic.files import MacFile
from macrig.disk.files import open_volumes
from macrig.profiles.profile import load_profile
from macrig.profiles.settings import Install
from macrig.rig import installing
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.overlays import Disks
from macrig.rig.stages import Stages
from macrig.userfiles.packing import pack_folder
from support.forms import folder_of

NOW, PLAIN = "[wire]", 'worker.probe = "still"\nshutdown.route = "test"'
SHARED = '[wire]\nshare = "Boot:Shared:"'


@pytest.fixture
def project(tmp_path):
    """Two disks, `Boot` and `Data`, and the file `App`."""
    folder_of(tmp_path, {"Boot/Shared/Old": b"old", "Data/Other": b"other", "App": b"tonight"})
    for name in ("Boot", "Data"):
        pack_folder(tmp_path / name, tmp_path / f"{name}.img")
    return tmp_path


def install(project, to, text=PLAIN, file="App"):
    listed = 'disks = [{ file = "Boot.img" }, { file = "Data.img" }]'
    (project / "it.toml").write_text(f"format = 1\n{listed}\n{text}")
    profile = load_profile("it.toml", project).installing([Install(file, to)])
    events, cache = SimpleNamespace(record=lambda *_, **__: None), Cache(project / "cache")
    with ExitStack() as holds:
        disks = Disks(find_bases(profile, cache, holds), project, {}, deep=False)
        stages, launch = Stages(events.record, lambda _: None), SimpleNamespace(cache=cache)
        setup = SimpleNamespace(profile=profile, launch=launch, events=events, stages=stages, holds=holds)
        installing.add_installed_layer(disks, setup)
    return disks


def places_of_app(disks):
    found = []
    for base in disks.bases:
        with open_volumes(base.path) as [volume]:
            found += [f"{volume.name}:{item.path}" for item in volume.walk() if item.name == "App"]
    return found


def layers(project):
    return list((project / "cache/v1/layers").iterdir())


def test_a_path_starts_at_the_share_or_at_a_volume(project):
    # They share a cache, so each also shows that it does not get another's layer.
    for text, to, place, share in [
        (PLAIN, "New:", "Boot:New:App", None),
        (PLAIN, "boot:New:", "Boot:New:App", None),
        (PLAIN, "Data:New:", "Data:New:App", None),
        (NOW, "New:", "Boot:New:App", "Boot"),
        (NOW, "GUEST:Boot:", "Boot:App", None),
        (NOW, "Data:New:", "Boot:Data:New:App", "Boot"),
        (SHARED, "New:", "Boot:Shared:New:App", "Boot:Shared"),
        (SHARED, "Boot:New:", "Boot:New:App", None),
        ('[wire]\nshare = "data"', ":", "Data:App", "Data"),
    ]:
        disks = install(project, to, text)
        assert (places_of_app(disks), disks.assumed_share) == ([place], share), (text, to)


def test_a_folder_goes_before_a_volume_of_the_same_name(project):
    folder_of(project, {"Boot/Data/App": b"old"})
    (project / "Boot.img").unlink()
    pack_folder(project / "Boot", project / "Boot.img")
    assert places_of_app(install(project, "Data:")) == ["Boot:Data:App"]


def test_a_layer_is_kept_until_the_file_the_base_or_the_layer_changes(project):
    before = (project / "Boot.img").read_bytes()
    made = [install(project, ":").bases[0].path]
    assert [base.path for base in install(project, ":").bases] == [made[0], project / "Data.img"]
    assert (project / "Boot.img").read_bytes() == before
    for changed in (project / "App", project / "Boot.img", None):
        with (changed or made[-1]).open("ab") as file:
            file.write(bytes(512))
        made.append(install(project, ":").bases[0].path)
    assert len(set(made)) == 4


def spoil_header(project, offset, value):
    image = bytearray((project / "Boot.img").read_bytes())
    at = image.index(b"BD", 1024) + offset
    image[at : at + len(value)] = value
    (project / "Boot.img").write_bytes(image)


@pytest.mark.parametrize(
    ("spoil", "text", "category", "words"),
    [
        (lambda project: spoil_header(project, 10, bytes(2)), PLAIN, "base-dirty", "Shut Down"),
        (lambda project: spoil_header(project, 84, b"\0\0\0\x63"), PLAIN, "install-refused", "damaged"),
        (lambda project: (project / "App").write_bytes(b"x" * 2**21), PLAIN, "install-refused", "KB more"),
        (lambda project: None, '[wire]\nshare = "Boot:Shard"', "install-refused", "no such folder"),
        (lambda project: None, '[wire]\nshare = "Shared"', "install-refused", "no such folder"),
    ],
    ids=["dirty", "damaged", "full", "share-folder", "share-volume"],
)
def test_a_volume_that_cannot_take_the_files_is_refused_with_the_cause(project, spoil, text, category, words):
    spoil(project)
    with pytest.raises(GuestError, match=words) as refusal:
        install(project, ":", text)
    assert (refusal.value.category, layers(project)) == (category, [])


def test_no_layer_is_kept_of_a_base_that_changed_meanwhile(project, monkeypatch):
    monkeypatch.setattr(
        installing, "require_system_folder", lambda *_: os.utime(project / "Boot.img", (0, 0))
    )
    with pytest.raises(GuestError, match="changed while"):
        install(project, ":")
    assert layers(project) == []


KILLED = """
import os, pathlib, runpy, signal, sys
from macrig.disk import layer
write = layer._write
layer._write = lambda made, writes: (write(made, writes[:1]), os.kill(os.getpid(), signal.SIGKILL))
runpy.run_path(sys.argv[1])["install"](pathlib.Path(sys.argv[2]), ":")
"""


def test_what_a_kill_leaves_is_never_used_and_is_tidied_away(project):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", KILLED, __file__, project], env=environment)
    assert killed.returncode == -signal.SIGKILL
    [left] = layers(project)
    assert any(left.iterdir()) and not any(left.glob("layer-*"))
    disks = install(project, ":")
    assert places_of_app(disks) == ["Boot:App"]
    collect(Cache(project / "cache"), 2**30, 30)
    assert layers(project) == [disks.bases[0].path.parent] != [left]


def test_a_large_file_is_in_memory_once(project):
    size = 20 << 20
    (project / "Big.bin").write_bytes(macbinary.encode("App", MacFile(b"x" * size, b"resources")))
    (project / "Boot.img").unlink()
    pack_folder(project / "Boot", project / "Boot.img", free=size + 2**20)
    tracemalloc.start()
    try:
        disks = install(project, ":", file="Big.bin")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert places_of_app(disks) == ["Boot:App"]
    assert peak < 1.5 * size
