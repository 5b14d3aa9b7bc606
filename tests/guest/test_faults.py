"""The faults that stage what a real guest does only sometimes."""

import contextlib

import pytest
from macrig import ClassicFile
from support.bare_guest import refused
from support.guest_projects import build, project, stage, text


@pytest.fixture
def faulty(native):
    with contextlib.ExitStack() as running:

        def start(fault):
            guest = running.enter_context(native(fault=fault))
            return guest, guest.answer()

        yield start


def test_fork_scribble_changes_only_the_systems_bytes_of_a_resource_fork(faulty):
    _, host = faulty("fork-scribble")
    host.put("Forked", ClassicFile(bytes(300), bytes(300)))
    host.put("Short", ClassicFile(b"", bytes(50)))
    landed = host.get("Forked")
    assert [at for at, byte in enumerate(landed.resource + landed.data) if byte] == [*range(48, 126)]


def test_mirror_off_arms_nothing_though_the_extension_is_active(faulty):
    guest, host = faulty("mirror-off")
    host.command("front", target="Finder")
    host.scene()
    guest.sleep(1)
    mirror = host.command("mirror")
    assert (mirror["extension"]["lifecycle"], mirror["policy"]["enabled"]) == ("active", False)
    assert host.scene()["apps"][0]["error"] == "now_no_plane"


def test_a_busy_finder_loses_the_front_and_two_acts(faulty):
    guest, host = faulty("busy-finder")
    host.command("front", target="Finder")
    assert not host.processes()["Finder"]["front"]
    for code in ("act-timeout", "act-not-taken"):
        with refused(code):
            host.shut_down()
    host.shut_down()
    guest.wait(lambda: guest.off, 1)


def test_a_busy_lane_refuses_every_other_scene(faulty):
    _, host = faulty("busy-lane")
    for _ in range(2):
        with refused(None):
            host.scene()
        assert host.scene()["version"] == 2


def test_a_long_banner_pushes_the_error_out_of_the_transcript_row(faulty):
    _, host = faulty("long-banner")
    host.show_projects()
    candidate = stage(host, project(host, {"A": text("a")}, ["compile|Gone|Build/A"]))
    assert "Error" not in build(host, candidate)["Transcript"]
    assert b'no file "Gone"' in host.get(f"Projects:.NOW Candidates:{candidate}:Build:NOW Build.log").data
