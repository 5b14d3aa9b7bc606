"""Booting, faults, saved states and shutting down, in QEMU."""

import hashlib
import json
import subprocess
import sys

import pytest
from macrig import ClassicFile
from macrig.disk.check import check_image
from macrig.disk.reference import guest_programs, reference_files
from macrig.now.formats.digests import tree_digest
from support.guest_projects import build, copied_project, dialog_items, press_ok, sample, stage, text
from support.native_guest import ROOT


def unmounted(disk):
    with disk.open("rb") as image:
        start = image.read(2**20)
    master = next(at for at in range(0, len(start), 512) if start[at : at + 2] == b"BD")
    return bool(start[master + 10] & 1)


def shut_down(guest, host):
    host.shut_down()
    guest.wait_for_exit()


def test_it_says_what_it_is(booted):
    guest, host = booted
    policy = reference_files()["System Folder:Preferences:worker.session"].data
    assert "macrig reference guest" in guest.log.split("guest: ")[1]
    assert host.hello["machine"]["model"] == "macrig reference guest"
    for _ in range(3):
        worker = guest.ask_worker("hello")["result"]
        assert (worker["machineId"], worker["policyDigest"]) == (
            "macrig-reference",
            hashlib.sha256(policy).hexdigest(),
        )
    assert guest.ask_worker("stat")["ok"] is False


def test_a_large_file_goes_both_ways(booted):
    file = ClassicFile(bytes(range(251)) * 8000, bytes(range(241)) * 400)
    booted[1].put("Large", file)
    assert booted[1].get("Large") == file


def test_hfsutils_reads_a_staged_project_after_shut_down(boot, make_disk, read_folder):
    disk = make_disk()
    guest = boot(disk, fault="no-worker")
    host = guest.connect()
    assert guest.ask_worker("hello") is None
    forked = ClassicFile(b"data" * 900, b"resource" * 300, "rsrc", "RSED")
    tree = sample(host, "repair") | {"Icons": forked}
    folder = f":Projects:.NOW Candidates:{stage(host, tree)}"
    assert not unmounted(disk)
    shut_down(guest, host)
    assert unmounted(disk)
    assert read_folder(disk, folder) == tree | {".NOW Verified": text(tree_digest(tree), "NOWD")}


def test_a_dirty_shutdown_raises_the_alert_at_the_next_boot(boot, make_disk):
    disk = make_disk()
    guest = boot(disk, fault="dirty-shutdown")
    shut_down(guest, guest.connect())
    assert not unmounted(disk)
    guest = boot(disk)
    guest.wait_for_log("boot alert: waiting")
    guest.execute("send-key", keys=[{"type": "qcode", "data": "ret"}])
    shut_down(guest, guest.connect())
    assert unmounted(disk)


@pytest.mark.long
def test_a_power_cut_between_the_bitmap_and_the_header_is_repaired(vm, now, boot, tmp_path):
    with vm.disk.recording(quiet_seconds=0) as writes:
        now.files.put("Lost", "in the cut")
        vm.shut_down()
    cut = next(disks for disks in writes.power_cuts() if "the bitmap" in str(disks))
    subprocess.run(
        ["qemu-img", "convert", "-O", "raw", cut.images[0], disk := tmp_path / "cut.img"], check=True
    )
    guest = boot(disk)
    guest.wait_for_log("boot alert: waiting")
    guest.execute("send-key", keys=[{"type": "qcode", "data": "ret"}])
    shut_down(guest, guest.connect())
    assert check_image(disk, deep=True).verdict == "clean"


@pytest.mark.parametrize("fault", [None, "dirty-shutdown"])
def test_restart_resets_the_machine_and_unmounts_as_shut_down_does(boot, make_disk, fault):
    disk = make_disk()
    guest = boot(disk, fault=fault)
    guest.connect().shut_down(restart=True)
    assert (guest.wait_for_exit(), unmounted(disk)) == ("guest-reset", not fault)


def test_the_boot_alert_fault_holds_a_clean_disk_too(boot):
    guest = boot(fault="boot-alert")
    guest.wait_for_log("boot alert: waiting")
    assert "desktop ready" not in guest.log


@pytest.mark.parametrize("fault", ["hang", "hang-at-build"])
def test_a_hang_silences_the_worker_too(boot, fault):
    guest = boot(fault=fault)
    if fault == "hang-at-build":
        host = guest.connect()
        start = {"action": "start", "candidateID": stage(host, copied_project(host))}
        host.tell("command.request", name="development-build", args=start)
    guest.wait_for_log("guest: hanging")
    with pytest.raises(TimeoutError):
        guest.ask_worker("hello", patience=0.5)


def test_an_unknown_fault_is_named(boot):
    guest = boot(fault="late-reply:front")
    guest.wait_for_log("there is no fault called late-reply:front")
    guest.wait_for_exit()


def test_shut_down_waits_for_a_program_in_an_alert(boot, make_disk):
    guest = boot(make_disk())
    host = guest.connect()
    host.show_projects()
    host.command("development-run", productRef=build(host, stage(host, sample(host, "hello")))["Product"])
    assert dialog_items(host)["staticText"]["title"] == "Hello from macrig"
    host.shut_down()
    guest.wait_for_log("Shut Down is waiting for Tide")
    host.command("front", target="Tide")
    press_ok(host)
    guest.wait_for_log("unmounted Macintosh HD")
    guest.wait_for_exit()


def test_another_build_is_installed_over_the_running_one(boot, make_disk, tmp_path):
    script = ROOT / "fixtures/reference-guest/build.py"
    subprocess.run([sys.executable, script, "--label", "next", "--out", tmp_path], check=True)
    facts, disk = json.loads((tmp_path / "build.json").read_text()), make_disk()
    guest = boot(disk)
    host = guest.connect()
    for path, file in guest_programs(tmp_path).items():
        host.ask("file.trash", path=path)
        host.put(path, file)
    assert host.command("mirror")["extension"]["buildFingerprint"] != facts["residentFingerprint"]
    assert host.hello["build"] != facts["build"]
    shut_down(guest, host)
    hello = boot(disk).connect().hello
    assert (hello["build"], hello["extensionBuild"]) == (facts["build"], facts["residentFingerprint"])
