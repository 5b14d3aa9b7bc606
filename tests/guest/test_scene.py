"""Arming, menus and processes. What the stand-in has too is in tests/now/wire/test_guests.py."""

import pytest
from macrig.now.wire.backend import menu_arguments, snapshot_from
from macrig.now.wire.scene import Scene
from macrig.ui.cleanup import shut_down_choice
from support.bare_guest import refused

EXTENSION = "System Folder:Extensions:NOW Extension"
SHUT_DOWN = {"menu": 260, "item": 8, "titleLeft": 218, "serialHi": 0, "serialLo": 29229057}


def finder_error(host):
    return host.scene()["apps"][0].get("error")


def lifecycle(host):
    return host.command("mirror")["extension"]["lifecycle"]


@pytest.fixture
def armed(guest, host):
    host.command("front", target="Finder")
    host.scene()
    guest.sleep(0.1)
    return host


def test_the_first_scene_only_arms_the_extension(guest, host):
    host.command("front", target="Finder")
    guest.sleep(5)
    assert "now_no_plane" in Scene.parse(host.scene()).incomplete
    assert "menubar" not in host.scene()
    guest.sleep(0.1)
    assert menu_arguments(shut_down_choice(snapshot_from(Scene.parse(host.scene())))) == SHUT_DOWN


def test_any_request_keeps_it_armed_but_a_pong_does_not(guest, armed):
    for _ in range(2):
        guest.sleep(9)
        armed.processes()
    assert finder_error(armed) is None
    for _ in range(2):
        guest.sleep(5)
        armed.send({"type": "pong", "id": 1})
    assert finder_error(armed) == "now_no_plane"


def test_a_new_process_is_not_seen_at_once(guest, armed):
    armed.command("launch", target="Macintosh HD:Applications:CodeKitten")
    assert armed.scene()["apps"][-1]["error"] == "ax_oracle_not_found"
    guest.sleep(0.1)
    assert armed.scene()["menubar"]["app"] == "CodeKitten"


def test_an_act_needs_an_armed_scene(host):
    host.command("front", target="Finder")
    with refused("act-no-anchor"):
        host.command("menuact", **SHUT_DOWN)


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("bad-request", {"serialLo": None}),
        ("bad-request", {"item": "8"}),
        ("menu-item-disabled", {"item": 6}),
        ("menu-item-separator", {"item": 5}),
    ],
)
def test_menu_acts_that_are_refused(armed, code, change):
    with refused(code):
        armed.command("menuact", **SHUT_DOWN | change)


def test_the_finder_must_be_in_front_to_shut_down(armed):
    armed.command("activate", serialHi=0, serialLo=armed.processes()["New Old World"]["psnLow"])
    with refused("act-not-taken"):
        armed.command("menuact", **SHUT_DOWN)


def test_shut_down_says_bye_and_unmounts(guest, armed):
    armed.command("menuact", **SHUT_DOWN)
    assert armed.reply() == {"type": "bye", "code": "shutting-down"}
    guest.wait(lambda: guest.off, 1)
    assert guest.log[-1] == "unmounted Macintosh HD"


def test_without_the_extension_nothing_is_seen_until_a_restart(native, make_disk, host):
    with native(make_disk({EXTENSION: None})) as guest:
        bare = guest.answer()
        assert (lifecycle(bare), "extensionBuild" in bare.hello) == ("absent", False)
        bare.put(EXTENSION, host.get(EXTENSION))
        bare.scene()
        guest.sleep(5)
        assert (lifecycle(bare), finder_error(bare), len(guest.dials)) == ("needs-restart", "now_no_plane", 0)
        with refused("act-plane-absent"):
            bare.command("menuact", **SHUT_DOWN)


def test_quitting(host):
    host.command("launch", target='"codekitten"')
    processes = host.processes()
    with refused("quit-refused"):
        host.command("quit", target="New Old World")
    host.ask("process.quit", psnHigh=0, psnLow=processes["CodeKitten"]["psnLow"])
    assert host.command("quit", target="CodeKitten")["Outcome"] == "not-running"
    host.command("launch", target="CodeKitten")
    assert host.command("quit", target='"CodeKitten"')["Outcome"] == "gone"
    assert list(host.processes()) == ["Finder", "New Old World"]


@pytest.mark.parametrize("args", [{"char": "13"}, {"named": "f99"}])
def test_a_key_needs_a_bare_number_or_a_known_name(host, args):
    with refused("bad-request"):
        host.command("key", **args)
