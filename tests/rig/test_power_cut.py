"""`vm.cut_power()`, and the boot that follows it."""

import contextlib
import json
import os
import signal

import macrig
import pytest
from macrig.cache.digests import signature
from macrig.cache.store import Cache
from macrig.disk.chain import image_chain
from macrig.disk.check import ImageCheck
from macrig.disk.volumes import Volume
from macrig.evidence.events import EventLog
from macrig.machine.startup_alert import shows_startup_alert
from macrig.rig.disks.bases import Base
from macrig.rig.disks.cut_disks import CutDisks
from macrig.rig.disks.disk_check import judge_cut
from macrig.rig.disks.overlays import Disks
from PIL import Image, ImageDraw
from support.disks import plus_volume, tool, write
from support.linux import PROFILE, run
from support.processes import until


def lives(user):
    receipt = json.loads((user.out / user.result.rung["folder"] / "receipt.json").read_text())
    return [(life["ending"], life["cleanup"]["verdict"]) for life in receipt["lives"]]


def test_a_restart_gets_through_the_disk_check_and_ends_clean(user):
    with user.open_vm() as vm:
        disks = vm.cut_power()
        with pytest.raises(macrig.RigError, match="the test has cut the power"):
            vm.qmp.execute("query-status")
        with pytest.raises(macrig.InputError, match="no power to cut"):
            vm.cut_power()
        vm.restart()
        vm.now.files.put("Later", "")
        assert vm.shut_down().exists("Macintosh HD:Later")
        assert (disks.exists("Macintosh HD:Applications"), disks.exists("Macintosh HD:Later")) == (
            True,
            False,
        )
    assert lives(user) == [("power-cut", "cut"), ("powered-off", "clean")]
    assert len(user.result.events("disk-check-answered")) == 1
    assert "had a power cut" in (user.out / "summary.md").read_text()


def test_a_test_may_end_with_a_cut(user):
    with user.open_vm() as vm:
        vm.cut_power()
        assert isinstance(vm.shut_down(), CutDisks)
    assert (user.result.rung["outcome"], user.result.rung["cleanup"]) == ("passed", "cut")
    assert user.result.events("step")[0]["action"] == "VM.cut_power"


@pytest.mark.parametrize(
    ("how", "cause"), [("reset-all\r", "guest-reset"), ("power-off\r", "powered-off"), (None, "qemu-killed")]
)
def test_a_cut_does_not_excuse_an_earlier_stop(user, how, cause):
    with pytest.raises(macrig.MacrigError), user.open_vm("firmware") as vm:
        vm.serial.send(how) if how else os.kill(vm.pid, signal.SIGKILL)
        vm._machine().qemu.wait_for_exit(60)
        with pytest.raises(macrig.MacrigError):
            vm.cut_power()
    assert (user.result.rung["outcome"], user.result.cause[1]) == ("failed", cause)
    assert user.result.events("power-cut") == []


def test_a_crash_that_went_unnoticed_is_raised_before_the_cut(vm, now):
    now.launch("Applications:Notes").menu("Debug", "Crash on Quit")
    now.command("quit", target="Notes")
    assert until(lambda: "Notes" not in str(now.call("now_list_processes")["snapshot"]["processes"]))
    with pytest.raises(macrig.Crashed, match="type 1"):
        vm.cut_power()


MOUNTED, DAMAGED = Volume("One", "hfs", "dirty"), Volume("Two", "hfs", "damaged", "its catalog is missing")


@pytest.mark.parametrize(
    ("checks", "cleanup", "passes"),
    [
        ([ImageCheck((MOUNTED,))], "cut", True),
        ([ImageCheck((MOUNTED, DAMAGED))], "damaged", False),
        ([ImageCheck((MOUNTED,)), ImageCheck(problems=("the base image changed",))], "unknown", False),
    ],
)
def test_a_cut_excuses_only_a_mounted_volume(checks, cleanup, passes):
    result = judge_cut(checks)
    assert (result.cleanup, result.category is None) == (cleanup, passes)


def test_after_a_cut_being_marked_clean_is_not_enough(tmp_path):
    base = write(tmp_path / "base.img", plus_volume())
    disks = Disks(
        [Base("base", image_chain(base), ["0"], [signature(base)], cdrom=False)], tmp_path, {}, deep=False
    )
    disks.lay_over_bases()
    with contextlib.closing(EventLog(tmp_path / "evidence")) as events:
        disks.gate(events, cache := Cache(tmp_path / "cache"), powered_off=False, was_cut=True)
        tool("qemu-io", "-c", "write -P 9 1056 4", disks.overlays[0])  # The header's count of files.
        with pytest.raises(macrig.GateError, match=r"(?s)is damaged.*followed a power cut"):
            disks.gate(events, cache, powered_off=True)


def screen(panel, *, titles=False):
    draw = ImageDraw.Draw(image := Image.new("RGB", (640, 480), "#63639c"))
    draw.rectangle((0, 0, 640, 19), "#dddddd")
    if titles:
        draw.text((40, 4), "Fichier  Édition", "#888888")
    draw.rectangle(panel, "#dddddd", "black")
    draw.text((panel[0] + 20, panel[1] + 20), "Der Computer wurde nicht korrekt ausgeschaltet.", "black")
    return image


def test_only_a_panel_in_the_middle_with_no_menus_is_the_alert():
    assert shows_startup_alert(screen((140, 100, 500, 220)))
    assert not shows_startup_alert(screen((140, 100, 500, 220), titles=True))
    assert not shows_startup_alert(screen((20, 100, 380, 220)))
    assert not shows_startup_alert(Image.new("RGB", (640, 480), "white"))


@pytest.mark.long
def test_the_alert_is_left_alone_in_a_boot_that_follows_no_cut(user):
    """The fault shows the alert at every boot, so the probe is one that passes before it."""
    settings = (
        'machine.prom_env.macrig-fault = "boot-alert"\nworker = { probe = "still", still_seconds = 0.5 }'
    )
    user.profile("alert", f'{settings}\nshutdown.route = "test"\n[[disks]]\nbuiltin = "reference"', "plain")
    with user.open_vm("alert") as vm:
        vm.serial.expect("boot alert: waiting")
        assert "desktop ready" not in vm.serial.text
        vm.cut_power()
        vm.restart()
        assert "desktop ready" in vm.serial.text
        vm.cut_power()


@pytest.mark.long
def test_on_linux_a_cut_keeps_what_was_written_and_loses_what_was_cached(user, linux_images, each_qemu):
    with user.open_vm(PROFILE) as vm:
        point = vm.checkpoint()
        run(vm, "write /hd/Kept yes")
        run(vm, "sync")
        run(vm, "write /hd/Lost no")
        disks = vm.cut_power()
        vm.rewind(point)
        assert (disks.read("Linux HD:Kept").data, disks.exists("Linux HD:Lost")) == (b"yes", False)
    assert lives(user) == [("power-cut", "cut"), ("powered-off", "clean")]


@pytest.mark.long
def test_a_guest_that_does_not_repair_its_disk_fails(user, linux_images):
    """Linux has no disk check of its own for HFS, and leaves the volume as it found it."""
    with pytest.raises(macrig.GateError, match="followed a power cut"), user.open_vm(PROFILE) as vm:
        run(vm, "sync")
        vm.cut_power()
        vm.restart()
    assert lives(user) == [("power-cut", "cut"), ("powered-off", "dirty")]
    assert user.result.events("disk-check-answered") == []
