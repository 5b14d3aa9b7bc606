"""The three longer development loops."""

import struct

import pytest

from macrig import VM, BuildFailed, ClassicFile, Now
from macrig.rungs.guest_home import GuestHome
from macrig.rungs.steps import HELLO, refused, verify


def resource_fork(text: bytes) -> bytes:
    """A well-formed fork with one `STR ` resource, since the Resource Manager may open it."""
    data = struct.pack(">IB", len(text) + 1, len(text)) + text
    lists = struct.pack(">HHH4sHH", 28, 50, 0, b"STR ", 0, 10) + struct.pack(">hhI4x", 128, -1, 0)
    header = struct.pack(">4I", 256, 256 + len(data), len(data), 24 + len(lists))
    return header.ljust(256, b"\0") + data + header + bytes(8) + lists


@pytest.mark.macrig(name="forks")
def test_forks(vm: VM, now: Now) -> None:
    sources = now.sample("hello")
    project = now.create_project("Forks", sources)
    fork = resource_fork(vm.random.randbytes(200))
    project.edit({sources.main: ClassicFile(project.read(sources.main).data, fork, "TEXT", "R*ch", flags=0)})

    edited = sources.replacing(HELLO, "Both forks arrived")
    project.edit({**edited, sources.main: f"{edited[sources.main]!s}\n"})
    kept = project.read(sources.main)
    assert (kept.resource, kept.type, kept.creator, kept.flags) == (fork, "TEXT", "R*ch", 0)

    # The guest works out the digest from its own disk at sealing and again at the build. It covers both forks.
    candidate = project.stage()
    product = candidate.build()
    assert (candidate.digest, candidate.project_digest) == (product.receipt.source_digest, project.digest)
    verify(product, "Both forks arrived")
    staged = now.files.stat(f"{now.projects_folder}:.NOW Candidates:{candidate.id}:{sources.main}")
    assert staged and (staged["resourceBytes"], staged["fileType"], staged["creator"]) == (
        len(fork),
        "TEXT",
        "R*ch",
    )
    candidate.discard()


@pytest.mark.macrig(name="repair")
def test_repair(now: Now) -> None:
    sources = now.sample("repair")
    assert len(sources) == 6
    project = now.create_project("Repair", sources)
    project.edit({sources.main: f"this is not valid source;\n{sources[sources.main]!s}"}, "Break it")
    broken = project.stage()
    with pytest.raises(BuildFailed) as failure:
        broken.build()
    assert failure.value.state == "failed"
    assert sources.main in failure.value.transcript
    broken.discard()

    project.edit({sources.main: sources[sources.main]}, "Repair it")
    cancelled = project.stage()
    job = cancelled.start_build()
    job.wait_until_running()
    job.cancel()

    restaged = project.stage()
    assert restaged.id != cancelled.id
    verify(restaged.build(), "Repaired and rebuilt")
    restaged.discard()
    cancelled.discard()


@pytest.mark.macrig(name="guest-home")
def test_guest_home(now: Now) -> None:
    home = GuestHome(now)
    project, main = home.project, home.original.main
    assert project.revision == 1

    second, candidate = home.stage_saying("The second revision")
    verify(candidate.build(), "The second revision")
    assert project.revision == 1
    candidate.promote()
    assert project.revision == 2

    _, candidate = home.stage_saying("The third")
    product = candidate.build()
    home.replace_main_on_guest(f"{second[main]!s}\n\n")
    with refused("guest-diverged"):
        candidate.promote()
    assert project.guest_state == "divergent"

    home.replace_main_on_guest(str(second[main]))
    verify(product, "The third")
    candidate.promote()
    assert (project.revision, project.guest_state) == (3, "verified")
